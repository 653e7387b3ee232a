"""Turns boxes into outlines. Neighbours of like size share a window, which is encoded once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.features import shapes

from lookdown.core.boxes import Box, Detection, Outline, corners, ious
from lookdown.imagery import Picture
from lookdown.models.protocols import Outliner
from lookdown.perceive.tile_runner import Viewing

LARGEST, SMALLEST = 0.4, 0.15
"""The shares of a window's side between which a box's longer side lies."""
_MARGIN = 0.04
"""The share of its side that a window shows beyond each box."""
_FEWEST_PIXELS = 8
_FITS = 0.6
"""The IoU of a box with the bounds of its mask, below which the mask is of a part, or of something else."""

Group = tuple[Box, tuple[Box, ...]]
"""A square window, and the boxes that are outlined in it."""


def outlined(
    viewing: Viewing, found: Sequence[Detection], outliner: Outliner, known: dict[Box, Outline]
) -> list[Detection]:
    """Each with an outline, if one fits. No box moves. `known` holds the picture's outlines so far."""
    bare = dict.fromkeys(one.box for one in found if not one.outline and one.box not in known)
    groups = list(_groups([box for box in bare if max(box.width, box.height) >= _FEWEST_PIXELS]))
    with viewing.run_tiles(viewing.picture, outliner, _Outlining(), groups, list[Outline]) as outlines_of:
        for done, group in enumerate(groups, 1):
            known.update(zip(group[1], outlines_of(group), strict=True))
            viewing.progress("Outlining", done, len(groups))
    return [one if one.outline else replace(one, outline=known.get(one.box, ())) for one in found]


def _groups(boxes: Sequence[Box]) -> Iterator[Group]:
    """The largest box that is left sets a window's size, and the window lies where it takes in the most."""
    edges = corners(boxes)
    sides, waiting = (edges[:, 2:] - edges[:, :2]).max(1), np.ones(len(boxes), bool)
    tree = shapely.STRtree(shapely.box(*edges.T))
    for first in np.argsort(-sides, kind="stable"):
        if not waiting[first]:
            continue
        box, side = boxes[first], round(sides[first] / LARGEST)
        margin, best = side * _MARGIN, np.array([first])
        across, down = (
            np.linspace(end + margin - side, start - margin, 5).round()[[2, 1, 3, 0, 4]].tolist()
            for start, end in (box[::2], box[1::2])
        )
        corner = across[0], down[0]
        for x, y in product(across, down):
            inside = shapely.box(x + margin / 2, y + margin / 2, x + side - margin / 2, y + side - margin / 2)
            rows = np.union1d(tree.query(inside, "contains"), first)
            if len(rows := rows[waiting[rows] & (sides[rows] >= SMALLEST * side)]) > len(best):
                best, corner = rows, (x, y)
        waiting[best] = False
        yield Box(*corner, corner[0] + side, corner[1] + side), tuple(boxes[row] for row in best)


@dataclass(frozen=True, slots=True)
class _Outlining:
    def __call__(self, picture: Picture, outliner: Outliner, group: Group) -> list[Outline]:
        (window, boxes), side = group, outliner.input_side
        scale, shown = side / window.width, picture.clip(window)
        image = picture.read(shown, round(max(shown.width, shown.height) * scale), enlarge=True).image
        left, top = round((window.x1 - shown.x1) * scale), round((window.y1 - shown.y1) * scale)
        origin = np.add(shown[:2], np.divide((left, top), scale))
        seen = [Box(*box) for box in ((corners(boxes) - np.tile(origin, 2)) * scale).tolist()]
        masks = outliner.masks(image.crop((left, top, left + side, top + side)), seen)
        rings = (_ring(mask, box) / scale + origin for mask, box in zip(masks, seen, strict=True))
        return [tuple((x, y) for x, y in ring.clip(0, picture.size).tolist()) for ring in rings]


def _ring(mask: NDArray[np.bool_], box: Box) -> NDArray[np.float64]:
    """The corners of the mask's largest piece; none if that does not fit the box."""
    pieces = [shapely.Polygon(piece["coordinates"][0]) for piece, _ in shapes(mask.view(np.uint8), mask)]
    piece = max(pieces, key=shapely.area, default=None)
    if piece is None or ious(corners([piece.bounds]), corners([box])).item() < _FITS:
        return np.empty((0, 2))
    return shapely.get_coordinates(piece.simplify(1.5))[:-1]
