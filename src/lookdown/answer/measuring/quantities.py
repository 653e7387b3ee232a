"""Places, colours, sizes and distances of the things that a filter picks."""

from collections import Counter
from dataclasses import replace

import numpy as np
import shapely
from numpy.typing import NDArray

from lookdown.answer.measuring.facts import bearing, coordinates, placed, scale_error
from lookdown.answer.measuring.filtering import SURE_COLOUR
from lookdown.answer.measuring.selection import Selection
from lookdown.answer.measuring.sources import Sources
from lookdown.answer.verdicts import CannotTell, Verdict
from lookdown.core.filters import Filter, The
from lookdown.core.queries import Bearing, Breakdown, Distance, Locate, Measure
from lookdown.language.nouns import canonical
from lookdown.language.numbers import in_unit, so_many
from lookdown.language.writing import things_in_words

_MOST_LISTED = 10
_CLOSE_ENOUGH = 0.15
"""A measure is sure if its range lies within this share of it."""
_ROUGH_SCALE = "The scale is worked out from the camera, and is only roughly known."
_ON_BOXES = "Measured on boxes, which are larger than things that are round or lie at an angle."
_ON_OUTLINES = "An outline can take in a shadow or a neighbour, or miss a hidden part."


def places(sources: Sources, query: Locate) -> Verdict:
    found, frame = Selection.of(sources, query.of).counted(), sources.scene.first
    if query.on_earth:
        georeference = placed(frame, "its position")
        spots = [coordinates(*map(float, georeference.to_lonlat(*one.box.centre))) for one in found.boxes]
    else:
        counts = Counter(one.box.place_in(frame.region) for one in found.boxes)
        spots = [f"{count} at the {where}" for where, count in counts.most_common()]
    text = _listed(spots, " and " if query.on_earth else ", ") or "none found"
    return replace(_in_words(found, text), lower_bound=found.lower_bound)


def breakdown(sources: Sources, query: Breakdown) -> Verdict:
    selection = Selection.of(sources, query.of)
    filtering, rows = selection.filtering, selection.filtering.layer.once_each(selection.match.likely)
    found = _some(selection, query.of)
    if query.by == "class":
        names = [canonical(label) for label in filtering.layer.labels[rows]]
    elif len(colours := filtering.colours(selection.match.likely)) < len(rows) or not all(colours.values()):
        raise CannotTell("Colours need a general model that gives probabilities: see --model.")
    else:
        names = [max(colours[row], key=colours[row].__getitem__) for row in rows]
        if unclear := sum(max(chances.values()) < SURE_COLOUR for chances in colours.values()):
            found = found.doubted(f"The colour of {unclear} could not be told for sure.")
    counts = Counter(names)
    if query.show == "number":
        return replace(
            _in_words(found, str(len(counts))), value=len(counts), remarks=(f"{', '.join(counts)}.",)
        )
    if query.show in ("most", "least"):
        best = (max if query.show == "most" else min)(counts.values())
        return _in_words(found, " and ".join(name for name, count in counts.items() if count == best))
    each = [so_many(n, name) if query.by == "class" else f"{n} {name}" for name, n in counts.most_common()]
    return _in_words(found, names[0] if len(names) == 1 and query.show == "all" else ", ".join(each))


def measure(sources: Sources, query: Measure) -> Verdict:
    on_ground, is_area = not query.unit.startswith("px"), query.dimension in ("area", "size")
    selection = Selection.of(sources, query.of)
    filtering, rows = selection.filtering, selection.filtering.layer.once_each(selection.match.likely)
    filtering.shapes(on_ground)  # without a scale, outlines would be made for nothing
    filtering.outline(selection.match.likely)
    sizes = np.array(filtering.extents("area" if is_area else query.dimension, on_ground))[:, rows]
    found = selection.counted() if query.summary == "total" else _some(selection, query.of)
    own = ("m" if on_ground else "px") + "2" * is_area
    asked = "" if query.dimension == "size" else query.unit
    if len(rows) > 1 and not query.summary:
        verdict = _in_words(found, _listed([in_unit(size, own, asked) for size in sorted(sizes[1])[::-1]]))
        return verdict.doubted(*_why_wide(selection, rows) * any(_is_wide(*one) for one in sizes.T))
    low, value, high = (sizes.mean(1) if query.summary == "mean" else sizes.sum(1)).tolist()
    text = in_unit(value, own, asked)
    if query.dimension == "size" and len(rows) == 1:
        sides = (filtering.extents(side, on_ground).value[rows[0]] for side in ("length", "width"))
        text = f"{' by '.join(in_unit(side, own[:-1], query.unit) for side in sides)} ({text})"
    verdict = replace(_in_words(found, text), value=value, unit=own if on_ground else None, range=(low, high))
    return replace(verdict, spread=_why_wide(selection, rows) * _is_wide(low, value, high))


