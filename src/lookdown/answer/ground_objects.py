"""The distinct objects behind one question's results for several pictures."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import TypeVar

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from lookdown.answer.verdicts import UNKNOWN
from lookdown.core.answers import Findings
from lookdown.core.boxes import Box, Detection, areas, corners
from lookdown.core.progress import Progress, quiet
from lookdown.perceive.alignment.layout import Layout
from lookdown.perceive.alignment.survey import align
from lookdown.perceive.identities import DOUBTFUL, Numbers, Sightings, identify

_Result = TypeVar("_Result", bound=Findings)
BY_A_PERSON = 1.0
"""The score of a box that a person drew or checked, which other views cannot put in doubt."""


@dataclass(frozen=True)
class GroundObjects:
    """Objects are numbered from 0 here. Their `id` is one more."""

    layout: Layout
    found: Sequence[Detection]
    """A row for each of the `sightings`."""
    sightings: Sightings

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def rows(self) -> list[list[int]]:
        """Of each object, its best view first."""
        seen, boxes = self.sightings, corners([one.box for one in self.found])
        scores = np.array([one.score for one in self.found])
        rows: list[list[int]] = [[] for _ in range(seen.identities.max(initial=-1) + 1)]
        order = np.lexsort((-np.where(seen.whole, scores, areas(boxes)), ~seen.whole))
        for row, identity in zip(order.tolist(), seen.identities[order].tolist(), strict=True):
            rows[identity].append(row)
        return rows

    @cached_property
    def best(self) -> Numbers:
        return np.array([rows[0] for rows in self.rows], int)

    def seen_once_in(self, looks: int) -> NDArray[np.bool_]:
        alone = [len(rows) == 1 and self.found[rows[0]].score < BY_A_PERSON for rows in self.rows]
        return np.array(alone, bool) & (self.sightings.looks[self.best] >= looks)

    @cached_property
    def doubtful(self) -> NDArray[np.bool_]:
        return self.seen_once_in(DOUBTFUL)

    def with_ids(self, results: Sequence[_Result]) -> list[_Result]:
        ids = iter((self.sightings.identities + 1).tolist())
        return [
            replace(one, boxes=tuple(map(_with_id, one.boxes, islice(ids, len(one.boxes)))))
            for one in results
        ]

    def once_each(self) -> list[list[Detection]]:
        """For each picture, the objects that it shows best. The pieces of one that a seam cuts are joined."""
        places, seen = self.layout.places, self.sightings
        shown: list[list[Detection]] = [[] for _ in places]
        for number, rows in enumerate(self.rows):
            found, picture = _with_id(self.found[rows[0]], number + 1), seen.pictures[rows[0]]
            if rows[1:] and not seen.whole[rows[0]] and places[picture].shot.is_map:
                pieces = [
                    places[seen.pictures[row]].to_plane(np.reshape(self.found[row].box, (2, 2)))
                    for row in rows
                ]
                points = places[picture].to_pixels(np.vstack(pieces))
                found = replace(found, box=Box(*points.min(0).tolist(), *points.max(0).tolist()), outline=())
            shown[picture].append(found)
        return shown

    def pictures_of(self, found: Detection) -> list[int]:
        """Those that show one of `once_each`."""
        assert found.id
        return sorted(self.sightings.pictures[self.rows[found.id - 1]].tolist())


def _with_id(found: Detection, number: int) -> Detection:
    return Detection(found.box, found.label, found.score, found.outline, number)


def ground_objects(results: Sequence[Findings], progress: Progress = quiet) -> GroundObjects:
    layout = align([result.image for result in results], progress)
    searched = [
        (result.region or Box(0, 0, *place.shot.size)) if result.boxes or _has_looked(result) else None
        for result, place in zip(results, layout.places, strict=True)
    ]
    return _identified(layout, [result.boxes for result in results], searched)


def _has_looked(result: Findings) -> bool:
    return not result.error and result.model != "none" and getattr(result, "answer", "") != UNKNOWN


def _key(layout: Layout, boxes: Sequence[Sequence[Detection]], searched: Sequence[Box | None]) -> object:
    return (
        id(layout),
        *searched,
        *(tuple((one.box, one.label, one.score, one.outline) for one in each) for each in boxes),
    )


@cached(LRUCache(8), key=_key, condition=threading.Condition())  # a total, its map and its files share it
def _identified(
    layout: Layout, boxes: Sequence[Sequence[Detection]], searched: Sequence[Box | None]
) -> GroundObjects:
    return GroundObjects(layout, [one for each in boxes for one in each], identify(layout, boxes, searched))
