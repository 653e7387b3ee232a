"""Gives every image a split, so that no picture, video or place is both trained and tested on."""

from lookdown.datasets.splits.assigning import assign_splits, find_near_copies
from lookdown.datasets.splits.series import units

__all__ = ["assign_splits", "find_near_copies", "units"]
