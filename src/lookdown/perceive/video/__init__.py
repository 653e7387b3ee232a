"""Follows the ground and the objects through a video."""
