"""Reads English into a `Query` and writes it back. No other package knows English."""
