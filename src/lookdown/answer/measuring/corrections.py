"""Boxes that a person corrected, which stand in for a detector's."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import shapely
from PIL import Image

from lookdown.core.boxes import Box, Detection, corners, ious
from lookdown.core.filters import Class
from lookdown.core.layers import PERSON, Layer
from lookdown.core.queries import walk
from lookdown.language.labels import Labels
from lookdown.language.reading import read
from lookdown.models.protocols import TileResult
from lookdown.perceive.tile_runner import Viewing

UNCHECKED = "A person corrected the boxes, but has not checked them all."
_SAME_OBJECT = 0.5


class Corrected(NamedTuple):
    """Every `label` in `region`."""

    label: str
    region: Box
    boxes: tuple[Detection, ...]
    sure: bool

    def spans(self, viewing: Viewing) -> bool:
        return viewing.region.within(self.region) == viewing.region


@dataclass(eq=False)
class Person:
    """Has the detector's role where corrections hold all that a question names. No model checks a person."""

    labels: tuple[str, ...] | None
    name: str = "boxes corrected by hand"
    aerial: bool = True
    threshold: float = 0.5
    tile_side: int = 512

    def has_seen_all_of(self, question: str) -> bool:
        nodes = walk(read(question, self.labels).parts) if self.labels else ()
        names = {one.name for one in nodes if isinstance(one, Class)}
        return bool(names) and names.issubset(self.labels or ())

    def detect(self, tile: Image.Image, labels: Sequence[str], min_score: float) -> TileResult:
        return TileResult([], saturated=False)


def with_corrections(
    layer: Layer, corrected: Sequence[Corrected], viewing: Viewing, labels: Labels, wanted: Collection[str]
) -> Layer:
    """Each takes the place of the rows of its class in its region, a later one of an earlier one's too."""
    for one in corrected:
        own = labels.named(one.label)
        # Corrected vehicles do not say which of them are cars.
        if own and own.issubset(wanted) and one.region.within(viewing.region):
            layer = _replaced(layer, one, viewing, own)
    return layer


def _replaced(layer: Layer, one: Corrected, viewing: Viewing, own: frozenset[str]) -> Layer:
    asked, label = viewing.zone or shapely.box(*viewing.region), one.label if one.label in own else min(own)
    theirs = [
        replace(found, label=found.label if found.label in own else label, score=1.0)
        for found in one.boxes
        if shapely.intersects_xy(asked, *found.box.centre)
    ]
    kept = [
        row
        for row, at in enumerate(layer.found)
        if not (at.label in own and one.region.contains(*at.box.centre))
    ]
    boxes = corners([found.box for found in theirs])
    kept = [row for row in kept if ious(corners([layer.found[row].box]), boxes).max(initial=0) < _SAME_OBJECT]
    counted = {id(found) for found in (*layer.found[layer.counted], *theirs)}
    doubts = {name: () if name in own and one.spans(viewing) else each for name, each in layer.doubts.items()}
    doubts |= {name: (*doubts.get(name, ()), UNCHECKED) for name in own if not one.sure}
    made = Layer.of([[*layer.found[kept], *theirs]], lambda found: id(found) in counted, PERSON, doubts)
    sources = np.r_[layer.sources[kept], made.sources[len(kept) :]]
    if kept or not one.spans(viewing):
        made = replace(made, finder=layer.finder, from_above=layer.from_above, slack=layer.slack)
    return replace(made, sources=sources, lower_bound=layer.lower_bound and bool(kept))
