"""Adds up a folder's counts without counting twice what overlapping pictures share."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from lookdown.answer.cover.totals import is_of_cover, over_the_ground
from lookdown.answer.ground_objects import GroundObjects, ground_objects
from lookdown.core.answers import Answer, CoverTotal, Findings, Total
from lookdown.core.progress import Progress, quiet
from lookdown.language.writing import some_names
from lookdown.perceive.alignment.layout import Layout
from lookdown.perceive.alignment.survey import align

_Result = TypeVar("_Result", bound=Findings)


def total(
    results: Sequence[Findings], progress: Progress = quiet, names: Mapping[str, str] | None = None
) -> Total:
    """Of one counting question's answers, or one `detect` call's findings, over several images.

    `names` say what to call the images.
    """
    done = [result for result in results if not result.error]
    counts = [int(r.answer) if isinstance(r, Answer) and r.answer.isdecimal() else len(r.boxes) for r in done]
    unread = len(results) - len(done)
    if counts != [len(result.boxes) for result in done]:
        whole = _unmerged(sum(counts), "These counts come without boxes")
    elif len(results) == 1 or not any(counts):
        whole = Total(sum(counts), sum(counts), False, "", range=(sum(counts), sum(counts)))
    elif any(result.is_of_video for result in results):
        whole = _unmerged(sum(counts), "A video is counted by itself")
    else:
        called = [(names or {}).get(result.image, result.image) for result in results]
        whole = _merged(ground_objects(results, progress), called)
    return replace(
        whole,
        unsure=whole.unsure or bool(unread) or any(result.unsure for result in done),
        note=(whole.note + f" Left out: {unread} that could not be read." * bool(unread)).strip(),
        lower_bound=any(result.lower_bound for result in done),
        range=None if unread else _widened(whole, done, counts),
    )


def cover_total(
    results: Sequence[Findings], progress: Progress = quiet, names: Mapping[str, str] | None = None
) -> CoverTotal | None:
    """Of one `segment` call, or one question about a share or an area. None for other results."""
    if not (mapped := {number for number, result in enumerate(results) if is_of_cover(result)}):
        return None
    layout = align([result.image for result in results], progress)
    called = [(names or {}).get(result.image, result.image) for result in results]
    adrift, loose = _adrift(layout) & mapped, sorted(_unaligned(layout) & mapped)
    results = [replace(one, mask=None) if number in adrift else one for number, one in enumerate(results)]
    left_out = [name for name, result in zip(called, results, strict=True) if not is_of_cover(result)]
    if adrift == mapped:
        return CoverTotal((), True, "Nothing says where the images lie, so what they share cannot be merged.")
    notes = [f"Not aligned by the pixels: {some_names([called[one] for one in loose])}."] * bool(loose)
    notes += [f"Left out, for want of a place or a figure: {some_names(left_out)}."] * bool(left_out)
    unsure = bool(notes) or any(result.unsure for result in results)
    return CoverTotal(
        over_the_ground(results, layout), unsure, " ".join(["Shared ground counts once.", *notes])
    )


def with_totals(by_picture: Sequence[Sequence[_Result]], progress: Progress = quiet) -> list[list[_Result]]:
    """Each picture's results, of which the counts now have their `total`, and their boxes an `id`."""
    columns = []
    for column in zip(*by_picture, strict=True):
        results = list(column)
        if len(results) > 1 and any(map(is_a_count, results)):
            whole = total(results, progress)
            if whole.count is not None and whole.sum:
                results = ground_objects(results).with_ids(results)
            results = [replace(result, total=whole) for result in results]
        elif len(results) > 1 and (of_cover := cover_total(results, progress)):
            results = [replace(result, cover_total=of_cover) for result in results]
        columns.append(results)
    return [list(results) for results in zip(*columns, strict=True)]


def is_a_count(result: Findings) -> bool:
    return result.counted if isinstance(result, Answer) else type(result) is Findings and not result.error


