"""Brings an earlier picture onto the grid of a later one, by their georeferences and then by their pixels."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Self

import cv2
import numpy as np
from PIL import Image
from scipy.interpolate import RectBivariateSpline

from lookdown.core.boxes import Box
from lookdown.core.errors import PictureError
from lookdown.imagery import Picture
from lookdown.imagery.georeference import Floats
from lookdown.imagery.picture import Size, Window
from lookdown.perceive.alignment.ties import SIDE, Keypoints, Tie, projected, tie

Mapping = Callable[[Floats], Floats]
"""From the pixels of the later picture to those of the earlier."""
_LEAST_PIXELS = 32 * 32
_PATCH, _PEAK = 256, 0.1
"""The side of the patches that give the last shift, and how clear their phase correlation must be."""
_KNOTS = 6


class Resampled(Picture):
    """`source` on the grid of another picture, with data only where both have some.

    It is blurred to `coarseness` pixels, so that sharpness is no difference between two dates.
    """

    def __init__(
        self, source: Picture, grid: Picture, mapping: Mapping | None, coarseness: float = 1
    ) -> None:
        self.name, self.size, self.georeference, self.camera = (
            source.name,
            grid.size,
            grid.georeference,
            grid.camera,
        )
        self._source, self._grid, self._mapping, self._coarseness = source, grid, mapping, coarseness
        self.other: Picture = grid
        """Whose gaps it shares."""

    def _read(self, box: Box, size: Size) -> Window:
        scale = min(1, max(box.width, box.height) / max(size) / self._coarseness)
        window = self._sampled(box, (max(1, round(size[0] * scale)), max(1, round(size[1] * scale))))
        valid = _mask(window, size) & _mask(self.other.read(box, max(size), enlarge=True), size)
        pixels = np.asarray(window.image.resize(size, Image.Resampling.BICUBIC)) * valid[..., None]
        return Window(Image.fromarray(pixels), None if valid.all() else valid)

    def _sampled(self, box: Box, size: Size) -> Window:
        if self._mapping is None:
            return self._source.read(box, max(size), enlarge=True)
        xs, ys = np.linspace(box.x1, box.x2, _KNOTS), np.linspace(box.y1, box.y2, _KNOTS)
        knots = self._mapping(np.array(list(product(xs, ys))))
        part = (
            Box(*knots.min(0) - 2, *knots.max(0) + 2).within(self._source.bounds)
            if np.isfinite(knots).all()
            else None
        )
        if part is None:
            return Window(Image.new("RGB", size), np.zeros(size[::-1], bool))
        part = self._source.clip(part)
        step = np.hypot(*(knots[_KNOTS] - knots[0])) / (xs[1] - xs[0]) * box.width / size[0]
        window = self._source.read(part, math.ceil(max(part.width, part.height) / step))
        inside = (knots - part[:2]) * window.image.size / (part.width, part.height) - 0.5
        across, down = (
            np.linspace(*ends, 2 * count + 1)[1::2]
            for ends, count in zip((box[::2], box[1::2]), size, strict=True)
        )
        x, y = (
            RectBivariateSpline(xs, ys, one.reshape(_KNOTS, _KNOTS))(across, down).T.astype(np.float32)
            for one in inside.T
        )
        pixels = cv2.remap(np.asarray(window.image), x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        valid = cv2.remap(_mask(window, window.image.size).astype(np.uint8), x, y, cv2.INTER_NEAREST)
        return Window(Image.fromarray(pixels), valid > 0)

    def close(self) -> None:
        """The pictures are their openers' to close."""

    def _stored_georeference(self) -> None:
        return None


def _mask(window: Window, size: Size) -> np.ndarray:
    if window.valid is None:
        return np.ones(size[::-1], bool)
    return np.asarray(Image.fromarray(window.valid).resize(size, Image.Resampling.NEAREST))


@dataclass(frozen=True)
class TwoDates:
    """Both on the later one's grid, and only where both have data."""

    before: Picture
    after: Picture
    common: Box
    share: float
    """Of the later picture."""
    coarseness: float
    """How many of its pixels make one of the coarser picture."""
    is_assumed: bool
    """Neither the pixels nor a georeference show that they line up."""

    @classmethod
    def of(cls, before: Picture, after: Picture) -> Self:
        for picture in (before, after):
            if picture.is_video:
                raise PictureError(f"{picture.name}: two dates are compared as pictures, and this is a video")
        rough, is_known = _roughly(before, after)
        common, _ = _common(Resampled(before, after, rough), after)
        matrix = _remaining(Resampled(before, after, rough), after, common)
        mapping = rough if matrix is None else lambda points: rough(projected(matrix, points))
        middle, beside = mapping(np.array([common.centre, np.add(common.centre, (1, 0))]))
        coarseness = 1 / np.hypot(*(beside - middle))
        coarseness = float(coarseness) if coarseness > 1.2 else 1
        earlier, later = Resampled(before, after, mapping), Resampled(after, after, None, coarseness)
        later.other = earlier
        return cls(earlier, later, *_common(earlier, after), coarseness, not is_known and matrix is None)


