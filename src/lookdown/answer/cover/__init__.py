"""Shares, areas and places of ground cover, and its joins with objects."""
