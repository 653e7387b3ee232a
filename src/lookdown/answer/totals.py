"""Adds up a folder's counts without counting twice what overlapping pictures share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from pyproj import Transformer
from scipy.sparse import coo_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from lookdown.core.answers import Answer, Findings
from lookdown.core.boxes import corners
from lookdown.core.errors import LookdownError
from lookdown.imagery import open_picture
from lookdown.imagery.georeference import WGS84

_GEOCENTRIC = "EPSG:4978"
_Result = TypeVar("_Result", bound=Findings)


class _Unplaced(LookdownError):
    pass


@dataclass(frozen=True, slots=True)
class Total:
    count: int | None
    """Of distinct objects on the ground; None if they cannot be told apart."""
    sum: int
    """Of the images' counts, with whatever they share counted more than once."""
    unsure: bool
    note: str


def total(results: Sequence[Findings]) -> Total:
    """Of one counting question's answers, or one `detect` call's findings, over several images."""
    done = [result for result in results if not result.error]
    left_out = (
        f" Left out: {len(results) - len(done)} that could not be read." if done != list(results) else ""
    )
    counts = [int(r.answer) if isinstance(r, Answer) and r.answer.isdecimal() else len(r.boxes) for r in done]
    try:
        if counts != [len(result.boxes) for result in done]:
            raise _Unplaced("These counts come without boxes")
        distinct, approximate = without_repeats(done)
    except _Unplaced as reason:
        return Total(
            None, sum(counts), True, f"{reason}, so what the images share cannot be merged.{left_out}"
        )
    caveat = " Photo positions are good to a few metres, and what moved counts twice." if approximate else ""
    unsure = approximate or bool(left_out) or any(result.unsure for result in done)
    count = sum(len(result.boxes) for result in distinct)
    return Total(count, sum(counts), unsure, f"Merged by ground position.{caveat}{left_out}")


def without_repeats(results: Sequence[_Result]) -> tuple[list[_Result], bool]:
    """Each with the objects that no earlier one shows, and whether rough positions decided any of that."""
    to_metres = Transformer.from_crs(WGS84, _GEOCENTRIC, always_xy=True)
    spots, reaches, kept, approximate = np.empty((0, 3)), np.empty(0), list(results), False
    for number, result in ((number, one) for number, one in enumerate(results) if one.boxes):
        with open_picture(result.image) as picture:
            georeference = picture.georeference
        if georeference is None:
            raise _Unplaced(f"{result.image} has no georeference and is no straight-down drone photo")
        boxes = corners([found.box for found in result.boxes])
        first, last = (
            np.column_stack(to_metres.transform(*georeference.to_lonlat(*xy.T), np.zeros(len(boxes))))
            for xy in (boxes[:, :2], boxes[:, 2:])
        )
        centres, reach = (first + last) / 2, np.linalg.norm(first - last, axis=1) * 0.4 + georeference.error
        margin = max(reach.max(), reaches.max(initial=0))
        nearby = ((spots >= centres.min(0) - margin) & (spots <= centres.max(0) + margin)).all(1)
        new = _unmatched(centres, reach, spots[nearby], reaches[nearby])
        spots, reaches = np.vstack([spots, centres[new]]), np.r_[reaches, reach[new]]
        approximate |= georeference.error > 0 and not new.all()
        kept[number] = replace(result, boxes=tuple(compress(result.boxes, new)))
    return kept, approximate


def _unmatched(
    centres: NDArray[np.float64],
    reach: NDArray[np.float64],
    spots: NDArray[np.float64],
    reaches: NDArray[np.float64],
) -> NDArray[np.bool_]:
    """Which of one picture's objects are new. Pairing is one to one, so that neighbours stay apart."""
    if not len(spots):
        return np.ones(len(centres), dtype=bool)
    farthest = max(reach.max(), reaches.max())
    near = KDTree(centres).sparse_distance_matrix(KDTree(spots), farthest, output_type="ndarray")
    near = near[near["v"] <= (reach[near["i"]] + reaches[near["j"]]) / 2]
    own = np.arange(len(centres))  # each may instead take a column of its own, at a price
    costs = np.r_[1 + near["v"] / farthest, np.full(len(own), 2.0 + len(own))]
    graph = coo_array((costs, (np.r_[near["i"], own], np.r_[near["j"], len(spots) + own])))
    return np.asarray(min_weight_full_bipartite_matching(graph.tocsr())[1] >= len(spots))
