"""Runs a segmenter over a picture of any size. Tiles fade into each other, so there are no seams."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import shapely
import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from lookdown.core.boxes import Box, corners, intersections
from lookdown.core.masks import MISSING, Mask, Numbers, packed, pieces_of, pixel_centres, unpacked
from lookdown.imagery import Picture
from lookdown.models.protocols import Segmenter, segmenter_traits
from lookdown.perceive.cover.edges import MARGIN, resized, snapped
from lookdown.perceive.cover.infrared import with_infrared
from lookdown.perceive.cover.views import tile_grid, view_of, zoom_for
from lookdown.perceive.tile_runner import Viewing

_SNAPPED_PIXEL = 4
"""The side, in the segmenter's pixels, of those in which edges are moved."""
_KEPT_LAYERS = 4


class CoverLayer(NamedTuple):
    likeliest: Mask
    rival: Mask
    """The next likeliest class where it has a fair chance, and else the likeliest again."""


@dataclass(frozen=True, slots=True)
class TileChances:
    """Of the classes that have any, in 255ths. A tile without data has none."""

    classes: tuple[int, ...] = ()
    rows: int = 0
    data: bytes = b""


@dataclass(frozen=True, slots=True)
class _Segmenting:
    labels: tuple[str, ...]

    def __call__(self, picture: Picture, segmenter: Segmenter, tile: Box) -> TileChances:
        image = view_of(picture, tile, zoom_for(picture, segmenter))
        if image is None:
            return TileChances()
        chances = np.asarray(segmenter.segment(image, self.labels))
        classes = np.flatnonzero(chances.max((1, 2)) > 0.01)
        return TileChances(tuple(classes.tolist()), chances.shape[1], packed(chances[classes] * 255 + 0.5))


@dataclass
class CoverScan:
    """What one segmenter has seen of one picture, which all its questions and zones share."""

    segmenter: Segmenter
    labels: tuple[str, ...]
    _tiles: dict[Box, TileChances] = field(default_factory=dict)
    _layers: dict[object, CoverLayer] = field(default_factory=dict)

    def layer(self, viewing: Viewing) -> CoverLayer:
        if (key := (viewing.region, viewing.zone)) not in self._layers:
            if len(self._layers) >= _KEPT_LAYERS:
                del self._layers[next(iter(self._layers))]
            self._layers[key] = self._layer(viewing)
        return self._layers[key]

    def _layer(self, viewing: Viewing) -> CoverLayer:
        picture, area = viewing.picture, viewing.zone or shapely.box(*viewing.region)
        grid = [tile for tile in tile_grid(picture, self.segmenter) if area.intersects(shapely.box(*tile))]
        waiting, work = [tile for tile in grid if tile not in self._tiles], _Segmenting(self.labels)
        with viewing.run_tiles(picture, self.segmenter, work, waiting, TileChances) as chances_in:
            for done, tile in enumerate(waiting, 1):
                self._tiles[tile] = chances_in(tile)
                viewing.progress("Segmenting", done, len(waiting))
        grid = [tile for tile in grid if self._tiles[tile].classes]
        boxes = [box for box in pieces_of(viewing.region) if area.intersects(shapely.box(*box))]
        first, second = [], []
        for done, box in enumerate(boxes, 1):
            if intersections(corners([box]), corners(grid)).any():
                best, rival = self._piece(viewing, grid, box)
                first.append((box, best))
                second.append((box, rival))
            viewing.progress("Outlining", done, len(boxes))
        return CoverLayer(*(Mask(self.labels, picture.size, tuple(each)) for each in (first, second)))

    def _piece(self, viewing: Viewing, grid: Sequence[Box], box: Box) -> tuple[bytes, bytes]:
        picture, traits = viewing.picture, segmenter_traits(self.segmenter)
        step = min(max(1, round(_SNAPPED_PIXEL / zoom_for(picture, self.segmenter))), 32)
        x1, y1 = (at // step * step - MARGIN * step for at in box[:2])
        x2, y2 = (at // step * step + (MARGIN + 1) * step for at in box[2:])
        around = picture.clip(Box(x1, y1, x2, y2))
        guide = picture.read(around, max(1, round(max(around.width, around.height) / step))).image
        near = intersections(corners([around]), corners(grid))[0].nonzero()[0]
        classes, chances = self._blended([grid[at] for at in near], around, guide.size)
        chances = snapped(chances, guide)
        if traits.uses_infrared and "nir" in picture.lights:
            chances = torch.zeros(len(self.labels), *chances.shape[1:]).index_copy(
                0, torch.tensor(classes), chances
            )
            classes, chances = (
                list(range(len(self.labels))),
                with_infrared(chances, self.labels, picture, around),
            )
        left, top = int(box.x1 - around.x1), int(box.y1 - around.y1)
        inside = np.s_[top : top + int(box.height), left : left + int(box.width)]
        whole = int(around.width), int(around.height)
        planes = ((resized(plane[None], whole)[0][inside] * 255) for plane in chances)
        best, rival = _two_likeliest(zip(classes, planes, strict=True), traits.fair_chance)
        if (valid := viewing.shown.read(box).valid) is not None:
            best[~valid] = rival[~valid] = MISSING
        return packed(best), packed(rival)

    def _blended(self, tiles: Sequence[Box], box: Box, size: tuple[int, int]) -> tuple[list[int], Tensor]:
        classes = sorted({number for tile in tiles for number in self._tiles[tile].classes})
        total, (xs, ys) = torch.zeros(len(classes), size[1], size[0]), pixel_centres(box, size)
        for tile in tiles:
            seen = self._tiles[tile]
            columns, rows = slice(*xs.searchsorted(tile[::2])), slice(*ys.searchsorted(tile[1::2]))
            across = torch.tensor((xs[columns] - tile.x1) / tile.width * 2 - 1).float()
            down = torch.tensor((ys[rows] - tile.y1) / tile.height * 2 - 1).float()
            chances = torch.tensor(unpacked(seen.data)).reshape(1, len(seen.classes), seen.rows, -1).float()
            spots = torch.stack(torch.meshgrid(across, down, indexing="xy"), -1)[None]
            weights = (1.001 - down.abs())[:, None] * (1.001 - across.abs())
            sampled = grid_sample(chances, spots, padding_mode="border", align_corners=False)[0]
            total[[classes.index(number) for number in seen.classes], rows, columns] += sampled * weights
        return classes, total / total.sum(0).clamp(min=1e-9)


def _two_likeliest(planes: Iterable[tuple[int, Tensor]], fair_chance: float) -> tuple[Numbers, Numbers]:
    """One plane of 255ths at a time, each with its class in the low bits, which is quick and small."""
    first = second = torch.zeros((), dtype=torch.int32)
    for number, plane in planes:
        ranked = plane.int() << 8 | number + 1
        first, second = torch.maximum(first, ranked), torch.maximum(second, torch.minimum(first, ranked))
    rival = torch.where(second >> 8 >= fair_chance * 255, second, first)
    return first.byte().numpy(), rival.byte().numpy()
