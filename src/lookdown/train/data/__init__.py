"""What the recipes train and validate on."""
