"""Gives each object one identity over the pictures of a layout."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from lookdown.core.boxes import Box, Corners, Detection, areas, corners
from lookdown.imagery.georeference import Floats
from lookdown.perceive.alignment.layout import EXACT, Layout
from lookdown.perceive.alignment.ties import as_complex

Numbers = NDArray[np.intp]
DOUBTFUL = 4
"""An object is in doubt if only one of so many looks saw it."""
_SAME_OBJECT = 0.2
"""The overlap from which two boxes may be one object's. The best overlaps are paired first."""
_TIED, _IN_ONE_BLOCK, _OF_A_MAP = 0.003, 0.008, 1.0
"""How far a box may be misplaced: as shares of a photo's side, and in a map's pixels."""
_MOST_VOTES = 1000


@dataclass(frozen=True)
class Sightings:
    """A row for each box of each picture, in their order."""

    pictures: Numbers
    identities: Numbers
    """Counted from 0, in the order of first sight."""
    whole: NDArray[np.bool_]
    """Else the edge of its picture cuts it."""
    looks: Numbers
    """How many aligned photos have the spot well in view."""


def identify(
    layout: Layout,
    boxes: Sequence[Sequence[Detection]],
    regions: Sequence[Box | None],
    known: Iterable[tuple[int, int]] = (),
    moving: NDArray[np.bool_] | None = None,
) -> Sightings:
    """`regions` were searched in the pictures; None where nothing was.

    `known` are rows of one object. Those that are `moving` are not paired by where they lie.
    """
    rows = _Rows(layout, boxes, regions, moving)
    looks, links = np.ones(len(rows.pictures), int), [np.empty((0, 3))]
    for picture, region in enumerate(regions):
        if region:
            links += rows.seen_from(picture, region, looks)
    found = np.vstack(links)
    best_first = found[np.argsort(-found[:, 2], kind="stable"), :2].astype(int).tolist()
    return Sightings(rows.pictures, _joined(rows.pictures, [*known, *best_first]), ~rows.cut, looks)


class _Rows:
    def __init__(
        self,
        layout: Layout,
        boxes: Sequence[Sequence[Detection]],
        regions: Sequence[Box | None],
        moving: NDArray[np.bool_] | None,
    ) -> None:
        self.layout, found = layout, [one for each in boxes for one in each]
        self.pictures = np.repeat(np.arange(len(boxes)), [len(each) for each in boxes])
        self.boxes = corners([one.box for one in found])
        self.labels = np.unique([one.label for one in found], return_inverse=True)[1]
        self.blocks = np.array([place.block for place in layout.places])
        self.errors = np.array([place.shot.error for place in layout.places])
        self.pixels = np.array([place.pixel for place in layout.places])
        low, high = self.boxes[:, :2], self.boxes[:, 2:]
        bounds = corners([region or (0, 0, 0, 0) for region in regions])[self.pictures]
        margins = np.minimum(low - bounds[:, :2], bounds[:, 2:] - high)
        self.cut = np.asarray((margins < np.maximum(1.5, 0.04 * (high - low))).any(1))
        self.centres, half = (low + high) / 2, (high - low) / 2
        # The centre and the middles of two sides, which say how large a box is however it is turned.
        self.crosses = self.centres[:, None] + half[:, None] * [(0, 0), (1, 0), (0, 1)]
        self.of_picture = np.split(np.arange(len(found)), np.cumsum([len(each) for each in boxes])[:-1])
        for place, own in zip(layout.places, self.of_picture, strict=True):
            if len(own):
                self.crosses[own] = place.to_plane(self.crosses[own].reshape(-1, 2)).reshape(-1, 3, 2)
        if moving is not None:
            self.of_picture = [own[~moving[own]] for own in self.of_picture]

    def seen_from(self, picture: int, region: Box, looks: Numbers) -> Iterator[Floats]:
        """Rows of two boxes' numbers and their overlap. It adds this picture to the `looks` of the others."""
        place, own, neighbours = (
            self.layout.places[picture],
            self.of_picture[picture],
            self.layout.neighbours[picture],
        )
        others = np.concatenate([own[:0], *(self.of_picture[one] for one in neighbours)])
        if not len(others):
            return
        crosses = place.to_pixels(self.crosses[others].reshape(-1, 2)).reshape(-1, 3, 2)
        centres, half = crosses[:, 0], np.linalg.norm(crosses[:, 1:] - crosses[:, :1], axis=1)
        aligned = self.blocks[self.pictures[others]] == place.block
        if place.block != EXACT:  # a map may have no data there, or be of another day
            inside = ((centres - 2 * half > region[:2]) & (centres + 2 * half < region[2:])).all(1)
            looks[others[aligned & inside]] += 1
        earlier = (self.pictures[others] < picture) & np.isfinite(crosses).all((1, 2))
        if not (len(own) and earlier.any()):
            return
        others, centres, half = others[earlier], centres[earlier], half[earlier]
        side, sources = max(place.shot.size), self.pictures[others]
        slack = np.full(len(others), _IN_ONE_BLOCK * side)
        if place.block == EXACT:
            slack = _OF_A_MAP * np.maximum(1, self.pixels[sources] / place.pixel)
        trust, tree = np.ones(len(others)), shapely.STRtree(shapely.box(*self.boxes[own].T))
        for source in (one for one in neighbours if one < picture and len(self.of_picture[one])):
            part = sources == source
            if tie := self.layout.ties.get((source, picture)):
                centres[part], slack[part], trust[part] = (
                    tie.carry(self.centres[others[part]]),
                    _TIED * side,
                    2,
                )
            elif self.blocks[source] != place.block:
                reach = max(self.errors[[source, picture]]) / place.pixel
                centres[part] += _likeliest_shift(centres[part], half[part], self.centres[own], tree, reach)
                trust[part] = 0.5
        carried = np.hstack([centres - half, centres + half])
        grown = carried + 2 * slack[:, None] * [-1, -1, 1, 1]
        shown = np.flatnonzero(((grown[:, 2:] > region[:2]) & (grown[:, :2] < region[2:])).all(1))
        there, here = tree.query(shapely.box(*grown[shown].T))
        first, second, there = others[shown[there]], own[here], shown[there]
        overlaps = _overlaps(
            carried[there], self.boxes[second], slack[there], self.cut[first], self.cut[second]
        )
        overlaps *= np.where(self.labels[first] == self.labels[second], 1, 0.4)  # a car, or a van
        yield np.column_stack([first, second, overlaps * trust[there]])[overlaps > _SAME_OBJECT]


