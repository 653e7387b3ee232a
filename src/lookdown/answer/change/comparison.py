"""One picture and its earlier date, with all that their questions share."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from lookdown.answer.asked_part import AskedPart
from lookdown.answer.cover import segmenting
from lookdown.answer.cover.ground import Ground
from lookdown.answer.loaded_models import LoadedModels
from lookdown.answer.measuring.sources import Sources
from lookdown.answer.verdicts import CannotTell
from lookdown.core.answers import Cover
from lookdown.core.examples import Example
from lookdown.core.filters import Filter
from lookdown.core.masks import MISSING, Mask, packed
from lookdown.core.units import percent
from lookdown.imagery import Picture
from lookdown.language.numbers import in_unit
from lookdown.models.segmenters.learnt import StarterSegmenter
from lookdown.perceive.alignment.two_dates import TwoDates
from lookdown.perceive.change.difference import Difference
from lookdown.perceive.change.layers import CHANGE, Comparing, Layers, change_layers, difference_of
from lookdown.perceive.cover.layer import CoverLayer
from lookdown.perceive.scan_cache import Scans
from lookdown.perceive.tile_runner import Viewing, run_here

_ASSUMED = "Nothing shows that the two pictures line up; they were taken to, since they have one shape."
_NOTHING_SHARED = "The earlier picture does not show this part."


@dataclass
class Comparison:
    before: Picture
    after: Picture
    models: LoadedModels
    _scans: tuple[Scans, Scans] = field(default_factory=lambda: (Scans(), Scans()))
    _difference: tuple[Difference, Comparing] | None = None
    _layers: dict[tuple[Example, ...], Layers] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.dates = TwoDates.of(self.before, self.after)

    @property
    def doubts(self) -> tuple[str, ...]:
        return (_ASSUMED,) * self.dates.is_assumed

    @cached_property
    def remark(self) -> str:
        area = self.dates.after.covered_area(self.dates.common)
        size = f", {in_unit(area, 'm2')}" if area else ""
        share = percent(100 * self.dates.share)
        return f"Compared on the ground that both dates show: {share} of this picture{size}."

    def at_each_date(self, sources: Sources) -> tuple[Sources, Sources]:
        """Raises if the two have nothing in common there."""
        viewing = self._common(sources.viewing)
        plain = replace(sources, corrected=(), person=None)
        before = replace(plain, viewing=replace(viewing, picture=self.dates.before), scans=self._scans[0])
        return before, replace(plain, viewing=viewing, scans=self._scans[1])

    def difference(self, viewing: Viewing) -> tuple[Difference, Comparing]:
        if self._difference is None:
            starter = self.models.starter_segmenter
            assert isinstance(starter, StarterSegmenter)
            self._difference = difference_of(self.dates, starter, viewing.progress)
        return self._difference

    def changed(self, sources: Sources, marks: Sequence[Example]) -> Cover:
        viewing = self._common(sources.viewing)
        if (key := tuple(marks)) not in self._layers:
            self._layers = {key: change_layers(*self.difference(viewing), marks)}
        return self._measured(viewing, self._layers[key], [CHANGE])

    def come_and_gone(self, sources: Sources, name: str, things: Filter) -> Cover:
        """Its classes are the new and the gone ground of this kind."""
        then, now = grounds = [each.ground(things) for each in self.at_each_date(sources)]
        for ground in grounds:
            ground.require(things)
        comparing = Comparing(now.model, (f"new {name}", f"gone {name}"))
        comparing.slack = now.traits.slack if now.traits else 0
        layer = _come_and_gone(then, now, things, comparing.labels)
        return self._measured(now.viewing, Layers(comparing, lambda _: layer), comparing.labels)

    def _measured(self, viewing: Viewing, layers: Layers, names: Sequence[str]) -> Cover:
        cover = segmenting.segment(
            AskedPart(viewing, None), layers.segmenter, {layers.segmenter.labels: layers}, names
        )
        note = " ".join(filter(None, [*self.doubts, cover.note, self.remark]))
        return replace(cover, unsure=cover.unsure or bool(self.doubts), note=note)

    def _common(self, viewing: Viewing) -> Viewing:
        """Its tiles are neither saved nor spread, since a file alone does not give them."""
        common = replace(viewing, picture=self.dates.after, run_tiles=run_here)
        if not common.shown.read(viewing.region, 512).valid_share:
            raise CannotTell(_NOTHING_SHARED)
        return common


def _come_and_gone(then: Ground, now: Ground, things: Filter, labels: tuple[str, ...]) -> CoverLayer:
    likeliest, rivals = [], []
    for box, valid in now.pieces():
        was, is_now = (ground.test(things, box, valid.shape[::-1]) for ground in (then, now))
        new, gone = is_now & ~was, was & ~is_now
        best = np.select([new.likely, gone.likely], [1, 2])
        rival = np.select([new.surely, gone.surely, best > 0, new.possibly, gone.possibly], [1, 2, 0, 1, 2])
        likeliest.append((box, packed(np.where(valid, best, MISSING))))
        rivals.append((box, packed(np.where(valid, rival, MISSING))))
    return CoverLayer(*(Mask(labels, now.viewing.picture.size, tuple(each)) for each in (likeliest, rivals)))
