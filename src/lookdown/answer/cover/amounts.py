"""How much ground a filter holds for, with the range that the truth lies in nine times in ten."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lookdown.answer.cover.ground import Ground
from lookdown.answer.measuring.facts import scale_error
from lookdown.answer.verdicts import CannotTell
from lookdown.core.boxes import Box
from lookdown.core.filters import Class, Filter, Level
from lookdown.core.masks import MISSING, Mask, packed
from lookdown.core.queries import walk
from lookdown.imagery.georeference import Georeference

EVERYWHERE = Class("ground")
SURE_POINTS = 5
_FLAT_METRES = 20_000
"""Over less than this, the pixels of any map projection are of one size."""


@dataclass(frozen=True)
class Amount:
    """In square metres, or else in pixels."""

    low: float
    value: float
    high: float
    whole: float

    @property
    def share(self) -> float:
        return 100 * self.value / self.whole

    @property
    def share_range(self) -> tuple[float, float]:
        return 100 * self.low / self.whole, 100 * self.high / self.whole

    @property
    def points_off(self) -> float:
        return 100 * max(self.value - self.low, self.high - self.value) / self.whole

    def area_range(self, ground: Ground) -> tuple[float, float]:
        error = 2 * scale_error(ground.frame)
        return self.low * (1 - error), self.high * (1 + error)


def measure(
    ground: Ground, classes: Sequence[tuple[str, Filter | None]], among: Filter = EVERYWHERE
) -> tuple[list[Amount | None], Mask]:
    """For each name and filter. One without a filter gets no amount, but keeps its number in the mask."""
    place = ground.viewing.picture.georeference
    sums, whole, pieces = np.zeros((len(classes), 3)), 0.0, []
    indexes = {one.index for one in walk(tuple(one for _, one in classes)) if isinstance(one, Level)}
    for box, valid in ground.pieces():
        size = valid.shape[1], valid.shape[0]
        for name in indexes:
            valid = valid & np.isfinite(ground.viewing.picture.index(name, box, size))
        inside, numbers = valid & ground.test(among, box, size).likely, np.where(valid, np.uint8(0), MISSING)
        areas = Areas(place, box)
        whole += areas.of(inside)
        for row, (_, condition) in reversed(list(enumerate(classes))):
            if condition is not None:
                match = ground.test(condition, box, size)
                sums[row] += [areas.of(holds & inside) for holds in match]
                np.copyto(numbers, row + 1, where=match.likely & inside)
        pieces.append((box, packed(numbers)))
    if not whole:
        ground.viewing.picture.require_data(ground.viewing.region)
        raise CannotTell("None was found of the ground that this is a share of.", ground.model)
    amounts = [
        None if condition is None else with_slack(Amount(low, value, high, whole), ground.slack(condition))
        for (_, condition), (low, value, high) in zip(classes, sums.tolist(), strict=True)
    ]
    return amounts, Mask(tuple(name for name, _ in classes), ground.viewing.picture.size, tuple(pieces))


def with_slack(seen: Amount, slack: float) -> Amount:
    """Widened for the mistakes that a segmenter makes with confidence. They are largest around a half."""

    def moved(area: float, way: int) -> float:
        return seen.whole * math.sin(min(max(_angle(area / seen.whole) + way * slack, 0), math.pi / 2)) ** 2

    low, high = (moved(seen.low, -1), moved(seen.high, 1)) if slack else (seen.low, seen.high)
    return Amount(min(low, seen.value), seen.value, max(high, seen.value), seen.whole)


def slack_needed(seen: Amount, truth: float) -> float:
    """For the range to hold the truth."""
    low, true, high = (_angle(area / seen.whole) for area in (seen.low, truth, seen.high))
    return max(low - true, true - high, 0)


def _angle(share: float) -> float:
    return math.asin(math.sqrt(min(1, share)))


class Areas:
    """Geodesic, of the marked pixels of one piece of a picture."""

    def __init__(self, place: Georeference | None, box: Box) -> None:
        self._place, self._box, self._of_a_pixel = place, box, 1.0
        if place:
            metres = max(place.resolution(*box.centre)) * max(box.width, box.height)
            is_even = metres < _FLAT_METRES and not place.scale_error  # a camera may lean
            self._of_a_pixel = place.area(box) / box.area if is_even else 0

    def of(self, marked: NDArray[np.bool_]) -> float:
        if self._place and not self._of_a_pixel:
            return self._place.area(self._box, marked)
        return float(np.count_nonzero(marked) * self._of_a_pixel)


def cautions(ground: Ground, points_off: float) -> tuple[str, ...]:
    """Why a share is unsure."""
    if not ground.traits:
        return ()
    wide = f"It may be off by more than {SURE_POINTS} points; marking examples with --like narrows that."
    grey = "This segmenter knows only colour pictures." * (ground.traits.needs_colour and ground.is_grey)
    return tuple(filter(None, [wide * (points_off > SURE_POINTS), grey, ground.traits.caveat]))


def confidence(ground: Ground, points_off: float) -> float:
    """The chance that a share is within five points, if its errors are normal."""
    chance = math.erf(1.163 * SURE_POINTS / points_off) if points_off else 1.0
    return min(chance, 0.65) if cautions(ground, points_off) else chance


def remarks(ground: Ground) -> tuple[str, ...]:
    slanted = "With no scale, shares are of the picture: in an oblique one, what is near counts for more."
    return (*ground.remarks, *[slanted] * (ground.viewing.picture.georeference is None))