def distance(sources: Sources, query: Distance) -> Verdict:
    on_ground = query.unit != "px"
    found, ends = _nearest_pair(sources, query.first, query.second, on_ground, "its scale")
    own, gap, between_centres = (
        "m" if on_ground else "px",
        shapely.distance(*ends),
        shapely.distance(*shapely.centroid(ends)),
    )
    value, error = (
        float(between_centres if query.of_centres else gap),
        0.02 + scale_error(sources.scene.first),
    )
    other = f"From edge to edge. Their centres are {in_unit(between_centres, own, query.unit)} apart."
    return replace(
        found,
        text=in_unit(value, own, query.unit),
        value=value,
        unit="m" if on_ground else None,
        range=(value * (1 - error), value * (1 + error)),
        remarks=(*found.remarks, *[other] * (not query.of_centres)),
    )


def direction(sources: Sources, query: Bearing) -> Verdict:
    found, ends = _nearest_pair(sources, query.of, query.origin, True, "which way north is")
    there, here = shapely.get_coordinates(shapely.centroid(ends))
    way = bearing(*(there - here))
    return replace(found, text=way.text, value=way.value)


def _nearest_pair(
    sources: Sources, first: Filter, second: Filter, on_ground: bool, needed: str
) -> tuple[Verdict, np.ndarray]:
    Selection.of(sources, second)
    selection = Selection.of(sources, first, second)
    shapes, others = selection.filtering.shapes(on_ground, needed), selection.filtering.select(second)
    starts, ends = np.flatnonzero(selection.match.likely), np.flatnonzero(others.likely)
    pairs, gaps = shapely.STRtree(shapes[ends]).query_nearest(
        shapes[starts], exclusive=True, return_distance=True
    )
    if not len(gaps):
        raise CannotTell(f"No two were found of: {things_in_words(first)}, {things_in_words(second)}.")
    start, end = pairs[:, gaps.argmin()]
    rows = [starts[start], ends[end]]
    found = _in_words(selection.counted(selection.match | others), "")
    remarks = ("Of the two that are nearest to each other.",) * (len({*starts, *ends}) > 2)
    return replace(found, boxes=tuple(selection.filtering.layer.found[rows]), remarks=remarks), shapes[rows]


def _some(selection: Selection, things: Filter) -> Verdict:
    found = selection.counted()
    if not found.value:
        name = things_in_words(things.of if isinstance(things, The) else things)
        raise CannotTell(" ".join([f"None were found of: {name}.", *found.doubts[-2:]]), found.model)
    return found


def _in_words(found: Verdict, text: str) -> Verdict:
    """Something other than their number, which any doubt about the things can change."""
    return replace(found, text=text, value=None, range=None, spread=(), lower_bound=False).doubted(
        *found.spread
    )


def _why_wide(selection: Selection, rows: NDArray[np.intp]) -> tuple[str, ...]:
    on_boxes = not all(found.outline for found in selection.filtering.layer.found[rows])
    rough = bool(scale_error(selection.filtering.scene.first))
    return (_ON_BOXES if on_boxes else _ON_OUTLINES, *[_ROUGH_SCALE] * rough)


def _is_wide(low: float, value: float, high: float) -> bool:
    return bool(max(value - low, high - value) > _CLOSE_ENOUGH * value)


def _listed(items: list[str], between: str = ", ") -> str:
    more = len(items) - _MOST_LISTED
    return between.join(items[:_MOST_LISTED]) + f" and {more} more" * (more > 0)
