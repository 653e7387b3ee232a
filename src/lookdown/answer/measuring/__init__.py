"""Runs a query over a layer of found things and over the facts of the file."""
