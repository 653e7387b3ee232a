"""Models that say what covers the ground."""
