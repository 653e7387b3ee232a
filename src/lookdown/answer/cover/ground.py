"""Says of each pixel of a region whether a filter holds: surely, likely or possibly."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from lookdown.answer.measuring.facts import SOURCE, placed
from lookdown.answer.measuring.filtering import CENTRE, Match
from lookdown.answer.measuring.logic import HOLDS
from lookdown.answer.verdicts import CannotTell
from lookdown.core.boxes import Box
from lookdown.core.filters import (
    COMPASS,
    DIRECTIONS,
    INDEXES,
    And,
    Class,
    Filter,
    Level,
    Not,
    Or,
    The,
    Trait,
    Within,
)
from lookdown.core.masks import MISSING, pieces_of, pixel_centres
from lookdown.core.queries import walk
from lookdown.imagery.scene import Frame
from lookdown.imagery.spectrum import IN_WORDS
from lookdown.language.cover_words import ALL_GROUND, WET, labels_for, said_to_be_wet
from lookdown.language.writing import condition_in_words
from lookdown.models.protocols import Segmenter, SegmenterTraits, segmenter_traits
from lookdown.perceive.tile_runner import Viewing

if TYPE_CHECKING:
    from lookdown.perceive.cover.layer import CoverLayer

Size = tuple[int, int]
HINT = (
    "Mark a few examples with --like CLASS=x1,y1,x2,y2, or name a segmenter that knows it with --segmenter."
)
_GREY = 6
WATER, REST = Class("water"), "other"
_ALL_WATER = "One picture cannot tell flood water from the water that is always there, so all water is taken."


@dataclass
class Ground:
    """`wanted` are the filters that will be tested. A segmenter runs only if they need one."""

    viewing: Viewing
    segmenter: Segmenter | None
    scans: dict
    wanted: Sequence[Filter]
    remarks: dict[str, None] = field(default_factory=dict)

    @cached_property
    def _names(self) -> list[str]:
        nodes = list(walk(tuple(self.wanted)))
        names = [one.name for one in nodes if isinstance(one, Class | Trait) and one.name not in ALL_GROUND]
        return list(dict.fromkeys("water" if name in (*WET, "dry", "land") else name for name in names))

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return () if self.segmenter is None else self.segmenter.labels or (*self._names, REST)

    @property
    def model(self) -> str:
        return self.segmenter.name if self.segmenter and self._names else SOURCE

    @cached_property
    def traits(self) -> SegmenterTraits | None:
        """None if no segmenter is needed."""
        return segmenter_traits(self.segmenter) if self.segmenter and self._names else None

    @cached_property
    def frame(self) -> Frame:
        return Frame(self.viewing.shown, self.viewing.region)

    @cached_property
    def layer(self) -> "CoverLayer":
        from lookdown.perceive.cover.layer import CoverScan

        assert self.segmenter
        scan = self.scans.get(self.labels)
        if scan is None or scan.segmenter is not self.segmenter:
            scan = self.scans[self.labels] = CoverScan(self.segmenter, self.labels)
        return scan.layer(self.viewing)

    @cached_property
    def is_grey(self) -> bool:
        colours = np.asarray(self.viewing.picture.read(self.layer.likeliest.pieces[0][0], 64).image)
        return bool(np.ptp(colours, axis=-1).max() < _GREY)

    def widened(self, margin: float) -> "Ground":
        """With the pixels that far around it, since what is near a thing may lie outside the zone."""
        viewing, (x1, y1, x2, y2) = self.viewing, self.viewing.region
        region = viewing.picture.clip(Box(x1 - margin, y1 - margin, x2 + margin, y2 + margin))
        zone = viewing.zone and viewing.zone.buffer(margin)
        return replace(self, viewing=replace(viewing, region=region, zone=zone))

    def require(self, condition: Filter) -> None:
        """Raises what testing it would, before any work."""
        for one in walk(condition):
            if isinstance(one, Level):
                self.require_index(one.index)
            elif isinstance(one, Class | Trait):
                self._numbers(one)
            elif not isinstance(one, And | Or | Not | The | Within):
                raise CannotTell(f"This cannot be told of the ground: {condition_in_words(one)}.")  # type: ignore[arg-type]

    def require_index(self, name: str) -> None:
        picture = self.viewing.picture
        if lacking := [light for light in INDEXES[name] if light not in picture.lights]:
            bands = " and ".join(IN_WORDS.get(light, light) for light in lacking)
            example = ",".join(f"{light}=N" for light in lacking)
            raise CannotTell(
                f"{name.upper()} needs the {bands} band, and the file names none. "
                f"If it has one, say which with --bands {example}.",
                SOURCE,
            )
        used = (f"band {picture.lights[light]} as {IN_WORDS.get(light, light)}" for light in INDEXES[name])
        self.remarks[f"{name.upper()} takes {' and '.join(used)}."] = None

    def slack(self, condition: Filter) -> float:
        """That of its roughest class. What is not water is known as well as water is."""
        if not (traits := self.traits):
            return 0.0
        each = np.array([traits.slacks.get(label, traits.slack) for label in self.labels])
        named = (self._numbers(one) for one in walk(condition) if isinstance(one, Class | Trait))
        meant = [numbers[1 : len(each) + 1] for numbers in named if numbers is not None]
        return float(
            max((min(each[own].max(initial=0), each[~own].max(initial=0)) for own in meant), default=0)
        )

    def pieces(self) -> Iterator[tuple[Box, NDArray[np.bool_]]]:
        """Each with the pixels that have data."""
        for box in pieces_of(self.viewing.region):
            if (valid := self.valid(box, (int(box.width), int(box.height)))).any():
                yield box, valid

    def valid(self, box: Box, size: Size) -> NDArray[np.bool_]:
        if self.traits:
            return self.layer.likeliest.read(box, size) != MISSING
        valid = self.viewing.shown.read(box, max(size)).valid
        return np.ones(size[::-1], bool) if valid is None else valid

    def test(self, condition: Filter, box: Box, size: Size) -> Match:
        """Where there is no data, it may say anything."""
        match condition:
            case And(parts) | Or(parts):
                joint = Match.__and__ if isinstance(condition, And) else Match.__or__
                return reduce(joint, (self.test(part, box, size) for part in parts))
            case Not(part):
                return ~self.test(part, box, size)
            case The(part):
                return self.test(part, box, size)
            case Level(name, relation, value):
                holds = HOLDS[relation](self.viewing.picture.index(name, box, size), value)
            case Within(place):
                holds = self._within(place, box, size)
            case Class() | Trait() if (numbers := self._numbers(condition)) is not None:
                best, rival = (numbers[mask.read(box, size)] for mask in self.layer)
                return Match(best & rival, best, best | rival)
            case _:
                holds = np.ones(size[::-1], bool)
        return Match(holds, holds, holds)

    def _numbers(self, condition: Class | Trait) -> NDArray[np.bool_] | None:
        """For each number of the layer, whether it is meant. None for all ground."""
        if (name := condition.name) in ALL_GROUND:
            return None
        labels, doubt = labels_for(name, self.labels)
        if name in WET or (name == "dry" and not labels):
            labels = labels_for("water", self.labels)[0] | said_to_be_wet(self.labels)
        if not labels:
            known = ", ".join(label for label in self.labels[:12] if label != REST)
            raise CannotTell(f"No segmenter at hand knows {name}{f', only {known}' * bool(known)}. {HINT}")
        if name == "dry" and name not in self.labels:
            labels = frozenset(self.labels) - labels
        if name.startswith("flood") and not any("flood" in label.lower() for label in labels):
            doubt = _ALL_WATER
        self.remarks |= dict.fromkeys([doubt] * bool(doubt))
        return np.isin(np.arange(256), [self.labels.index(label) + 1 for label in labels])

    def _within(self, place: str | Box, box: Box, size: Size) -> NDArray[np.bool_]:
        region, (xs, ys) = self.viewing.region, pixel_centres(box, size)
        if isinstance(place, Box) or place == "centre":
            x1, y1, x2, y2 = place if isinstance(place, Box) else region.part(CENTRE)
            return ((y1 <= ys) & (ys < y2))[:, None] & (x1 <= xs) & (xs < x2)
        (x, y), axes = region.centre, np.array([[1.0, 0], [0, -1]])
        if place in COMPASS:
            georeference = placed(self.frame, "which way north is")
            axes = georeference.to_metres(np.array([[x + 1, y], [x, y + 1]]), georeference.to_lonlat(x, y))
        sides = (
            step * (across * (xs - x + 1e-6) + down * (ys[:, None] - y + 1e-6)) >= 0
            for step, (across, down) in zip(DIRECTIONS[place], axes.T, strict=True)
        )
        return reduce(np.logical_and, sides)
