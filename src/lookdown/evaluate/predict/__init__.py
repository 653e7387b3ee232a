"""Gets a run's answers."""