def _unmerged(added: int, reason: str) -> Total:
    return Total(None, added, True, f"{reason}, so what the images share cannot be merged.")


def _merged(objects: GroundObjects, names: Sequence[str]) -> Total:
    layout, seen = objects.layout, objects.sightings
    adrift = sorted(_adrift(layout) & set(seen.pictures.tolist()))
    if adrift and len(adrift) >= len({one for pair in layout.ties for one in pair} - {*adrift}):
        lacks = f"{some_names([names[one] for one in adrift])} {'have' if adrift[1:] else 'has'}"
        return _unmerged(len(seen.pictures), f"{lacks} no georeference and no ground in common with the rest")
    loose = {*adrift, *_unaligned(layout)}
    not_aligned = some_names([names[one] for one in sorted(loose)])
    count, doubtful = int((~objects.doubtful).sum()), int(objects.doubtful.sum())
    lone = objects.seen_once_in(2) & ~objects.doubtful
    in_loose = np.isin(seen.pictures, [*loose])
    # Of loose photos that share ground, the first still shows objects that are surely there.
    first = [
        one
        for one in loose - {*adrift}
        if all(other > one and other in loose for other in layout.neighbours[one])
    ]
    is_firm = np.bincount(seen.identities, ~in_loose | np.isin(seen.pictures, first)) > 0
    low = int((is_firm & ~objects.seen_once_in(2)).sum())
    high = len(np.unique(seen.identities[~in_loose])) + int(in_loose.sum())
    doubts = {
        f"Not aligned by the pixels, so objects may count twice: {not_aligned}.": bool(loose),
        f"Not counted, since only one of four or more photos of the spot shows them: {doubtful:,}.": doubtful,
        f"Missing from another photo of the spot, so they may have moved: {lone.sum():,}.": lone.any(),
    }
    notes = ["Merged by the pictures' pixels." if layout.ties else "Merged by ground position."]
    notes += [doubt for doubt, holds in doubts.items() if holds]
    if wrong := [names[one] for one in layout.contradicted]:
        notes.append(f"The pixels overrule the heading or position of {some_names(wrong)}.")
    return Total(count, len(seen.pictures), any(doubts.values()), " ".join(notes), range=(low, high))


def _adrift(layout: Layout) -> set[int]:
    """Those of which nothing says where they lie. With no position at all, the largest site is the place."""
    unplaced = {one: place.site for one, place in enumerate(layout.places) if place.origin is None}
    if len(unplaced) < len(layout.places):
        return set(unplaced)
    ((main, size),) = Counter(unplaced.values()).most_common(1)
    return {one for one, site in unplaced.items() if site != main or size == 1}


def _unaligned(layout: Layout) -> set[int]:
    """Those that share ground with a block as large as their own, by rough positions alone."""
    blocks = [place.block for place in layout.places]
    sizes = Counter(blocks)
    return {
        one
        for one, others in enumerate(layout.neighbours)
        if layout.places[one].shot.error
        and any(
            blocks[other] != blocks[one]
            and (sizes[blocks[other]] >= sizes[blocks[one]] or layout.places[other].shot.is_map)
            for other in others
        )
    }


def _widened(whole: Total, done: Sequence[Findings], counts: Sequence[int]) -> tuple[int, int] | None:
    """By each picture's own range. There is none if a picture's count is in doubt and has none."""
    ranges = [
        getattr(result, "range", None) or (None if result.unsure else (count, count))
        for result, count in zip(done, counts, strict=True)
    ]
    if not ranges or None in ranges:
        return None
    lows, highs = np.array(ranges, int).T
    if whole.count is None or whole.range is None:
        return int(lows.max()), int(highs.sum())
    low = max(whole.range[0] - (whole.sum - lows.sum()), min(lows.max(), whole.count))
    return int(low), int(whole.range[1] + highs.sum() - whole.sum)
