"""Answers about a video, and its outputs."""
