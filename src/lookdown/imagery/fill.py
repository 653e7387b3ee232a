"""Finds the filler around a scene whose file does not say which pixels are missing."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lookdown.core.boxes import Box
from lookdown.imagery.picture import Size

_USUAL = (0, -9999, -32768, -32767, 65535, float(np.finfo(np.float32).min))
_LEAST_SCENE = 0.02
"""A picture with less beside its filler is just dark, as a map of night lights is."""


def usual_filler(corners: list[NDArray[Any]]) -> float | None:
    """The value that one of a picture's corners has in every band, if it is one that people fill with."""
    return next((value for value in _USUAL for bands in corners if set(bands.tolist()) == {value}), None)


@dataclass(frozen=True)
class Fill:
    value: float
    outside: NDArray[np.bool_]
    """A coarse map of where the value means filler. Within the scene, it is data."""
    size: Size

    @classmethod
    def around(cls, value: float, overview: NDArray[Any], margin: int, size: Size) -> Self | None:
        """`overview` may miss the scene's edge by `margin` of its own pixels."""
        from scipy import ndimage

        patches = ndimage.label((overview == value).all(0), np.ones((3, 3)))[0]
        at_edge = np.r_[patches[0], patches[-1], patches[:, 0], patches[:, -1]]
        outside = np.isin(patches, at_edge[at_edge > 0])
        if 1 - outside.mean() < _LEAST_SCENE:
            return None
        return cls(value, ndimage.maximum_filter(outside, 2 * margin + 1), size)

    def covers(self, values: NDArray[Any], box: Box) -> NDArray[np.bool_]:
        """Which pixels of `values`, a view of `box` at any size, are filler."""
        rows = _cells(box.y1, box.y2, values.shape[1], len(self.outside) / self.size[1])
        columns = _cells(box.x1, box.x2, values.shape[2], self.outside.shape[1] / self.size[0])
        return (values == self.value).all(0) & self.outside[np.ix_(rows, columns)]


def _cells(start: float, end: float, count: int, scale: float) -> NDArray[np.intp]:
    return ((start + (np.arange(count) + 0.5) * (end - start) / count) * scale).astype(np.intp)
