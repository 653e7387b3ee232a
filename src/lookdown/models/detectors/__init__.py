"""Models that box objects in one tile."""
