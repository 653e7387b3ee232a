"""Runs one query."""

from collections.abc import Sequence
from dataclasses import replace

from lookdown.answer.cover import questions as cover
from lookdown.answer.measuring import facts, logic, presence, quantities
from lookdown.answer.measuring.selection import Selection
from lookdown.answer.measuring.sources import Sources, all_before_waiting
from lookdown.answer.verdicts import CannotTell, Verdict
from lookdown.core.answers import Ask
from lookdown.core.filters import And, Not, Or
from lookdown.core.queries import (
    Arithmetic,
    Bearing,
    Breakdown,
    Choose,
    Compare,
    Count,
    Describe,
    Distance,
    Every,
    Exists,
    Fact,
    Judge,
    Locate,
    Measure,
    Query,
    Untellable,
    Which,
)
from lookdown.core.units import SIZES, Amount
from lookdown.language.numbers import in_unit
from lookdown.language.writing import things_in_words

_WOULD_NEED = {
    "height": "One picture does not show heights or depths. That needs an elevation model.",
    "motion": "One picture does not show how things move. That needs a video, or two timed pictures.",
    "change": "One picture shows one moment. That needs a picture from the other time as well.",
    "records": "That cannot be seen from above. It needs records, or a visit.",
    "inside": "What is under a roof cannot be seen from above.",
    "between": "A distance needs two things, as in 'How far is the bus from the nearest tent?'.",
    "wording": "This asks for a number or a place, but was not understood. Try plainer words.",
    "language": "Only English is read.",
}


def evaluate(query: Query, sources: Sources) -> Verdict:
    try:
        return _evaluate(query, sources)
    except CannotTell as unknown:
        return unknown.verdict


def _each(queries: Sequence[Query], sources: Sources) -> list[Verdict]:
    return all_before_waiting(lambda query: evaluate(query, sources), queries)


def _evaluate(query: Query, sources: Sources) -> Verdict:
    if about_the_ground := cover.plan(query, sources):
        return about_the_ground()
    sources = cover.with_patches(query, sources) or sources
    match query:
        case Count(things):
            return replace(Selection.of(sources, things).counted(), counted=True)
        case Exists(Or(parts)):
            return logic.junction(_each([Exists(part) for part in parts], sources), settled_by=True)
        case Exists(things):
            return presence.exists(sources, things)
        case Every():
            return presence.every(sources, query)
        case Locate():
            return quantities.places(sources, query)
        case Breakdown():
            return quantities.breakdown(sources, query)
        case Measure():
            return quantities.measure(sources, query)
        case Distance():
            return quantities.distance(sources, query)
        case Bearing():
            return quantities.direction(sources, query)
        case Fact():
            return facts.read_fact(query, sources.scene.first)
        case Amount():
            return Verdict(
                "", 1.0, "", value=query.metric if query.unit or query.value % 1 else int(query.value)
            )
        case Not(part):
            return logic.negation(evaluate(part, sources))
        case And(parts) | Or(parts):
            return logic.junction(_each(parts, sources), settled_by=isinstance(query, Or))
        case Compare():
            return _compare(query, sources)
        case Arithmetic():
            return _arithmetic(query, sources)
        case Which(names, options, pick):
            verdicts = _each(options, sources)
            return _saying_what_was_found(logic.best_of(names, verdicts, pick), options, verdicts)
        case Untellable(topic):
            raise CannotTell(_WOULD_NEED[topic])
        case Judge(text) | Describe(text) | Choose(text):
            return sources.opinions(Ask(text))[0]


def _compare(query: Compare, sources: Sources) -> Verdict:
    left, relation, right = query.left, query.relation, query.right
    if isinstance(left, Fact) and isinstance(right, Amount):
        if verdict := facts.compare_fact(left, relation, right, sources.scene.first):
            return verdict
        if right.unit.startswith("px") or (not right.unit and left.name in ("width", "height", "area")):
            left = Fact(left.name, right.unit)
    verdicts = _each([left, right], sources)
    return _saying_what_was_found(
        logic.comparison(verdicts[0], relation, verdicts[1]), [left, right], verdicts
    )


def _arithmetic(query: Arithmetic, sources: Sources) -> Verdict:
    parts = (query.left, query.right)
    left, right = _each(parts, sources)
    per = query.right.unit if isinstance(query.right, Fact) and query.operation == "ratio" else ""
    if per and right.value:
        right = replace(right, value=right.value / SIZES[per], range=None)
    verdict = logic.arithmetic(query.operation, left, right)
    if verdict.unit in ("m", "m2") and verdict.value is not None:
        verdict = replace(verdict, text=in_unit(verdict.value, verdict.unit, getattr(query.left, "unit", "")))
    verdict = replace(verdict, text=verdict.text + f" per {per}" * bool(per))
    return _saying_what_was_found(verdict, parts, [left, right])


def with_its_name(query: Query, verdict: Verdict) -> str:
    """Among several answers, a count says what it is of."""
    if isinstance(query, Count) and verdict.value is not None:
        return f"{verdict.text} {things_in_words(query.of, 'bare' if verdict.value == 1 else 'plural')}"
    return verdict.text


def _saying_what_was_found(verdict: Verdict, parts: Sequence[Query], each: Sequence[Verdict]) -> Verdict:
    found = [
        with_its_name(part, one)
        for part, one in zip(parts, each, strict=True)
        if isinstance(part, Count | Measure | Distance | Fact) and getattr(part, "unit", "") != "px2"
    ]
    return replace(verdict, remarks=(f"Found {' and '.join(found)}.", *verdict.remarks)) if found else verdict
