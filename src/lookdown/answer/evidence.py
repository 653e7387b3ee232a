"""Answers counting, finding, presence and comparison questions with a detector's boxes."""

import collections
import operator
from collections.abc import Sequence
from dataclasses import replace

from lookdown.answer.counting import ADVICE, Counter, Tally, unchecked
from lookdown.answer.intents import Intent, Wants
from lookdown.answer.subjects import Subject, Vocabulary
from lookdown.answer.tile_search import SURE_OF_A_TILE
from lookdown.answer.verdicts import Verdict
from lookdown.core.boxes import Box, Detection
from lookdown.language.nouns import plural

_HOLDS = {"<": operator.lt, "<=": operator.le, "==": operator.eq, ">=": operator.ge, ">": operator.gt}
DISPROVED = 0.2
"""A find is overruled only if the general model gives it less than this."""


def subjects_of(intent: Intent, vocabulary: Vocabulary, has_general: bool) -> list[Subject] | None:
    """What the detector is to count; None if the question is not for it."""
    subjects = [subject for phrase in intent.subjects if (subject := vocabulary.subject(phrase))]
    if not subjects or len(subjects) < len(intent.subjects):
        return None
    if intent.asks_if_any and subjects[0].unhandled and has_general:
        return None  # a general model reads the whole question, and is fair at presence
    if subjects[0].part is None and subjects[0].kinds != subjects[-1].kinds:
        # 'More cars than buses on the left' is all about the left.
        subjects[0] = replace(subjects[0], part=subjects[-1].part)
    return subjects


def answer_with_boxes(intent: Intent, subjects: Sequence[Subject], counter: Counter, region: Box) -> Verdict:
    if intent.asks_if_any:
        return _presence(subjects[0], counter)
    tallies = [counter.count(subject) for subject in subjects]
    first, verdict = len(tallies[0].boxes), _verdict("", tallies, counter)
    if intent.wants is Wants.COUNT:
        return replace(verdict, text=str(first), counted=True, lower_bound=tallies[0].lower_bound)
    if intent.wants is Wants.PLACES:
        return replace(verdict, text=_places(tallies[0].boxes, region), lower_bound=tallies[0].lower_bound)
    second = len(tallies[1].boxes) if intent.wants is Wants.COMPARISON else intent.number
    found = " and ".join(
        _some(len(t.boxes), subject.name) for t, subject in zip(tallies, subjects, strict=True)
    )
    if intent.relation == "which":
        text = "neither" if first == second else plural(subjects[first < second].name)
    else:
        text = "yes" if _HOLDS[intent.relation](first, second) else "no"
    confidence = 0.5 + 0.5 * min(result.confidence for result in tallies)  # with doubtful counts, a toss-up
    return replace(verdict, text=text, confidence=confidence, remarks=(f"Found {found}.",))


def _verdict(text: str, tallies: Sequence[Tally], counter: Counter) -> Verdict:
    boxes = tuple(dict.fromkeys(found for result in tallies for found in result.boxes))
    doubts = tuple(doubt for result in tallies for doubt in result.doubts)
    if any(result.missed and result.missed.score > 0.5 for result in tallies):
        doubts += (ADVICE,)
    return Verdict(
        text, min(result.confidence for result in tallies), counter.detector.name, doubts, boxes=boxes
    )


def _presence(subject: Subject, counter: Counter) -> Verdict:
    if subject.needs_all and len(subject.kinds) > 1:
        each = [_presence(replace(subject, kinds=(kind,)), counter) for kind in subject.kinds]
        if lacking := [verdict for verdict in each if verdict.text == "no"]:
            return max(lacking, key=lambda verdict: verdict.confidence or 0)
        weakest = min(each, key=lambda verdict: (not verdict.doubts, verdict.confidence))
        return replace(weakest, boxes=tuple(found for verdict in each for found in verdict.boxes))
    result = counter.find(subject)
    return _seen(subject, result, counter) if result.boxes else _not_seen(subject, counter)


def _seen(subject: Subject, result: Tally, counter: Counter) -> Verdict:
    verdict = Verdict("yes", result.boxes[0].score, counter.detector.name, result.caveats, boxes=result.boxes)
    real, checker = counter.chance_any_is_real(result.boxes, subject.name), counter.checker()
    if real is None or checker is None:
        return replace(
            verdict, doubts=unchecked(replace(result, doubts=result.caveats), counter.detector).doubts
        )
    doubt = f"The general model does not take the detector's boxes for {plural(subject.name)}."
    if real < DISPROVED:
        return replace(verdict, text="no", confidence=min(1 - real, 0.6), model=checker.name, doubts=(doubt,))
    doubts = (*result.caveats, doubt) if real < 0.5 else result.caveats
    return replace(verdict, confidence=(real + result.boxes[0].score) / 2, doubts=doubts)


def _not_seen(subject: Subject, counter: Counter) -> Verdict:
    result, checker = counter.count(subject), counter.checker()
    has_colour = any(kind.colour for kind in subject.kinds)  # the second opinion is about the class alone
    if checker and result.missed and result.missed.score >= SURE_OF_A_TILE and not has_colour:
        doubt = (
            "The detector found none. The box is the part of the image in which the general model sees one."
        )
        return Verdict("yes", result.missed.score, checker.name, (doubt,), boxes=(result.missed,))
    return _verdict("no", [result], counter)


def _some(count: int, name: str) -> str:
    return f"{count} {name if count == 1 else plural(name)}"


def _places(boxes: Sequence[Detection], region: Box) -> str:
    counts = collections.Counter(found.box.place_in(region) for found in boxes)
    return ", ".join(f"{count} at the {where}" for where, count in counts.most_common()) or "none found"
