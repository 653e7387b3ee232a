"""What all models share: downloads, devices, precision and kernels."""
