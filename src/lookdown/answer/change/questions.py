"""What `ask`, `detect` and `segment` give when there is an earlier picture."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lookdown.answer.change.comparison import Comparison
from lookdown.answer.change.earlier import NAMES_OF_CHANGE
from lookdown.answer.change.objects import new_and_gone
from lookdown.answer.measuring.evaluator import evaluate
from lookdown.answer.measuring.logic import truth
from lookdown.answer.measuring.selection import can_find
from lookdown.answer.measuring.sources import Sources
from lookdown.answer.verdicts import CannotTell, Verdict
from lookdown.core.answers import ClassCover, Cover, Findings
from lookdown.core.boxes import Box
from lookdown.core.examples import Example
from lookdown.core.filters import Class, Filter, any_of, kinds_in
from lookdown.core.masks import Mask, reduced
from lookdown.core.queries import Count, Measure, walk
from lookdown.core.units import for_area, percent
from lookdown.language.changes import Change
from lookdown.language.cover_words import is_counted, kind_of_ground
from lookdown.language.nouns import canonical
from lookdown.language.numbers import in_unit
from lookdown.language.reading import read
from lookdown.language.writing import some_names, things_in_words

_A_TRACE = 0.5
"""The percentage under which a change may be a slip."""


@dataclass
class Changes:
    comparison: Comparison
    sources: Sources
    marks: Sequence[Example]

    def answer(self, change: Change, things: Filter | None = None) -> Verdict:
        try:
            return self._answer(change) if things is None else self._answer_for(change, things)
        except CannotTell as unknown:
            return unknown.verdict

    def findings(self, names: Sequence[str]) -> Findings:
        verdict = self.answer(
            Change("changed", "count", ""), any_of([Class(canonical(name)) for name in names])
        )
        answer = verdict.as_answer(self.comparison.after.name, "")
        return Findings(
            image=answer.image,
            confidence=answer.confidence,
            unsure=answer.unsure,
            model=answer.model,
            boxes=answer.boxes,
            lower_bound=answer.lower_bound,
            note=answer.note,
        )

    def cover(self, names: Sequence[str]) -> Cover:
        """`change` is any change. Every other name gives two classes, the new and the gone."""
        covers = []
        for name in names or NAMES_OF_CHANGE[:1]:
            try:
                covers.append(
                    self._cover(None if name.lower() in NAMES_OF_CHANGE else Class(canonical(name)))
                )
            except CannotTell as reason:
                unknown = Cover(image=self.comparison.after.name, confidence=0.0, unsure=True, model="none")
                covers.append(replace(unknown, note=str(reason), classes=(ClassCover(name),)))
        sentences = (part for one in covers for part in (one.note or "").removesuffix(".").split(". "))
        return replace(
            covers[0],
            unsure=any(one.unsure for one in covers),
            note=". ".join(dict.fromkeys(sentences)) + ".",
            classes=tuple(each for one in covers for each in one.classes),
            mask=Mask.joined(one.mask for one in covers),
        )

    def _cover(self, things: Filter | None) -> Cover:
        if things is None:
            return self.comparison.changed(self.sources, self.marks)
        return self.comparison.come_and_gone(self.sources, things_in_words(things, "bare"), things)

    def _answer(self, change: Change) -> Verdict:
        if not change.things:
            return self._of_all_ground(change)
        detector = self.sources.detector
        reading = read(
            f"How many {change.things} are there?", tuple(detector.labels or ()) if detector else ()
        )
        query = next((one for one in walk(reading.query) if isinstance(one, Count | Measure)), None)
        if query is None:
            raise CannotTell(f"Not understood: '{change.things}'.")
        return self._answer_for(change, query.of).doubted(
            *(f"Not understood: '{words}'." for words in reading.unread)
        )

    def _answer_for(self, change: Change, things: Filter) -> Verdict:
        is_ground = all(kind_of_ground(name) and not is_counted(name) for name in kinds_in(things))
        is_ground = change.form == "amount" or (
            is_ground and not (change.form == "count" and can_find(self.sources, things))
        )
        before, after = self.comparison.at_each_date(self.sources)
        if change.way == "earlier":
            verdict = evaluate(
                Measure("area", things, _unit(change), "total") if is_ground else Count(things), before
            )
        elif is_ground:
            verdict = self._of_ground(change, things)
        else:
            verdict = self._of_objects(change, *new_and_gone(before, after, things))
        words = things_in_words(things, "bare" if is_ground else "plural")
        opening, verb = ("How much", "is") if is_ground else ("How many", "are")
        asked = {
            "changed": f"{words} {verb} new or gone",
            "earlier": f"{words} {verb} in the earlier picture",
        }
        asked |= {way: f"{words} {verb} {way}" for way in ("new", "gone")}
        asked |= {
            "more": f"more {words} {verb} there",
            "less": f"{'less' if is_ground else 'fewer'} {words} {verb} there",
        }
        return self._finished(verdict, f"{opening} {asked[change.way]}?")

    def _finished(self, verdict: Verdict, reading: str) -> Verdict:
        verdict = replace(verdict, reading=reading, remarks=(*verdict.remarks, self.comparison.remark))
        return verdict.doubted(*self.comparison.doubts)

    def _of_objects(self, change: Change, new: Verdict, gone: Verdict) -> Verdict:
        said = f"{new.value} new and {gone.value} gone"
        if change.way in ("new", "gone"):
            verdict = replace(new if change.way == "new" else gone, remarks=(f"Found {said}.",))
        else:
            value, ends = _combined(
                change.way, *((float(one.value or 0), one.range or (0, 0)) for one in (new, gone))
            )
            verdict = replace(
                new.doubted(*gone.doubts),
                text=f"{value:.0f}: {said}",
                value=int(value),
                range=(int(ends[0]), int(ends[1])),
                boxes=new.boxes + gone.boxes,
                spread=new.spread + gone.spread,
                counted=False,
            )
        if change.form == "where":
            places = Counter(one.box.place_in(self.sources.viewing.region) for one in verdict.boxes)
            text = ", ".join(f"{count} at the {place}" for place, count in places.most_common())
            return replace(verdict, text=text or "none found", value=None, range=None, counted=False)
        return _whether(verdict, 0) if change.form == "whether" else verdict

    def _of_ground(self, change: Change, things: Filter) -> Verdict:
        cover = self._cover(things)
        new, gone = cover.classes
        as_area = new.area is not None
        amounts = [
            ((one.area or 0, one.area_range or (0, 0)) if as_area else (one.share or 0, one.range or (0, 0)))
            for one in (new, gone)
        ]
        value, ends = (
            amounts[change.way == "gone"]
            if change.way in ("new", "gone")
            else _combined(change.way, *amounts)
        )
        said = f"New: {_amount(new)}. Gone: {_amount(gone)}."
        verdict = self._measured(change, cover, value, ends, as_area, said)
        trace = _A_TRACE * ((self.comparison.dates.after.covered_area() or 0) / 100 if as_area else 1)
        return _whether(verdict, trace) if change.form == "whether" else verdict

    def _of_all_ground(self, change: Change) -> Verdict:
        if change.way == "earlier":
            raise CannotTell("Ask this of the earlier picture itself.")
        cover = self._cover(None)
        (found,), region = cover.classes, self.sources.viewing.region
        assert cover.mask and found.share is not None and found.range
        is_changed = cover.mask.read(region, reduced(region, 1024)) == 1
        passages = self.comparison.changed_ground(self.sources).difference.passages(is_changed, region)
        kinds = [
            f"within {then}" if then == now else f"{then} to {now}"
            for (then, now), count in passages.most_common(3)
            if count >= passages.total() / 10 and found.share >= _A_TRACE
        ]
        said = f"Changed: {_amount(found)}" + f", mostly {some_names(kinds)}" * bool(kinds) + "."
        as_area = bool(change.unit)
        if as_area and found.area is None:
            raise CannotTell(f"An area needs the picture's scale. {said}")
        value, ends = (found.area or 0, found.area_range or (0, 0)) if as_area else (found.share, found.range)
        verdict = self._measured(change, cover, value, ends, as_area, said)
        if change.form == "whether":
            verdict = _whether(verdict, _A_TRACE)
        elif change.form != "amount":
            places = _places(is_changed) if kinds else ""
            verdict = replace(
                verdict, text=f"{verdict.text} changed" + f": {', '.join(kinds)}{places}" * bool(kinds)
            )
        return self._finished(
            verdict, "How much has changed?" if change.form == "amount" else "What has changed?"
        )

    def _measured(
        self, change: Change, cover: Cover, value: float, ends: tuple[float, float], as_area: bool, said: str
    ) -> Verdict:
        text = in_unit(value, "m2", _unit(change)) if as_area else "-" * (value < 0) + percent(abs(value))
        doubt = "Changes are only roughly told from light and season; marking examples with --like helps."
        return Verdict(
            text,
            cover.confidence,
            cover.model,
            remarks=(said,),
            value=value,
            unit="m2" if as_area else "%",
            range=ends,
            spread=(doubt,) * any(one.unsure for one in cover.classes),
            masks=(cover.mask,) if cover.mask else (),
        )


_Amount = tuple[float, tuple[float, float]]


def _combined(way: str, new: _Amount, gone: _Amount) -> _Amount:
    if way == "changed":
        return new[0] + gone[0], (new[1][0] + gone[1][0], new[1][1] + gone[1][1])
    (more, (low, high)), (less, (least, most)) = (new, gone) if way == "more" else (gone, new)
    return more - less, (low - most, high - least)


def _whether(verdict: Verdict, trace: float) -> Verdict:
    low, high = verdict.range or (0, 0)
    answer = truth(verdict, (verdict.value or 0) > trace)
    return answer.doubted(*["It is too close to tell."] * (low <= trace < high))


def _unit(change: Change) -> str:
    measures = (
        one
        for one in walk(read(f"What is the area of the water in {change.unit}?").query)
        if isinstance(one, Measure)
    )
    return for_area(next((one.unit for one in measures), "")) if change.unit else ""


def _amount(found: ClassCover) -> str:
    return found.answer if found.area is None else f"{in_unit(found.area, 'm2')} ({found.answer})"


def _places(is_changed: np.ndarray) -> str:
    height, width = is_changed.shape
    rows, columns = is_changed.nonzero()
    ninths = Counter(
        Box(x, y, x, y).place_in(Box(0, 0, width, height))
        for x, y in zip(columns[::16], rows[::16], strict=True)
    )
    return "".join(f"; most at the {place}" for place, _ in ninths.most_common(1))
