"""Answers about what changed between two dates."""
