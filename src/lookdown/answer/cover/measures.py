"""Shares, areas, places and indexes of the ground, as answers."""

from dataclasses import replace

import numpy as np
import shapely

from lookdown.answer.cover import amounts
from lookdown.answer.cover.amounts import EVERYWHERE, Areas
from lookdown.answer.cover.ground import Ground
from lookdown.answer.cover.patches import patch_layer
from lookdown.answer.measuring.facts import coordinates, placed
from lookdown.answer.measuring.logic import truth
from lookdown.answer.measuring.selection import Selection
from lookdown.answer.measuring.sources import Sources
from lookdown.answer.verdicts import CannotTell, Verdict
from lookdown.core.boxes import Box
from lookdown.core.filters import (
    Class,
    Filter,
    The,
    Trait,
    all_of,
    conjuncts,
    kinds_in,
)
from lookdown.core.masks import MISSING, Mask, reduced
from lookdown.core.units import for_area, percent
from lookdown.language.cover_words import ALL_GROUND, WET, kind_of_ground, said_to_be_wet
from lookdown.language.numbers import in_unit, rounded
from lookdown.language.writing import things_in_words

_CLOSE_ENOUGH = 0.15
_A_TRACE = 0.5
"""The percentage under which a segmenter's find may be a slip."""


def _ground(sources: Sources, *conditions: Filter) -> Ground:
    ground = sources.ground(*conditions, is_subject=True)
    for condition in conditions:
        ground.require(condition)
    return ground


def _measured(
    sources: Sources, things: Filter, among: Filter = EVERYWHERE
) -> tuple[Ground, amounts.Amount, Verdict]:
    parts = conjuncts(things.of if isinstance(things, The) else things)
    if len(parts) > 1 and not any(isinstance(one, Trait) and one.name == "dry" for one in parts):
        parts = tuple(
            EVERYWHERE if one == Class("land") else one for one in parts
        )  # 'flooded land' is no land
    hidden = [one for one in parts if isinstance(one, Class) and one.name not in ALL_GROUND]
    if (
        hidden
        and any(isinstance(one, Trait) and one.name in WET for one in parts)
        and kind_of_ground(hidden[0].name) != "water"
        and not said_to_be_wet(sources.ground(things).labels)
    ):
        raise CannotTell(
            f"Water hides the {hidden[0].name} under it. That needs a picture from before the flood."
        )
    ground = _ground(sources, condition := all_of(parts), among)
    (amount,), mask = amounts.measure(ground, [(things_in_words(condition, "bare"), condition)], among)
    assert amount
    confidence, spread = (
        amounts.confidence(ground, amount.points_off),
        amounts.cautions(ground, amount.points_off),
    )
    return (
        ground,
        amount,
        Verdict("", confidence, ground.model, remarks=amounts.remarks(ground), spread=spread, masks=(mask,)),
    )


def share(sources: Sources, things: Filter, among: Filter = EVERYWHERE) -> Verdict:
    _, amount, verdict = _measured(sources, things, among)
    low, high = amount.share_range
    said = [f"Likely {percent(low)} to {percent(high)}."] * (low < high)
    said += [f"As a share of: {things_in_words(among, 'bare')}."] * (among != EVERYWHERE)
    verdict = replace(verdict, remarks=(*said, *verdict.remarks))
    return replace(verdict, text=percent(amount.share), value=amount.share, unit="%", range=(low, high))


def area(sources: Sources, things: Filter, unit: str) -> Verdict:
    picture, in_pixels = sources.viewing.picture, unit.startswith("px")
    if not (unit or picture.georeference):
        return share(sources, things)
    if not in_pixels:
        placed(sources.scene.first, "its scale")
    ground, amount, verdict = _measured(sources, things)
    own, (low, high), value = "m2", amount.area_range(ground), amount.value
    if in_pixels:
        pixels = sum(int(valid.sum()) for _, valid in ground.pieces()) / amount.whole
        own, low, value, high = "px2", amount.low * pixels, value * pixels, amount.high * pixels
    text = in_unit(value, own, unit := for_area(unit))
    ends = " to ".join(in_unit(end, own, text.split()[-1]) for end in (low, high))
    said = [f"Likely {ends}."] * (low < high and not in_pixels)
    said.append(f"{things_in_words(things, 'bare').capitalize()}: {percent(amount.share)}.")
    is_wide = max(value - low, high - value) > _CLOSE_ENOUGH * value and not verdict.spread
    return replace(
        verdict,
        text=text,
        value=value,
        unit=None if in_pixels else own,
        range=(low, high),
        remarks=(*said, *verdict.remarks),
        spread=("Its range is wide.",) if is_wide else verdict.spread,
    )


def exists(sources: Sources, things: Filter) -> Verdict:
    ground, amount, verdict = _measured(sources, things)
    (low, high), least = amount.share_range, _A_TRACE if ground.traits else 0
    verdict = replace(verdict, remarks=(f"It covers {percent(amount.share)}.", *verdict.remarks))
    is_close = low <= least < high
    answer = truth(verdict, amount.share > least).doubted(
        *["So little may be a slip, or be missed."] * is_close
    )
    return replace(answer, confidence=0.6 if is_close else 0.95)


