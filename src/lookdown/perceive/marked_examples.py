"""Counts what looks like the boxes that were marked in a picture."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import median

import numpy as np
import shapely
from PIL import Image
from scipy.spatial import KDTree

from lookdown.core.boxes import Box, Detection, corners, ious
from lookdown.core.errors import LookdownError
from lookdown.core.examples import MAX_EXAMPLES, Example
from lookdown.imagery import Picture
from lookdown.language.nouns import canonical
from lookdown.models.detectors.by_example import NAME, TILE, LookAlikes, MarkedTile, zoom_for
from lookdown.models.protocols import DetectorTraits, TileResult
from lookdown.perceive.tile_runner import Viewing
from lookdown.perceive.tiling import OVERLAP, Scan, _reduction, scan, tiles

SMALLEST_EXAMPLE = 4
_ONE_SCALE = 2
"""Classes whose sizes differ by less than this factor share one scan, and are told apart in it."""
_TILES_LEARNT_FROM = 12
_SAME_OBJECT, _MARKED_TWICE = 0.35, 0.7


class ExampleDetector(DetectorTraits):
    """One scan for each size of thing. In their own picture, the examples stand exactly as marked."""

    name, threshold, aerial = NAME, LookAlikes.threshold, True
    caveat = "These are look-alikes of the marked examples: check the boxes, and mark one that was missed."

    def __init__(self, picture: Picture, examples: Sequence[Example]) -> None:
        self._examples = _checked(picture, examples)
        names = tuple(dict.fromkeys(one.name for one in self._examples))
        self.labels = names if all(names) else None
        self._size, self._pixels = picture.size, [_pixels(picture, one.box) for one in self._examples]
        self._scales = [_fitted(picture, *group) for group in _by_size(self._examples)]
        self.tile_side, self.ground_resolution = self._scales[0].tile_side, self._scales[0].ground_resolution

    def detect(self, tile: Image.Image, labels: Sequence[str], min_score: float) -> TileResult:
        """`labels` are those of one scale."""
        scale = next(one for one in self._scales if one.labels is None or labels[0] in one.labels)
        return scale.detect(tile, labels, min_score)

    def scan(self, viewing: Viewing, labels: Sequence[str], min_score: float) -> Scan:
        found = [
            one
            for scale in self._scales
            for one in scan(viewing, scale, scale.labels or labels, min_score).detections
        ]
        if viewing.picture.size == self._size:
            found = self._with_examples(found, viewing, labels[0])
        return Scan(sorted(found, key=lambda one: -one.score), lower_bound=False)

    def rejected(self, picture: Picture, boxes: Sequence[Box]) -> list[Box]:
        """Those that look more like a counter-example than like the first class."""
        scale, asked = self._scales[0], [*map(Example, boxes)]
        tiles = _marked_tiles(picture, asked, scale.tile_side, _reduction(picture, picture.bounds, scale))
        return [one.box for tile in tiles for one in scale.rejected(tile)] if boxes else []

    def _with_examples(self, found: list[Detection], viewing: Viewing, usual: str) -> list[Detection]:
        """Their picture is known by its pixels, so a copy or an upload of it is the same picture."""
        pairs = zip(self._examples, self._pixels, strict=True)
        here = [one for one, pixels in pairs if _pixels(viewing.picture, one.box) == pixels]
        boxes, labels = corners([one.box for one in found]), np.array([one.label for one in found], str)
        centres, gone = (boxes[:, :2] + boxes[:, 2:]) / 2, np.zeros(len(found), bool)
        for box, name, counter in here:
            core = box if counter else box.part(Box(0.2, 0.2, 0.8, 0.8))  # slanted neighbours reach in
            same = ((centres >= core[:2]) & (centres < core[2:])).all(1)
            same |= ious(boxes, corners([box]))[:, 0] > _SAME_OBJECT
            gone |= same & ((labels == (name or usual)) | (not counter))
        asked = viewing.zone or shapely.box(*viewing.region)
        return [
            Detection(box, name or usual, 1.0)
            for box, name, counter in here
            if not counter and shapely.contains_xy(asked, *(at + 1e-4 for at in box.centre))
        ] + [one for one, is_gone in zip(found, gone, strict=True) if not is_gone]


def _checked(picture: Picture, given: Sequence[Example]) -> list[Example]:
    names = {canonical(one.name) for one in given if not one.counter}
    if not given or len(given) > MAX_EXAMPLES:
        raise LookdownError(f"mark from 1 to {MAX_EXAMPLES} examples; three or so do well")
    if "" in names and len(names) > 1:
        raise LookdownError("some examples have a class and some have none: name all, as in car=10,20,40,35")
    examples: list[Example] = []
    for one in sorted(given, key=lambda one: one.counter):
        box, name = picture.clip(one.box), canonical(one.name)
        picture.require_data(box)
        if one.counter and len(names) == 1 and "" in (name, *names):
            (name,) = names
        if name not in names:
            raise LookdownError(f"a counter-example needs an example of {name or 'its class'} beside it")
        earlier = corners([other.box for other in examples if other.name == name])
        if ious(corners([box]), earlier).max(initial=0) < _MARKED_TWICE:
            examples.append(Example(box, name, one.counter))
    if min(_sides(examples).values()) < SMALLEST_EXAMPLE:
        raise LookdownError(f"{picture.name}: examples under {SMALLEST_EXAMPLE} px are too small to match")
    return examples


def _pixels(picture: Picture, box: Box) -> int:
    return hash(picture.read(box, 64).image.tobytes())


def _sides(examples: Sequence[Example]) -> dict[str, float]:
    names = dict.fromkeys(one.name for one in examples)
    return {
        name: median(math.sqrt(one.box.area) for one in examples if one.name == name and not one.counter)
        for name in names
    }


def _by_size(examples: Sequence[Example]) -> list[tuple[float, list[Example]]]:
    """The first class of each group sets its scale."""
    groups, sides = defaultdict[float, list[Example]](list), _sides(examples)
    for name, own in sides.items():
        side = next((side for side in groups if 1 / _ONE_SCALE < own / side < _ONE_SCALE), own)
        groups[side] += [one for one in examples if one.name == name]
    return list(groups.items())


def _fitted(picture: Picture, side: float, examples: Sequence[Example]) -> LookAlikes:
    zoom, place = zoom_for(side), picture.georeference
    tiles = list(_marked_tiles(picture, examples, round(TILE / zoom), 1, _TILES_LEARNT_FROM))
    return LookAlikes(tiles, zoom, max(place.resolution(*examples[0].box.centre)) if place else None)


def _marked_tiles(
    picture: Picture, examples: Sequence[Example], side: int, base: float, least: int = 0
) -> Iterator[MarkedTile]:
    """Each example in its best tile, and the nearest others up to `least`. They are the very tiles that a
    scan reads, so each is encoded once however the examples change."""
    grid = corners(tiles(picture.bounds, side * base, side * base * OVERLAP))
    middles = KDTree((grid[:, :2] + grid[:, 2:]) / 2)
    ranks = range(1, min(len(grid), least or 1) + 1)
    gaps, nearest = middles.query([one.box.centre for one in examples], [*ranks], p=np.inf)
    around = list(dict.fromkeys(nearest.ravel()[gaps.ravel().argsort()]))[:least]
    for number in sorted({*nearest[:, 0], *around}):
        tile = Box(*grid[number].tolist())
        window = picture.read(tile, round(max(tile.width, tile.height) / base), enlarge=True)
        inside = [examples[n] for n in np.flatnonzero(nearest[:, 0] == number)]
        if inside or not window.blank:
            boxes = (corners([one.box for one in inside]) - tile[:2] * 2) * window.image.width / tile.width
            yield MarkedTile(window.image, inside, boxes)
