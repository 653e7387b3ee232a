"""Turns scores into pages."""
