"""The objects that only one of two dates has."""

from dataclasses import replace

import numpy as np
import shapely

from lookdown.answer.cover.questions import with_patches
from lookdown.answer.measuring.filtering import Match
from lookdown.answer.measuring.selection import Selection
from lookdown.answer.measuring.sources import Sources
from lookdown.answer.verdicts import Verdict
from lookdown.core.boxes import Box
from lookdown.core.filters import Filter
from lookdown.core.layers import Rows
from lookdown.core.queries import Count
from lookdown.imagery import Picture

_COVERED = 0.3
"""The share of an object that the other date's must cover, for it to be there at both."""
_LIKENESS = (0.35, 0.55, 0.75)
"""Correlations of a box between the dates, below which it surely, likely and possibly differs."""
_CROP, _SLIDE = 40, 3


def new_and_gone(before: Sources, after: Sources, things: Filter) -> tuple[Verdict, Verdict]:
    then, now = (Selection.of(with_patches(Count(things), each) or each, things) for each in (before, after))
    return _only_in(now, then, "new"), _only_in(then, now, "gone")


def _only_in(own: Selection, other: Selection, word: str) -> Verdict:
    shapes, others = own.filtering.shapes(False), other.filtering.shapes(False)
    alone = ~Match(*(_are_covered(shapes, others[rows]) for rows in other.match))
    match, pictures = own.match & alone, (own.sources.viewing.picture, other.sources.viewing.picture)
    likeness = np.array(
        [
            _likeness(one.box, *pictures) if wanted else 0
            for one, wanted in zip(own.filtering.layer.found, match.possibly, strict=True)
        ]
    )
    match &= Match(*(likeness < most for most in _LIKENESS))
    verdict = own.as_found(match).doubted(*other.as_found().doubts)
    return replace(
        verdict, boxes=tuple(replace(one, label=f"{word} {one.label}") for one in verdict.boxes), counted=True
    )


def _are_covered(shapes: np.ndarray, others: np.ndarray) -> Rows:
    rows, partners = shapely.STRtree(others).query(shapes)
    shared = np.bincount(
        rows, shapely.area(shapely.intersection(shapes[rows], others[partners])), len(shapes)
    )
    return np.asarray(shared >= _COVERED * shapely.area(shapes))


def _likeness(box: Box, first: Picture, second: Picture) -> float:
    """The best correlation of the two views of the box and a rim around it, over slight shifts."""
    import cv2

    around = box.part(Box(-0.15, -0.15, 1.15, 1.15))
    here, there = (
        np.asarray(one.read(around, _CROP, enlarge=True).image.resize((_CROP, _CROP)))
        for one in (first, second)
    )
    middle = here[_SLIDE:-_SLIDE, _SLIDE:-_SLIDE]
    return (
        float(cv2.matchTemplate(there, middle, cv2.TM_CCOEFF_NORMED).max())
        if min(one.std((0, 1)).max() for one in (middle, there)) > 1
        else 0
    )
