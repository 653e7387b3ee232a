"""Sums up each question over its pictures, for a reader who wants one figure."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from lookdown.answer.asked_part import OUTSIDE
from lookdown.answer.measuring.selection import ADVICE
from lookdown.answer.totals import total
from lookdown.answer.verdicts import UNKNOWN
from lookdown.core.answers import Answer, Findings, Total
from lookdown.core.boxes import Box

_MOST_KINDS_OF_ANSWER = 4
_MEASURE = re.compile(r"(\d[\d,]*(?:\.\d+)?) ([^\d;]+)")


@dataclass(frozen=True)
class Figure:
    text: str
    unsure: bool
    note: str = ""
    range: tuple[float, float] | None = None
    unit: str | None = None
    count: int | None = None
    """If it is one."""
    answers: int = 1
    checked: int = 0
    """Of the `answers` that it rests on."""
    lower_bound: bool = False

    @property
    def range_in_words(self) -> str:
        if not self.range or self.range[0] == self.range[1] or self.lower_bound:
            return ""
        low, high = (f"{end:,.0f}" if end >= 1000 else f"{end:.3g}" for end in self.range)
        return f"{low} to {high} {self.unit or ''}".strip()


@dataclass(frozen=True)
class Entry:
    """One answer, and whether a person checked it."""

    answer: Answer
    checked: bool

    @property
    def figure(self) -> Figure:
        answer = self.answer
        count = int(answer.answer) if answer.counted and answer.answer.isdecimal() else None
        ends, unit = (count, count) if self.checked and count is not None else answer.range, answer.unit
        if ends and answer.value and unit in ("m", "m2") and (said := _MEASURE.fullmatch(answer.answer)):
            factor = float(said[1].replace(",", "")) / answer.value  # into the unit that was asked for
            ends, unit = (ends[0] * factor, ends[1] * factor), said[2]
        return Figure(
            UNKNOWN if answer.error else answer.answer if count is None else f"{count:,}",
            answer.unsure,
            answer.error or (answer.note or "").replace(f" {ADVICE}", ""),  # its reader has no options to set
            ends,
            unit,
            count,
            checked=self.checked,
            lower_bound=answer.lower_bound,
        )

    @property
    def is_outside(self) -> bool:
        return (self.answer.note or "").startswith(OUTSIDE)


Part = tuple[str | int | None, Box | None]
"""The zone and the region that an answer is about."""


def entries_of(results: Sequence[Findings], checked: Iterable[Findings]) -> list[Entry]:
    """What `detect` found becomes a count of each class."""
    seen = set(map(_subject, checked))
    labels = Counter(box.label for one in results if not isinstance(one, Answer) for box in one.boxes)
    classes = [label for label, _ in labels.most_common()] or ["objects"]
    entries = (
        Entry(answer, _subject(result) in seen)
        for result in results
        for answer in ([result] if isinstance(result, Answer) else [_count(result, name) for name in classes])
    )
    return list(dict.fromkeys(entries))


def _subject(result: Findings) -> tuple[object, ...]:
    return result.image, getattr(result, "question", None), result.zone, result.region


def _count(found: Findings, label: str) -> Answer:
    shared: dict[str, Any] = {field.name: getattr(found, field.name) for field in fields(Findings)}
    boxes = tuple(box for box in found.boxes if box.label == label)
    looked = not (found.error or (found.note or "").startswith(OUTSIDE))
    text = str(len(boxes)) if looked else UNKNOWN
    return replace(Answer(**shared, question=label, answer=text, counted=looked), boxes=boxes)


def figures_of(
    entries: Sequence[Entry], names: Mapping[str, str], totals: Mapping[str, Total]
) -> dict[str, dict[Part, Figure]]:
    """For each question, and each part that it was asked of."""
    groups: dict[str, dict[Part, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        groups[entry.answer.question][entry.answer.zone, entry.answer.region].append(entry)
    return {
        question: {
            part: _over_pictures(group, names, totals.get(question) if len(parts) == 1 else None)
            for part, group in parts.items()
        }
        for question, parts in groups.items()
    }


def _over_pictures(group: Sequence[Entry], names: Mapping[str, str], whole: Total | None) -> Figure:
    if not (group := [entry for entry in group if not entry.is_outside]):
        return Figure(UNKNOWN, True, "No picture shows this zone.", answers=0)
    each = [entry.figure for entry in group]
    if len(each) == 1:
        return each[0]
    if all(one.count is None for one in each):
        tally = Counter(one.text for one in each).most_common()
        if len(tally) == 1:
            return replace(_resting_on(each, each[0].text), note=f"In each of {len(each):,} pictures.")
        few = len(tally) <= _MOST_KINDS_OF_ANSWER and all(len(text) < 30 for text, _ in tally)
        listed = ", ".join(f"{text} in {number:,}" for text, number in tally) + " of the pictures"
        return _resting_on(each, listed if few else "differs by picture")
    whole = whole or total([entry.answer for entry in group], names=names)
    figure = _resting_on(each, UNKNOWN if whole.count is None else f"{whole.count:,}")
    return replace(
        figure,
        unsure=whole.unsure,
        note=f"The pictures' counts add up to {whole.sum:,}. {whole.note}",
        count=whole.count,
        range=whole.range,
    )


def added_up(zones: Sequence[Figure]) -> Figure | None:
    """Of zones that share no ground. None unless some are counts."""
    if not (counts := [one for one in zones if one.count is not None]):
        return None
    count, missing = sum(one.count or 0 for one in counts), len(zones) - len(counts)
    ranges = [one.range for one in zones if one.range]
    low, high = (sum(ends[side] for ends in ranges) for side in (0, 1))
    return replace(
        _resting_on(zones, f"{count:,}"),
        note=f"Without {missing:,} of the {len(zones):,} zones, whose count is unknown." if missing else "",
        range=(low, high) if len(ranges) == len(zones) and not missing else None,
    )


def _resting_on(parts: Sequence[Figure], text: str) -> Figure:
    return Figure(
        text,
        any(one.unsure for one in parts),
        answers=sum(one.answers for one in parts),
        checked=sum(one.checked for one in parts),
        lower_bound=any(one.lower_bound for one in parts),
    )
