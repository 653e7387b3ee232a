"""Makes a layer of what covers the ground."""