def _roughly(before: Picture, after: Picture) -> tuple[Mapping, bool]:
    """And whether anything shows it to be so. A photo's tags are trusted less than its pixels."""
    then, now = before.georeference, after.georeference
    if not (then and now) or then.error or now.error:
        found = _tied(after, before, after.bounds, before.bounds)
        if found:
            return lambda points: projected(found.matrix, points), True
    if then and now:
        return lambda points: np.column_stack(then.to_pixels(*now.to_lonlat(*points.T))), not (
            then.error or now.error
        )
    across, down = np.divide(before.size, after.size)
    if not math.isclose(across, down, rel_tol=0.01):
        raise PictureError(
            f"{after.name} and {before.name}: no common ground was found in their pixels, and one has "
            f"no georeference"
        )
    return lambda points: points * (across, down), False


def _tied(first: Picture, second: Picture, *boxes: Box) -> Tie | None:
    """In the pixels of the boxes."""
    views = zip((first, second), boxes, strict=True)
    return tie(*(Keypoints.of(one.read(box, SIDE), (int(box.width), int(box.height))) for one, box in views))


def _common(earlier: Picture, after: Picture) -> tuple[Box, float]:
    view = earlier.read(side=1024)
    valid, pixel = _mask(view, view.image.size), np.divide(after.size, view.image.size)
    if valid.sum() * pixel.prod() < min(_LEAST_PIXELS, after.bounds.area / 2):
        raise PictureError(f"{after.name} and {earlier.name} do not overlap, so there is nothing to compare")
    spots = np.argwhere(valid)[:, ::-1]
    box = after.clip(Box(*spots.min(0) * pixel, *(spots.max(0) + 1) * pixel))
    return box, min(1, view.valid_share / after.read(side=1024).valid_share)


def _remaining(earlier: Picture, after: Picture, common: Box) -> Floats | None:
    """What is left to correct: by keypoints if it is large, and then by phase correlation at full detail."""
    matrix, side = None, max(common.width, common.height)
    if found := _tied(after, earlier, common, common):
        affine = cv2.estimateAffinePartial2D(
            found.first + common[:2], found.second + common[:2], ransacReprojThreshold=2 * max(1, side / SIDE)
        )[0]
        # Rows of like houses may tie a row further on.
        if np.median(np.hypot(*(found.second - found.first).T)) < side / 5:
            matrix = np.vstack([affine, [0, 0, 1]])
            earlier = Resampled(
                earlier, after, lambda points: projected(np.vstack([affine, [0, 0, 1]]), points)
            )
    xs, ys = (
        np.unique(np.linspace(low, max(low, high - _PATCH), 3).astype(int))
        for low, high in (common[::2], common[1::2])
    )
    patches = (after.clip(Box(x, y, x + _PATCH, y + _PATCH).within(common)) for x, y in product(xs, ys))
    shifts = [shift for box in patches if (shift := _shift(after.read(box), earlier.read(box))) is not None]
    if not shifts:
        return matrix
    x, y = np.median(shifts, axis=0)
    return (np.eye(3) if matrix is None else matrix) @ np.array([[1, 0, x], [0, 1, y], [0, 0, 1]])


def _shift(first: Window, second: Window) -> tuple[float, float] | None:
    if (
        min(first.valid_share, second.valid_share) < 0.9
        or min(first.image.size) < 32
        or first.blank
        or second.blank
    ):
        return None
    # Edges, since a field may be light at one date and dark at the other.
    greys = (np.asarray(one.image.convert("L")) for one in (first, second))
    here, there = (
        cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3))).astype(np.float32) for grey in greys
    )
    (x, y), peak = cv2.phaseCorrelate(here, there, cv2.createHanningWindow(first.image.size, cv2.CV_32F))
    return (x, y) if peak > _PEAK and math.hypot(x, y) < min(first.image.size) / 8 else None
