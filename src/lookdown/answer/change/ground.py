"""The ground that changed, and the ground of one kind that came or went, measured as any cover is."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from lookdown.answer.asked_part import AskedPart
from lookdown.answer.cover import segmenting
from lookdown.answer.cover.ground import Ground
from lookdown.answer.measuring.sources import Sources
from lookdown.core.answers import Cover
from lookdown.core.examples import Example
from lookdown.core.filters import Filter
from lookdown.core.masks import MISSING, Mask, packed
from lookdown.models.segmenters.learnt import LearntSegmenter
from lookdown.perceive.alignment.two_dates import TwoDates
from lookdown.perceive.change.layers import CHANGE, Comparing, Layers, change_layers, difference_of
from lookdown.perceive.cover.layer import CoverLayer
from lookdown.perceive.tile_runner import Viewing


@dataclass
class ChangedGround:
    dates: TwoDates
    sources: Sources
    _layers: dict[tuple[Example, ...], Layers] = field(default_factory=dict)

    def __post_init__(self) -> None:
        starter = self.sources.models.starter_segmenter
        assert isinstance(starter, LearntSegmenter)
        self.difference, self._comparing = difference_of(self.dates, starter, self.sources.viewing.progress)

    def cover(self, viewing: Viewing, marks: Sequence[Example]) -> Cover:
        if (key := tuple(marks)) not in self._layers:
            self._layers = {key: change_layers(self.difference, self._comparing, marks)}
        return _measured(viewing, self._layers[key], [CHANGE])


def come_and_gone(before: Sources, after: Sources, name: str, things: Filter) -> Cover:
    """Its classes are the new and the gone ground of this kind."""
    then, now = before.ground(things), after.ground(things)
    for ground in (then, now):
        ground.require(things)
    comparing = Comparing(now.model, (f"new {name}", f"gone {name}"))
    comparing.slack = now.traits.slack if now.traits else 0
    layer = _layer(then, now, things, comparing.labels)
    return _measured(now.viewing, Layers(comparing, lambda _: layer), comparing.labels)


def _measured(viewing: Viewing, layers: Layers, names: Sequence[str]) -> Cover:
    return segmenting.segment(
        AskedPart(viewing, None), layers.segmenter, {layers.segmenter.labels: layers}, names
    )


def _layer(then: Ground, now: Ground, things: Filter, labels: tuple[str, ...]) -> CoverLayer:
    likeliest, rivals = [], []
    for box, valid in now.pieces():
        was, is_now = (ground.test(things, box, valid.shape[::-1]) for ground in (then, now))
        new, gone = is_now & ~was, was & ~is_now
        best = np.select([new.likely, gone.likely], [1, 2])
        rival = np.select([new.surely, gone.surely, best > 0, new.possibly, gone.possibly], [1, 2, 0, 1, 2])
        likeliest.append((box, packed(np.where(valid, best, MISSING))))
        rivals.append((box, packed(np.where(valid, rival, MISSING))))
    return CoverLayer(*(Mask(labels, now.viewing.picture.size, tuple(each)) for each in (likeliest, rivals)))
