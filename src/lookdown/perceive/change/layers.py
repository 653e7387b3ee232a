"""Change as ground cover, so that it is measured, outlined and written like any other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lookdown.core.boxes import Box
from lookdown.core.examples import Example
from lookdown.core.masks import packed
from lookdown.core.progress import Progress
from lookdown.models.protocols import SegmenterTraits
from lookdown.models.segmenters.learnt import FINEST, TILE_SIDE, LearntSegmenter
from lookdown.perceive.alignment.two_dates import TwoDates
from lookdown.perceive.change.difference import Difference, Plane
from lookdown.perceive.cover.layer import CoverLayer, CoverScan, TileChances
from lookdown.perceive.cover.views import tile_grid, zoom_for
from lookdown.perceive.tile_runner import Viewing

CHANGE = "change"
_STEEPNESS = 4


class Comparing(SegmenterTraits):
    """Stands where a segmenter would. Its layer comes ready-made, since one date tells nothing."""

    tile_side = TILE_SIDE

    def __init__(self, name: str, labels: Sequence[str]) -> None:
        self.name, self.labels = name, tuple(labels)

    def segment(self, tile: object, labels: Sequence[str]) -> Plane:
        raise NotImplementedError


@dataclass
class Layers:
    """Like a `CoverScan`."""

    segmenter: Comparing
    layer: Callable[[Viewing], CoverLayer]


def difference_of(
    dates: TwoDates, starter: LearntSegmenter, progress: Progress
) -> tuple[Difference, Comparing]:
    comparing, place = Comparing(starter.name, (CHANGE, "other")), dates.after.georeference
    metres = max(place.resolution(*dates.common.centre)) * dates.coarseness if place else 0
    comparing.finest = max(FINEST, metres / 2)  # nothing is gained from more than twice the coarser's pixels
    grid, zoom = tile_grid(dates.after, comparing), zoom_for(dates.after, comparing)
    return Difference(dates, starter, grid, zoom, progress), comparing


def change_layers(difference: Difference, comparing: Comparing, marks: Sequence[Example]) -> Layers:
    scores_of: Callable[[Box], Plane] = difference.scores
    if marks:
        from lookdown.perceive.change.marks import taught

        scores_of = taught(difference, marks)
    tiles = dict.fromkeys(difference.grid, TileChances())
    for tile in difference.tiles:
        chance = 1 / (1 + np.exp(_STEEPNESS * (1 - scores_of(tile))))
        tiles[tile] = TileChances((0, 1), len(chance), packed(np.stack([chance, 1 - chance]) * 255 + 0.5))
    return Layers(comparing, CoverScan(comparing, comparing.labels, tiles).layer)
