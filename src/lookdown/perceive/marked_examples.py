"""Counts what looks like the boxes that were marked in a picture."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from statistics import median

import numpy as np
import shapely
from PIL import Image
from scipy.spatial import KDTree

from lookdown.core.boxes import Box, Detection, corners, ious
from lookdown.core.errors import LookdownError
from lookdown.core.examples import MAX_EXAMPLES, SMALLEST_EXAMPLE, Example
from lookdown.imagery import Picture, open_picture
from lookdown.language.nouns import canonical
from lookdown.models.detectors.by_example import LookAlikes, MarkedTile, reduction_for
from lookdown.models.protocols import DetectorTraits, Look, TileResult
from lookdown.perceive.scan_cache import Scans
from lookdown.perceive.tile_runner import Viewing
from lookdown.perceive.tiling import MAX_ENLARGEMENT, Scan, tiles

_ONE_SCALE = 2
"""Classes whose sizes differ by less than this factor share one scan, and are told apart in it."""
_TILES_LEARNT_FROM = 4
_SAME_OBJECT, _MARKED_TWICE = 0.35, 0.7


class ExampleDetector(DetectorTraits):
    """One scan for each size of thing. In their own picture, the examples stand exactly as marked."""

    name, threshold, aerial, tile_side = LookAlikes.name, LookAlikes.threshold, True, LookAlikes.tile_side
    caveat = "These are look-alikes of the marked examples: check the boxes, and mark one that was missed."

    def __init__(self, picture: Picture, examples: Sequence[Example]) -> None:
        self._examples = _checked(picture, examples)
        names = tuple(dict.fromkeys(one.name for one in self._examples))
        self.labels = names if all(names) else None
        self._size, self._pixels = picture.size, [_pixels(picture, one.box) for one in self._examples]
        self.ground_resolution, self._looks = picture.resolution, list[Look]()
        for number, (side, group) in enumerate(_by_size(self._examples)):
            own, reduction = tuple(dict.fromkeys(one.name for one in group)), reduction_for(side)
            self._looks.append(look := Look(own, f"scale_{number}", reduction))
            setattr(
                self, look.member, LookAlikes([*_marked_tiles(picture, group, reduction, _TILES_LEARNT_FROM)])
            )

    def plan(self, picture: Picture, labels: Sequence[str]) -> list[Look]:
        """Another picture is brought to the examples' metres a pixel, if both have them."""
        metres, own = picture.resolution, self.ground_resolution
        ratio = (
            max(own / metres, 1 / MAX_ENLARGEMENT) if own and metres and not 0.8 < own / metres < 1.25 else 1
        )
        looks = [
            Look(tuple(one for one in labels if one in own or not self.labels), member, (by or 1) * ratio)
            for own, member, by, *_ in self._looks
        ]
        return [look for look in looks if look.labels]

    def detect(self, tile: Image.Image, labels: Sequence[str], min_score: float) -> TileResult:
        """For a caller with tiles of its own, at the scale of the examples' picture."""
        with open_picture(tile) as picture:
            viewing = Viewing(picture, picture.bounds)
            return TileResult(Scans().get(viewing, self, labels, min_score).detections)

    def rejected(self, picture: Picture, boxes: Sequence[Box]) -> list[Box]:
        """Those that look more like a counter-example than like the first class."""
        name = self._examples[0].name
        (look,) = self.plan(picture, [name])
        tiles = _marked_tiles(picture, [*map(Example, boxes)], look.reduction or 1) if boxes else ()
        return [one.box for tile in tiles for one in getattr(self, look.member).rejected(tile, name)]

    def with_examples(self, scan: Scan, viewing: Viewing, asked: Sequence[str]) -> Scan:
        """Their picture is known by its pixels, so a copy or an upload of it is the same picture."""
        if viewing.picture.size != self._size:
            return scan
        pairs, found = zip(self._examples, self._pixels, strict=True), scan.detections
        here = [
            one._replace(name=one.name or asked[0])
            for one, pixels in pairs
            if _pixels(viewing.picture, one.box) == pixels
        ]
        boxes, labels = corners([one.box for one in found]), np.array([one.label for one in found], str)
        centres, gone = (boxes[:, :2] + boxes[:, 2:]) / 2, np.zeros(len(found), bool)
        for box, name, counter in here:
            core = box if counter else box.part(Box(0.2, 0.2, 0.8, 0.8))  # slanted neighbours reach in
            same = ((centres >= core[:2]) & (centres < core[2:])).all(1)
            same |= ious(boxes, corners([box]))[:, 0] > _SAME_OBJECT
            gone |= same & ((labels == name) | (not counter))
        ground = viewing.zone or shapely.box(*viewing.region)
        marked = [
            Detection(box, name, 1.0)
            for box, name, counter in here
            if not counter and name in asked and shapely.contains_xy(ground, *np.add(box.centre, 1e-4))
        ]
        return replace(scan, detections=[*marked, *compress(found, ~gone)])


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


def _marked_tiles(
    picture: Picture, examples: Sequence[Example], reduction: float, least: int = 0
) -> Iterator[MarkedTile]:
    """Each example in its best tile, and the nearest others up to `least`. They are the very tiles that a
    scan reads, so each is encoded once however the examples change."""
    side = LookAlikes.tile_side * reduction
    grid = corners(tiles(picture.bounds, side, side * LookAlikes.overlap))
    middles = KDTree((grid[:, :2] + grid[:, 2:]) / 2)
    ranks = range(1, min(len(grid), least or 1) + 1)
    gaps, nearest = middles.query([one.box.centre for one in examples], [*ranks], p=np.inf)
    around = list(dict.fromkeys(nearest.ravel()[gaps.ravel().argsort()]))[:least]
    for number in sorted({*nearest[:, 0], *around}):
        tile = Box(*grid[number].tolist())
        window = picture.read(tile, max(1, round(max(tile.width, tile.height) / reduction)), enlarge=True)
        inside = [examples[n] for n in np.flatnonzero(nearest[:, 0] == number).tolist()]
        if inside or not window.blank:
            boxes = (corners([one.box for one in inside]) - tile[:2] * 2) * window.image.width / tile.width
            yield MarkedTile(window.image, inside, boxes)
