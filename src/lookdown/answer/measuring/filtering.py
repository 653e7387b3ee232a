"""Says of each row of a layer whether a filter holds: surely, likely or possibly."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import shapely

from lookdown.answer.measuring.facts import placed, scale_error
from lookdown.answer.measuring.logic import HOLDS
from lookdown.answer.verdicts import SURE
from lookdown.core.boxes import Box, Detection, corners
from lookdown.core.filters import (
    COMPASS,
    DIRECTIONS,
    And,
    Between,
    Class,
    Colour,
    Extreme,
    Filter,
    Near,
    Not,
    Or,
    Side,
    Size,
    The,
    Trait,
    Within,
)
from lookdown.core.layers import Layer, Rows
from lookdown.core.queries import walk
from lookdown.core.units import Amount
from lookdown.imagery.scene import Scene, Shapes
from lookdown.language.labels import Labels
from lookdown.language.nouns import plural
from lookdown.language.writing import condition_in_words, things_in_words
from lookdown.perceive.extents import Extents, Floats, extents

if TYPE_CHECKING:
    from lookdown.answer.cover.joins import Joining

CENTRE = Box(0.25, 0.25, 0.75, 0.75)
_NEAR = (0.5, 1.5, 3)
"""The gap at which two things are surely, likely and possibly near each other, in their mean length."""
SURE_COLOUR, _POSSIBLE_COLOUR = 0.9, 0.1
_TIE = 0.01
Colours = Callable[[list[Detection]], list[dict[str, float]]]


class Match(NamedTuple):
    surely: Rows
    likely: Rows
    possibly: Rows

    def __and__(self, other: "Match") -> "Match":
        return Match(*(one & two for one, two in zip(self, other, strict=True)))

    def __or__(self, other: "Match") -> "Match":
        return Match(*(one | two for one, two in zip(self, other, strict=True)))

    def __invert__(self) -> "Match":
        return Match(~self.possibly, ~self.likely, ~self.surely)


def real(layer: Layer) -> Match:
    return Match(layer.counted & (layer.scores >= SURE), layer.counted, np.ones(len(layer), bool))


class _CannotApply(Exception):
    pass


@dataclass
class Filtering:
    layer: Layer
    scene: Scene
    labels: Labels
    colours_of: Colours | None
    cover: "Joining | None" = None
    outlined: Callable[[list[Detection]], list[Detection]] = list
    not_applied: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    _shapes: dict[bool, Shapes] = field(default_factory=dict)

    def select(self, things: Filter) -> Match:
        """The rows that are real and that the filter holds for."""
        return real(self.layer) & self.test(things, self.layer.counted)

    def test(self, condition: Filter, wanted: Rows) -> Match:
        """What costs a look at the picture is worked out only for the `wanted` rows."""
        match condition:
            case Class(name):
                return self._of_class(name)
            case And(parts):
                return self._all(parts, wanted)
            case Or(parts):
                return reduce(Match.__or__, (self.test(part, wanted) for part in parts))
            case Not(Near(The() as thing) as near):  # 'far from the bus' leaves out the bus
                return ~self.test(near, wanted) & ~self._exactly(self.select(thing).likely)
            case Not(part):
                return ~self.test(part, wanted)
            case The(thing):
                return self._the(thing)
            case Colour(name):
                return self._of_colour(name, wanted)
            case Trait(name) if labels := self.labels.that_say(name):
                return self._exactly(np.isin(self.layer.labels, [*labels]))
            case Near() | Trait() if self.cover and (match := self.cover.test(condition, self.layer)):
                return match
            case Within(place):
                return self._exactly(self._within(place))
            case Near() | Side() | Between():
                return self._placed(condition)
            case Size():
                on_boxes = self._of_size(condition)
                self.outline(wanted & on_boxes.possibly & ~on_boxes.surely)
                return self._of_size(condition)
            case Extreme():
                return self._extreme(condition)
        raise _CannotApply

    def shapes(self, on_ground: bool, needed: str = "its scale") -> Shapes:
        if on_ground:
            placed(self.scene.first, needed)
        if on_ground not in self._shapes:
            self._shapes[on_ground] = self.scene.shapes(self.layer, on_ground)
        return self._shapes[on_ground]

    def centres(self, on_ground: bool) -> Floats:
        return shapely.get_coordinates(shapely.centroid(self.shapes(on_ground, "which way north is")))

    def outline(self, rows: Rows) -> None:
        """From now on these rows are measured by their outlines."""
        if any(not one.outline for one in self.layer.found[rows]):
            found = self.layer.found.copy()
            found[rows] = self.outlined([*found[rows]])
            self.layer, self._shapes = replace(self.layer, found=found), {}

    def extents(self, dimension: str, on_ground: bool) -> Extents:
        outlined = np.array([bool(found.outline) for found in self.layer.found], bool)
        low, value, high = extents(self.shapes(on_ground), outlined, dimension)
        error = scale_error(self.scene.first) * on_ground * (2 if dimension == "area" else 1)
        return Extents(low * (1 - error), value, high * (1 + error))

    def colours(self, wanted: Rows) -> dict[int, dict[str, float]]:
        """By row, the chance of each colour. Rows that nobody can tell are left out."""
        named = {label: name for name, labels in self.labels.by_colour().items() for label in labels}
        rows = np.flatnonzero(wanted).tolist()
        told = {row: {named[label]: 1.0} for row in rows if (label := self.layer.labels[row]) in named}
        if self.colours_of and (rest := [row for row in rows if row not in told]):
            told |= dict(zip(rest, self.colours_of([*self.layer.found[rest]]), strict=True))
        return told

    def _exactly(self, rows: Rows) -> Match:
        return Match(rows, rows, rows)

    def _all(self, parts: tuple[Filter, ...], wanted: Rows) -> Match:
        match = self._exactly(np.ones(len(self.layer), bool))
        for part in sorted(parts, key=lambda part: any(isinstance(one, Colour) for one in walk(part))):
            try:
                match &= self.test(part, wanted & match.possibly)
            except _CannotApply:
                self.not_applied.append(condition_in_words(part))
                match = match._replace(surely=np.zeros_like(wanted))
        return match

    def _of_class(self, name: str) -> Match:
        labels, left_out = self.labels.meaning(name)
        if not labels:
            raise _CannotApply
        rows = np.isin(self.layer.labels, [*labels])
        self.not_applied += [plural(name) if left_out == name else left_out] * bool(left_out)
        return Match(rows & (not left_out), rows, rows)

    def _the(self, thing: Filter) -> Match:
        match = self.select(thing)
        if (count := self.layer.count(match.likely)) != 1:
            asked = things_in_words(The(thing))
            self.doubts.append(f"The question speaks of {asked}, but {count or 'none'} were found.")
        return match

    def _of_colour(self, name: str, wanted: Rows) -> Match:
        told = self.colours(wanted)
        if self.colours_of is None and not (self.labels.by_colour() and len(told) == wanted.sum()):
            raise _CannotApply
        surely, likely, possibly = np.zeros_like(wanted), np.zeros_like(wanted), np.ones_like(wanted)
        for row, chances in told.items():
            chance = chances.get(name, 0)
            likely[row] = chance > 0 and chance == max(chances.values())
            surely[row], possibly[row] = (
                chance >= SURE_COLOUR,
                likely[row] or chance > _POSSIBLE_COLOUR or not chances,
            )
        return Match(surely, likely, possibly)

    def _within(self, place: str | Box) -> Rows:
        region = self.scene.first.region
        if isinstance(place, Box) or place == "centre":
            box = place if isinstance(place, Box) else region.part(CENTRE)
            return np.array([box.contains(*found.box.centre) for found in self.layer.found], bool)
        middle = (0, 0) if place in COMPASS else np.multiply(region.centre, (1, -1))
        # What lies on a middle line belongs to one side only, so that the sides add up.
        return _lies(place, self.centres(place in COMPASS) - middle + (1e-9, -1e-9))

    def _placed(self, condition: Near | Side | Between) -> Match:
        if isinstance(condition, Between):
            ends = self.select(condition.first) | self.select(condition.second)
            hull = shapely.convex_hull(shapely.multipolygons(self.shapes(False)[ends.likely]))
            gaps = shapely.distance(shapely.points(self.centres(False)), hull) + np.where(
                ends.likely, np.inf, 0
            )
            reach = shapely.length(hull) / 2
            return Match(gaps == 0, gaps <= reach / 10, gaps <= reach / 2)
        others = self.select(condition.other)
        if isinstance(condition, Near):
            return self._near(condition.reach, others)
        centres = self.centres(condition.side in COMPASS)
        nowhere = np.zeros(len(centres), bool)
        sides = ((_lies(condition.side, centres - other) for other in centres[rows]) for rows in others)
        return Match(*(reduce(np.logical_or, each, nowhere) for each in sides))

    def _near(self, reach: Amount | None, others: Match) -> Match:
        on_ground = bool(reach and reach.value and reach.unit != "px")
        shapes, slack = self.shapes(on_ground), 0.02 + scale_error(self.scene.first) * on_ground
        lengths = np.zeros(len(shapes)) if reach else self.extents("length", False).value
        farthest = reach.metric * (1 + slack) if reach else _NEAR[-1] * lengths.max(initial=0)
        candidates = np.flatnonzero(others.possibly)
        row, other = shapely.STRtree(shapes[candidates]).query(shapes, "dwithin", farthest)
        other = candidates[other]
        gaps = np.where(row == other, np.inf, shapely.distance(shapes[row], shapes[other]))
        unit, shares = (
            (reach.metric, (1 - slack, 1, 1 + slack))
            if reach
            else ((lengths[row] + lengths[other]) / 2, _NEAR)
        )
        close = (
            row[rows[other] & (gaps <= unit * share)] for rows, share in zip(others, shares, strict=True)
        )
        return Match(*(np.isin(np.arange(len(shapes)), rows) for rows in close))

    def _of_size(self, size: Size) -> Match:
        if isinstance(size.limit, Amount):
            low, value, high = self.extents(size.dimension, not size.limit.unit.startswith("px"))
            least = limit = most = size.limit.metric
        else:
            if not (others := self.select(size.limit).likely).any():
                raise _CannotApply
            self.outline(others)
            sizes = self.extents(size.dimension, self.scene.is_placed)
            least, limit, most = ((np.max if ">" in size.relation else np.min)(one[others]) for one in sizes)
            itself = -np.inf if ">" in size.relation else np.inf  # nothing is longer than itself
            low, value, high = (np.where(others, itself, one) for one in sizes)
        if size.relation == "==":
            likely = abs(value - limit) <= 0.05 * limit
            return Match(np.zeros_like(likely), likely, likely | ((low <= most) & (least <= high)))
        holds = HOLDS[size.relation]
        likely, at_the_ends = holds(value.round(6), round(limit, 6)), (holds(low, most), holds(high, least))
        return Match(
            likely & at_the_ends[0] & at_the_ends[1], likely, likely | at_the_ends[0] | at_the_ends[1]
        )

    def _extreme(self, extreme: Extreme) -> Match:
        among, (first, last) = self.select(extreme.among), extreme.ranks
        try:
            low, value, high = self._ranked_by(extreme, among.likely)
        except _CannotApply:
            self.not_applied.append(things_in_words(extreme))
            return among._replace(surely=np.zeros_like(among.surely))
        if not extreme.most:
            low, value, high = -high, -value, -low
        known = np.isfinite(value)
        ranked = [row for row in np.argsort(-value, kind="stable") if among.likely[row] and known[row]]
        likely = np.isin(np.arange(len(value)), ranked[first - 1 : last])
        # How many surely beat each row, and how many may.
        surely_beaten = _more_than(low[among.surely & known], high)
        maybe_beaten = _more_than(high[among.possibly & known], low) - 1
        could = among.possibly & known & (surely_beaten < last) & (maybe_beaten >= first - 1)
        surely = likely & among.surely & (surely_beaten >= first - 1) & (maybe_beaten < last)
        return Match(surely, likely, likely | could)

    def _ranked_by(self, extreme: Extreme, among: Rows) -> Extents:
        on_ground, region = self.scene.is_placed, self.scene.first.region
        if extreme.by in DIRECTIONS:
            value = self.centres(extreme.by in COMPASS) @ DIRECTIONS[extreme.by]
            return Extents(value - 1e-3, value, value + 1e-3)
        if extreme.by == "centre":
            middles = corners([found.box for found in self.layer.found]).reshape(-1, 2, 2).mean(1)
            value = np.linalg.norm(middles - region.centre, axis=1)
        elif extreme.by != "distance":
            self.outline(among)
            low, value, high = self.extents(extreme.by, on_ground)
            # Things of one kind tend to lie alike, so their order is surer than their sizes.
            return Extents((low + 3 * value) / 4 - 1e-6, value, (high + 3 * value) / 4 + 1e-6)
        elif extreme.other is None:
            raise _CannotApply
        else:
            others, shapes = self.select(extreme.other).likely, self.shapes(on_ground)
            value = np.where(
                others, np.nan, shapely.distance(shapes, shapely.geometrycollections(shapes[others]))
            )
        return Extents(value * (1 - _TIE) - 1e-6, value, value * (1 + _TIE) + 1e-6)


def part_towards(right: float, up: float) -> Box:
    """A half or a quarter, in shares of the picture's sides."""
    return Box(0.5 * (right > 0), 0.5 * (up < 0), 1 - 0.5 * (right < 0), 1 - 0.5 * (up > 0))


def _lies(direction: str, offsets: Floats) -> Rows:
    steps = np.array(DIRECTIONS[direction])
    return np.asarray(((offsets * steps > 0) | (steps == 0)).all(axis=1))


def _more_than(values: Floats, limits: Floats) -> Floats:
    return len(values) - np.searchsorted(np.sort(values), limits, side="right").astype(float)
