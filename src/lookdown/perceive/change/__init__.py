"""Compares two dates of one place."""
