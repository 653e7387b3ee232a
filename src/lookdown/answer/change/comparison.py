"""One picture and its earlier date, with all that their questions share."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from lookdown.answer.measuring.sources import Sources
from lookdown.answer.verdicts import CannotTell
from lookdown.core.answers import Cover
from lookdown.core.examples import Example
from lookdown.core.filters import Filter
from lookdown.core.units import percent
from lookdown.imagery import Picture
from lookdown.language.numbers import in_unit
from lookdown.perceive.alignment.two_dates import TwoDates
from lookdown.perceive.scan_cache import Scans
from lookdown.perceive.tile_runner import Viewing, run_here

if TYPE_CHECKING:
    from lookdown.answer.change.ground import ChangedGround

_ASSUMED = "Nothing shows that the two pictures line up; they were taken to, since they have one shape."
_NOTHING_SHARED = "The earlier picture does not show this part."


@dataclass
class Comparison:
    before: Picture
    after: Picture
    _scans: tuple[Scans, Scans] = field(default_factory=lambda: (Scans(), Scans()))
    _changed: "ChangedGround | None" = None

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

    def changed_ground(self, sources: Sources) -> "ChangedGround":
        from lookdown.answer.change.ground import ChangedGround  # torch is slow to import

        self._changed = self._changed or ChangedGround(self.dates, sources)
        return self._changed

    def changed(self, sources: Sources, marks: Sequence[Example]) -> Cover:
        viewing = self._common(sources.viewing)
        return self._noted(self.changed_ground(sources).cover(viewing, marks))

    def come_and_gone(self, sources: Sources, name: str, things: Filter) -> Cover:
        from lookdown.answer.change.ground import come_and_gone

        return self._noted(come_and_gone(*self.at_each_date(sources), name, things))

    def _noted(self, cover: Cover) -> Cover:
        note = " ".join(filter(None, [*self.doubts, cover.note, self.remark]))
        return replace(cover, unsure=cover.unsure or bool(self.doubts), note=note)

    def _common(self, viewing: Viewing) -> Viewing:
        """Its tiles are neither saved nor spread, since a file alone does not give them."""
        common = replace(viewing, picture=self.dates.after, run_tiles=run_here)
        if not common.shown.read(viewing.region, 512).valid_share:
            raise CannotTell(_NOTHING_SHARED)
        return common