def _overlaps(
    first: Corners,
    second: Corners,
    slack: Floats,
    first_cut: NDArray[np.bool_],
    second_cut: NDArray[np.bool_],
) -> Floats:
    """Of each pair, on the ground that both pictures show: a cut box lacks what lies past its edge."""
    first, second = (boxes + slack[:, None] * [-1, -1, 1, 1] for boxes in (first, second))
    shared = (np.minimum(first, second)[:, 2:] - np.maximum(first, second)[:, :2]).clip(0)
    spanned = np.maximum(first, second)[:, 2:] - np.minimum(first, second)[:, :2]
    common, one, other = shared.prod(1), areas(first), areas(second)
    of_a_piece = 0.7 * common / np.where(first_cut, one, other)
    overlaps = np.maximum(common / (one + other - common), of_a_piece * (first_cut | second_cut))
    # Two pieces on either side of a seam only touch, but they do so all along it.
    along_a_seam = 0.4 * (shared / spanned).max(1) * (common > 0) * (first_cut & second_cut)
    return np.asarray(np.maximum(overlaps, along_a_seam))


def _likeliest_shift(
    centres: Floats, half: Floats, own: Floats, tree: shapely.STRtree, reach: float
) -> Floats:
    """Where pixels gave no tie: the shift within the tags' error that lays most boxes on each other."""
    there, here = tree.query(shapely.box(*(centres - reach).T, *(centres + reach).T))
    shifts = (own[here] - centres[there])[:_MOST_VOTES]
    lengths = np.hypot(*shifts.T)
    if not (lengths <= reach + (size := np.median(half.min(1)))).any():
        return np.zeros(2)
    votes = (abs(as_complex(shifts)[:, None] - as_complex(shifts)) < size).sum(1)
    return np.asarray(shifts[np.argmax((votes - 0.5 * lengths / (reach + size)) * (lengths <= reach + size))])


def _joined(pictures: Numbers, links: Iterable[Sequence[int]]) -> Numbers:
    """Follows the links in their order, but never makes one object of two boxes of one picture."""
    owners = list(range(len(pictures)))
    members = [{picture: row} for row, picture in enumerate(pictures.tolist())]
    for first, second in links:
        kept, gone = owners[first], owners[second]
        if kept != gone and members[kept].keys().isdisjoint(members[gone].keys()):
            if len(members[kept]) < len(members[gone]):
                kept, gone = gone, kept
            for row in members[gone].values():
                owners[row] = kept
            members[kept] |= members[gone]
            members[gone].clear()
    numbers: dict[int, int] = {}
    return np.array([numbers.setdefault(owner, len(numbers)) for owner in owners], int)
