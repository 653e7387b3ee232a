from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import NDArray

from lookdown.core.boxes import Box, corners
from lookdown.core.layers import Layer
from lookdown.imagery.picture import Picture

Shapes = NDArray[np.object_]


@dataclass(frozen=True)
class Frame:
    """The part of one picture that is asked about. Its time and its place are the picture's."""

    picture: Picture
    region: Box


@dataclass(frozen=True)
class Scene:
    """One place in one or more frames: a photo, a mosaic, a survey, two dates or a video."""

    frames: Sequence[Frame]

    @property
    def first(self) -> Frame:
        return self.frames[0]

    @cached_property
    def is_placed(self) -> bool:
        return all(frame.picture.georeference for frame in self.frames)

    def shapes(self, layer: Layer, on_ground: bool) -> Shapes:
        """Each row's polygon, with y upwards: in metres east and north, or else in its frame's pixels."""
        shapes = shapely.box(*corners([found.box for found in layer.found]).T)
        for row, found in enumerate(layer.found):
            if found.outline:
                shapes[row] = shapely.make_valid(shapely.Polygon(found.outline))
        for number, frame in enumerate(self.frames):
            rows = layer.frames == number
            shapes[rows] = self.placed(shapes[rows], frame, on_ground)
        return shapes

    def placed(self, shapes: Shapes, frame: Frame, on_ground: bool) -> Shapes:
        own, first = frame.picture.georeference, self.first.picture.georeference
        if not (on_ground and own and first):
            return shapely.transform(shapes, lambda points: points * [1, -1])
        origin = first.to_lonlat(*self.first.region.centre)
        return shapely.transform(shapes, lambda points: own.to_metres(points, origin))
