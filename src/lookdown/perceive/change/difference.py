"""Scores how far each spot has changed. From 1 up, it is a change.

Two things count. One is a building or water that has come or gone. The other is any spot whose look and
lightness differ far more than those of the pair's quietest ground, which shows what light and season do.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import shapely
import torch
from numpy.typing import NDArray
from PIL import Image
from torch.nn.functional import cosine_similarity

from lookdown.core.boxes import Box
from lookdown.core.masks import pixel_centres
from lookdown.core.progress import Progress
from lookdown.models.segmenters.cells import COLOUR_FEATURES, LAYERS
from lookdown.models.segmenters.learnt import LearntSegmenter
from lookdown.perceive.alignment.two_dates import TwoDates
from lookdown.perceive.cover.views import view_of

Plane = NDArray[np.float32]
_WATCHED = ("building", "water")
_COME_OR_GONE = 0.25
_QUIET, _LEAST_USUAL, _STANDS_OUT = 0.25, 0.2, (0.12, 0.25)
"""The share of the ground that is taken as unchanged, and distances of features: the least that is usual
for it, and by how much a change exceeds that, in the most and in the least alike of pairs."""
_FINE = 4
"""Pixels of the encoder's view to one of lightness."""


@dataclass(frozen=True)
class _Tile:
    distance: Plane
    """For each cell; NaN where there is no data."""
    come_or_gone: Plane
    kinds: NDArray[np.uint8]
    """The likeliest cover, before and after."""
    lights: NDArray[np.uint8]


@dataclass
class Difference:
    dates: TwoDates
    segmenter: LearntSegmenter
    grid: Sequence[Box]
    zoom: float
    progress: Progress

    def views(self, tile: Box) -> list[Image.Image]:
        """None if it has no data."""
        views = [view_of(picture, tile, self.zoom) for picture in (self.dates.before, self.dates.after)]
        return [view for view in views if view] if all(views) else []

    @cached_property
    def tiles(self) -> dict[Box, _Tile]:
        compared = {}
        for done, tile in enumerate(self.grid, 1):
            if tile.within(self.dates.common) and (views := self.views(tile)):
                compared[tile] = self._compared(tile, views)
            self.progress("Comparing", done, len(self.grid))
        return compared

    @torch.no_grad()
    def _compared(self, tile: Box, views: list[Image.Image]) -> _Tile:
        cells = torch.stack([self.segmenter.cells(view) for view in views]).float()
        texture = cells[..., : (cells.shape[-1] - COLOUR_FEATURES) // len(LAYERS)]
        distance, chances = (
            (1 - cosine_similarity(texture[0], texture[1], dim=-1)).numpy(),
            self.segmenter.head(cells).softmax(-1),
        )
        watched = chances[..., [self.segmenter.labels.index(label) for label in _WATCHED]]
        come_or_gone = (watched[0] - watched[1]).abs().amax(-1).numpy() * distance
        if (valid := self.dates.before.read(tile, 256).valid) is not None:
            distance[_resized(valid, distance.shape) < 0.01] = np.nan
        lights = np.stack([np.asarray(view.convert("L").reduce(_FINE)) for view in views])
        return _Tile(distance, come_or_gone, chances.argmax(-1).byte().numpy(), lights)

    @cached_property
    def _usual(self) -> tuple[float, Plane, Plane]:
        """The distance on quiet ground, and the mean and the spread of its lightness at each date."""
        distances = np.concatenate([tile.distance for tile in self.tiles.values()], axis=None)
        usual, lights = float(np.nanquantile(distances, _QUIET)), []
        for tile in self.tiles.values():
            lights.append(tile.lights[:, _resized(tile.distance <= usual, tile.lights.shape[1:]) > 0.4])
        quiet = np.hstack(lights)[:, :: 1 + len(lights) // 20, None]
        return usual, quiet.mean(1, keepdims=True), quiet.std(1, keepdims=True) + 5

    def scores(self, box: Box) -> Plane:
        tile, (usual, means, spreads) = self.tiles[box], self._usual
        before, after = ((tile.lights - means) / spreads).astype(np.float32)
        lighter = abs(cv2.GaussianBlur(after - before, (0, 0), 1.25))
        excess = _resized(np.nan_to_num(tile.distance), lighter.shape) - max(usual, _LEAST_USUAL)
        stands_out = excess * np.sqrt(lighter) / np.clip(usual, *_STANDS_OUT)
        return np.maximum(stands_out, _resized(tile.come_or_gone, lighter.shape) / _COME_OR_GONE)

    def passages(self, is_changed: NDArray[np.bool_], region: Box) -> Counter[tuple[str, str]]:
        """How many changed cells went from each cover to each. `is_changed` spans the region."""
        counts, labels = Counter[tuple[str, str]](), self.segmenter.labels
        for box, tile in self.tiles.items():
            xs, ys = np.meshgrid(*pixel_centres(box, tile.distance.shape[::-1]))
            inside = shapely.contains_xy(shapely.box(*region), xs, ys)
            rows = ((ys[inside] - region.y1) / region.height * is_changed.shape[0]).astype(int)
            columns = ((xs[inside] - region.x1) / region.width * is_changed.shape[1]).astype(int)
            counts.update(
                (labels[then], labels[now])
                for then, now in tile.kinds[:, inside].T[is_changed[rows, columns]]
            )
        return counts


def _resized(plane: np.ndarray, shape: tuple[int, ...]) -> Plane:
    return np.asarray(cv2.resize(plane.astype(np.float32), shape[::-1]), np.float32)
