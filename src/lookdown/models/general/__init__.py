"""Models that can be asked anything about a picture."""
