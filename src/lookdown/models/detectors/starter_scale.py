"""Chooses how far to reduce a picture, so that the starter detector sees each class at a good size."""

import math
from collections.abc import Sequence

import numpy as np

from lookdown.core.boxes import Box
from lookdown.imagery import Picture
from lookdown.models.detectors.starter import RESOLUTIONS, StarterDetector

MOST_ENLARGED = 0.5
_LEAST_SIDE, _SMALL_SIDE = 400, 600
_SMALL, _TINY = 22, 13
"""Sides in pixels. Where things are this small, smaller ones may be lost; where this tiny, they are."""
_FEW = 3


def reductions_for(detector: StarterDetector, picture: Picture, labels: Sequence[str]) -> dict[str, float]:
    return (
        reductions_by_resolution(picture, labels)
        if picture.resolution
        else _searched(detector, picture, labels)
    )


def reductions_by_resolution(picture: Picture, labels: Sequence[str]) -> dict[str, float]:
    """In steps of two, so that classes and questions share their work. A small picture keeps some detail."""
    metres = picture.resolution or math.nan
    most = max(picture.size) / _LEAST_SIDE
    wanted = {label: min(most, 1.25 * RESOLUTIONS[label] / metres) for label in labels}
    return {label: max(MOST_ENLARGED, 2.0 ** math.floor(math.log2(one))) for label, one in wanted.items()}


def _searched(detector: StarterDetector, picture: Picture, labels: Sequence[str]) -> dict[str, float]:
    """From far off to close up, until a class is found at a size that leaves room for smaller ones."""
    longest, chosen, spot = max(picture.size), dict[str, float](), picture.bounds.centre
    reduction = 2.0 ** min(5, max(0, math.floor(math.log2(longest / _LEAST_SIDE))))
    while (waiting := [label for label in labels if label not in chosen]) and reduction >= 1:
        window = _around(picture, spot, detector.tile_side * reduction)
        view = picture.read(window, round(max(window.width, window.height) / reduction))
        found = [] if view.blank else detector.detect(view.image, waiting, detector.threshold).detections
        for label in waiting:
            sides = [math.sqrt(one.box.area) for one in found if one.label == label]
            if reduction == 1:
                is_tiny = np.median(sides) < _TINY if len(sides) >= _FEW else False
                is_small = longest <= _SMALL_SIDE and np.median(sides or [0]) < _SMALL
                chosen[label] = MOST_ENLARGED if is_tiny or is_small else 1
            elif sides and np.percentile(sides, 20) >= _SMALL * (1 if len(sides) >= _FEW else 2):
                chosen[label] = reduction
        if open_finds := [one for one in found if one.label not in chosen]:
            x, y = max(open_finds, key=lambda one: one.score).box.centre
            spot = window.x1 + x * reduction, window.y1 + y * reduction
        reduction /= 2
    return chosen


def _around(picture: Picture, spot: tuple[float, float], side: float) -> Box:
    x, y = (max(0, min(at - side / 2, end - side)) for at, end in zip(spot, picture.size, strict=True))
    return picture.clip(Box(x, y, x + side, y + side))
