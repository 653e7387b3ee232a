"""Turns answers into scores."""
