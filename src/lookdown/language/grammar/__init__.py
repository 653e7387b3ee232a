"""Reads English into a query: words, then phrases, then whole questions."""
