"""Which objects are in, on or near a kind of ground."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import shapely
from numpy.typing import NDArray

from lookdown.answer.cover.amounts import cautions, measure
from lookdown.answer.cover.ground import WATER, Ground
from lookdown.answer.measuring.facts import placed, scale_error
from lookdown.answer.measuring.filtering import Match
from lookdown.answer.verdicts import Verdict
from lookdown.core.boxes import Box, Detection
from lookdown.core.filters import Class, Filter, Near, Or, The, Trait
from lookdown.core.layers import Layer
from lookdown.core.masks import pixel_centres, reduced
from lookdown.core.units import Amount
from lookdown.language.cover_words import WET
from lookdown.language.writing import things_in_words

_WINDOW = 160
_RING = 0.3
"""The ground around a thing is looked at to this share of its width. What is under it cannot be seen."""
_OF_THE_RING = (0.5, 0.25, 0.05)
"""How much of that must be of a kind for the thing to be surely, likely and possibly in it."""
_NEAR = (0.5, 1.5, 3)
"""In its own lengths."""


@dataclass
class Joining:
    """For the filters of one selection. `is_cover` tells the names that are for the segmenter."""

    ground_for: Callable[[Filter], Ground]
    is_cover: Callable[[str], bool]
    _used: dict[Filter, Ground] = field(default_factory=dict)

    def test(self, condition: Near | Trait, layer: Layer) -> Match | None:
        """None unless the condition is about the ground."""
        if isinstance(condition, Trait):
            if condition.name not in (*WET, "dry") or not self.is_cover(WATER.name):
                return None
            wet = self.test(Near(WATER, Amount(0)), layer)
            return ~wet if wet and condition.name == "dry" else wet
        other = condition.other.of if isinstance(condition.other, The) else condition.other
        parts = other.parts if isinstance(other, Or) else (other,)
        if not all(isinstance(one, Class) and self.is_cover(one.name) for one in parts):
            return None
        ground = self._used.setdefault(other, self.ground_for(other))
        return _near(ground, other, condition.reach, layer.found)

    def noted_on(self, verdict: Verdict) -> Verdict:
        for other, ground in self._used.items():
            name = things_in_words(other, "bare")
            (amount,), mask = measure(ground, [(name, other)])
            assert amount
            doubt = f"Where the {name} lies is only roughly known; marking examples with --like helps."
            verdict = replace(
                verdict,
                model=" + ".join(dict.fromkeys([verdict.model, ground.model])),
                masks=(*verdict.masks, mask),
            ).doubted(*[doubt] * bool(cautions(ground, amount.points_off)))
        return verdict


def _near(ground: Ground, other: Filter, reach: Amount | None, things: NDArray[np.object_]) -> Match:
    """With a `reach` of 0, they stand in it."""
    rows = np.zeros((len(things), 3), bool)
    reaches = [_reaches(ground, found, reach) for found in things]
    ground = ground.widened(max((max(each) for each in reaches), default=0))
    for row, (found, pixels) in enumerate(zip(things, reaches, strict=True)):
        shape = (
            shapely.make_valid(shapely.Polygon(found.outline)) if found.outline else shapely.box(*found.box)
        )
        box = ground.viewing.picture.clip(Box(*shape.buffer(max(pixels)).bounds))
        size = reduced(box, _WINDOW)
        match, valid, distances = (
            ground.test(other, box, size),
            ground.valid(box, size),
            _distances(shape, box, size),
        )
        if reach and not reach.value:
            ring = valid & (distances > 0) & (distances <= pixels[0])
            shares = [np.count_nonzero(holds & ring) / max(1, ring.sum()) for holds in match]
            rows[row] = np.greater_equal(shares, _OF_THE_RING)
        else:
            rows[row] = [
                (holds & valid & (distances <= far)).any() for holds, far in zip(match, pixels, strict=True)
            ]
    return Match(*rows.T)


def _reaches(ground: Ground, found: Detection, reach: Amount | None) -> list[float]:
    """In pixels: surely, likely and possibly."""
    sides = found.box.width, found.box.height
    if reach is None:
        return [share * max(sides) for share in _NEAR]
    if not reach.value:
        return [max(4, _RING * min(sides), max(sides) / 50)] * 3
    pixels, slack = reach.value, 0.05 + scale_error(ground.frame)
    if reach.unit != "px":
        across, down = placed(ground.frame, "its scale").resolution(*found.box.centre)
        pixels, slack = reach.metric / (across * down) ** 0.5, slack + abs(across - down) / max(across, down)
    return [pixels * (1 - slack), pixels, pixels * (1 + slack)]


def _distances(shape: shapely.Geometry, box: Box, size: tuple[int, int]) -> NDArray[np.float64]:
    from scipy import ndimage

    (xs, ys), pixel = pixel_centres(box, size), box.width / size[0]
    inside = shapely.contains_xy(shape, xs, ys[:, None])
    if not inside.any():  # it is a speck in this window
        return np.hypot(xs - shape.centroid.x, ys[:, None] - shape.centroid.y)
    return ndimage.distance_transform_edt(~inside) * pixel