def road_is_flooded(sources: Sources, anywhere: bool) -> Verdict:
    """A road that is under water does not show, so it goes by how much there is of each."""
    ground, road, verdict = _measured(sources, Class("road"))
    _, water, wet = _measured(sources, Class("water"))
    if max(road.share, water.share) < 4 * _A_TRACE:
        raise CannotTell("Neither a road nor water was found.", ground.model)
    found = f"Road shows in {percent(road.share)} of the picture, and water in {percent(water.share)}."
    flooded = water.value > road.value if anywhere else road.share < 4 * _A_TRACE
    is_dry = water.share_range[1] < amounts.SURE_POINTS
    verdict = replace(
        verdict, confidence=0.9 if is_dry else 0.6, remarks=(found,), masks=verdict.masks + wet.masks
    )
    return truth(verdict, flooded).doubted(*["Water hides a road that is under it."] * (not is_dry))


def _overview(mask: Mask, region: Box) -> tuple[np.ndarray, np.ndarray]:
    """The pixels of the first class, and of all ground."""
    size = reduced(region, 1024)
    numbers, scale = mask.read(region, size), np.divide((region.width, region.height), size)
    first, whole = (
        (np.argwhere(holds)[:, ::-1] + 0.5) * scale + region[:2]
        for holds in (numbers == 1, numbers != MISSING)
    )
    return first, whole


def where(sources: Sources, things: Filter, on_earth: bool) -> Verdict:
    region, (_, amount, verdict) = sources.viewing.region, _measured(sources, things)
    spots = _overview(verdict.masks[0], region)[0]
    verdict = replace(verdict, spread=(), remarks=(f"It covers {percent(amount.share)}.", *verdict.remarks))
    if amount.low < amount.value / 2 or not amount.value:
        verdict = verdict.doubted("Little of it is certain.")
    if not len(spots):
        return replace(verdict, text="none found")
    if on_earth:
        middle = spots[np.linalg.norm(spots - spots.mean(0), axis=1).argmin()]
        return replace(
            verdict,
            text=coordinates(*map(float, placed(sources.scene.first, "its position").to_lonlat(*middle))),
        )
    right, below = (spots > region.centre).mean(0)
    halves = {"top": 1 - below, "bottom": below, "left": 1 - right, "right": right}
    sides = [side for side, share in halves.items() if share >= 0.7]
    in_the_middle = (abs(spots - region.centre) < (region.width / 4, region.height / 4)).all(1).mean() >= 0.6
    said = f"Of it, {1 - right:.0%} is in the left half and {1 - below:.0%} in the top half."
    text = " ".join(sides) or ("centre" if in_the_middle else "on no one side")
    return replace(verdict, text=text, remarks=(said, *verdict.remarks))


def distance(sources: Sources, things: Filter, other: Filter, unit: str) -> Verdict:
    selection, (ground, _, seen) = Selection.of(sources, things), _measured(sources, other)
    found, patches = selection.counted(), patch_layer(ground, kinds_in(other)[0])
    rows, on_ground = np.flatnonzero(selection.match.likely), unit != "px"
    if not (len(rows) and patches.counted.any()):
        raise CannotTell(f"No two were found of: {things_in_words(things)}, {things_in_words(other)}.")
    shapes = selection.filtering.shapes(on_ground)[rows]
    gaps = shapely.distance(shapes[:, None], sources.scene.shapes(patches, on_ground)[patches.counted]).min(1)
    nearest, own = selection.filtering.layer.found[rows[gaps.argmin()]], "m" if on_ground else "px"
    verdict = Verdict(
        in_unit(gaps.min(), own, unit),
        0.6,
        f"{found.model} + {ground.model}",
        found.doubts,
        boxes=(nearest,),
        masks=seen.masks,
    )
    doubt = "A small patch that was missed or mistaken would change this."
    return replace(verdict, value=float(gaps.min()), unit="m" if on_ground else None).doubted(doubt)


def mean_index(sources: Sources, name: str, things: Filter) -> Verdict:
    ground, picture = _ground(sources, things), sources.viewing.picture
    ground.require_index(name)
    sums, weights = np.zeros(3), np.zeros(3)
    for box, valid in ground.pieces():
        values, areas = picture.index(name, box, size := valid.shape[::-1]), Areas(picture.georeference, box)
        for level, holds in enumerate(ground.test(things, box, size)):
            if (counts := holds & valid & np.isfinite(values)).any():
                weights[level] += (area := areas.of(counts))
                sums[level] += area * values[counts].mean(dtype=np.float64)
    if not weights[1]:
        raise CannotTell(f"None was found of: {things_in_words(things)}.", ground.model)
    means, value = sums[weights > 0] / weights[weights > 0], float(sums[1] / weights[1])
    verdict = Verdict(rounded(round(value, 3)), 1.0, ground.model, remarks=tuple(ground.remarks), value=value)
    spread = ("It depends on which ground was taken.",) * bool(np.ptp(means) > 0.05)
    return replace(
        verdict,
        confidence=0.6 if spread else 1.0,
        range=(float(means.min()), float(means.max())),
        spread=spread,
    )
