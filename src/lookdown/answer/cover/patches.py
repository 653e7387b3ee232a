"""Separate stretches of one kind of ground, such as lakes, as things that can be counted and measured."""

import numpy as np
import shapely

from lookdown.answer.cover.ground import Ground
from lookdown.core.boxes import Box, Detection
from lookdown.core.filters import Class
from lookdown.core.layers import Layer
from lookdown.core.masks import reduced

OUTLINED_SIDE = 4096
_LEAST_SHARE, _LEAST_PIXELS = 2e-4, 150
"""A patch is counted from this share of the pixels that are looked at, and never under so many."""
_TOUCHING = "These are stretches of ground: things that touch count as one, and a hidden part splits one."


def patch_layer(ground: Ground, name: str) -> Layer:
    from scipy import ndimage

    from lookdown.imagery.outlines import outlines

    region = ground.viewing.region
    size = reduced(region, OUTLINED_SIDE)
    match, valid = ground.test(Class(name), region, size), ground.valid(region, size)
    numbers, count = ndimage.label(match.likely & valid)
    sizes = np.bincount(numbers.ravel(), minlength=count + 1)
    sure = np.bincount(numbers[match.surely], minlength=count + 1) / sizes.clip(1)
    least = min(max(_LEAST_PIXELS, _LEAST_SHARE * numbers.size), 4 * _LEAST_PIXELS, numbers.size / 100)
    scores = (0.5 + 0.5 * sure) * np.where(sizes >= least, 1, 0.45)
    found = [
        Detection(Box(*shape.bounds), name, float(scores[number]), _corners(shape))
        for number, shape in outlines(np.where(sizes[numbers] >= least / 3, numbers, 0), region)
    ]
    doubts = {name: (_TOUCHING,) * bool(ground.traits and ground.traits.slack)}
    return Layer.of([found], lambda one: one.score >= 0.5, ground.model, doubts)


def _corners(shape: shapely.Polygon) -> tuple[tuple[float, float], ...]:
    return tuple(shape.exterior.coords[:-1])
