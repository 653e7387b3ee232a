"""Turns a sheet of questions and their predictions into the content of scores.json."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lookdown.datasets.tasks import SHORT_KINDS, TASKS, ReplyKind
from lookdown.evaluate.metrics.calibration import calibration, sure_answers
from lookdown.evaluate.metrics.captions import CaptionTools
from lookdown.evaluate.metrics.resampling import (
    Floats,
    Statistic,
    accuracy_interval,
    interval,
    mean_of,
    ratio,
    resample,
)
from lookdown.evaluate.predictions import MISSING, Prediction
from lookdown.evaluate.score import box_marking, marking
from lookdown.evaluate.score.blind_baseline import Training
from lookdown.evaluate.score.breakdowns import breakdowns
from lookdown.evaluate.score.detector_limits import beyond_a_detector
from lookdown.evaluate.score.judge import RULE, RULE_IN_WORDS
from lookdown.evaluate.score.marking import Marks, Replies
from lookdown.evaluate.score.question_sample import QuestionSample, rows_by, type_of

Place = tuple[str, ...]
"""The keys that lead to a score in scores.json."""
Flags = NDArray[np.bool_]

_COUNTING = re.compile(r"^area$|(?<![a-z])count(?:ing)?(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True)
class Scored:
    scores: dict[str, Any]
    resamples: dict[str, Any]
    """Shaped like the scores, with each one's value in every draw of the images."""
    credit: Floats
    """Of each question; NaN for one that is beyond a detector alone."""


class _Marked:
    """One set of predictions, marked task by task.

    A task, type or overall score that would take in a question `beyond` the run is left out whole, so
    that every score that is given covers the same questions as any other run's.
    """

    def __init__(
        self,
        sheet: QuestionSample,
        predictions: Sequence[Prediction],
        beyond: Flags,
        tools: CaptionTools,
        fully: bool,
    ) -> None:
        self.tasks: dict[str, Marks] = {}
        self.credit = np.zeros(len(sheet.questions))
        self.is_short = np.zeros(len(sheet.questions), dtype=np.bool_)
        self.statistics: dict[Place, Statistic] = {}
        for task, rows in sheet.tasks.items():
            self.is_short[rows] = TASKS[task].reply in SHORT_KINDS
            if beyond[rows].all():
                continue
            picked = rows.tolist()
            replies = Replies(
                [sheet.questions[n] for n in picked], [predictions[n] for n in picked], sheet.images[rows]
            )
            marks = _mark(TASKS[task].reply, replies, sheet, tools, fully)
            self.credit[rows] = marks.credit
            if beyond[rows].any():
                continue
            self.tasks[task] = marks
            for name, statistic in marks.statistics(np.arange(len(rows))).items():
                self.statistics["by_task", task, name] = statistic
        short = np.flatnonzero(self.is_short)
        by_type = rows_by(type_of(sheet.questions[row]) for row in short.tolist())
        every_type = {name: short[rows] for name, rows in sorted(by_type.items())}
        self.types = {name: rows for name, rows in every_type.items() if not beyond[rows].any()}
        self.statistics = self._short_answers(sheet, len(self.types) == len(every_type)) | self.statistics

    def _short_answers(self, sheet: QuestionSample, overall: bool) -> dict[Place, Statistic]:
        each = {name: ratio(sheet.images[rows], self.credit[rows]) for name, rows in self.types.items()}
        statistics: dict[Place, Statistic] = {}
        variants: dict[Place, list[str]] = {(): list(each)}
        if any(map(_COUNTING.search, each)):
            variants["without_counts",] = [name for name in each if not _COUNTING.search(name)]
        for place, names in variants.items():
            if names and overall:
                rows = np.concatenate([self.types[name] for name in names])
                statistics[*place, "overall"] = ratio(sheet.images[rows], self.credit[rows])
                statistics[*place, "average"] = mean_of([each[name] for name in names])
        return statistics | {("by_type", name): statistic for name, statistic in each.items()}

    def values(self, once_each: Floats) -> dict[str, Any]:
        values: dict[Place, Any] = {place: measure(once_each) for place, measure in self.statistics.items()}
        for task, marks in self.tasks.items():
            others = marks.whole_only | dict.fromkeys(marks.missing)
            values |= {("by_task", task, name): value for name, value in others.items()}
            values |= {("ap50_by_class", name): ap(once_each) for name, ap in marks.by_class.items()}
        return {"overall": None, "average": None, "by_type": {}, "by_task": {}} | _nested(values)


def _mark(
    kind: ReplyKind, replies: Replies, sheet: QuestionSample, tools: CaptionTools, fully: bool
) -> Marks:
    match kind:
        case ReplyKind.LABEL:
            return marking.mark_labels(replies, sheet)
        case ReplyKind.NUMBER:
            return marking.mark_counts(replies, sheet)
        case ReplyKind.LABEL_SET:
            return marking.mark_label_sets(replies, sheet)
        case ReplyKind.CAPTION:
            return marking.mark_captions(replies, tools, fully)
        case ReplyKind.BOXES:
            return box_marking.mark_detection(replies)
        case ReplyKind.BOX:
            return box_marking.mark_grounding(replies)


def _nested(values: Mapping[Place, Any]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for (*parents, leaf), value in values.items():
        branch = tree
        for key in parents:
            branch = branch.setdefault(key, {})
        branch[leaf] = value
    return tree


def score_at(tree: Any, place: Place) -> Any:
    """None if there is none."""
    for key in place:
        tree = (tree or {}).get(key)
    return tree


def for_json(value: Any) -> Any:
    """The same, with plain numbers of six decimals and None for NaN."""
    if isinstance(value, dict):
        return {key: for_json(one) for key, one in value.items()}
    if isinstance(value, list | np.ndarray):
        return [for_json(one) for one in value]
    if isinstance(value, float):
        return round(float(value), 6) if math.isfinite(value) else None
    return value


def _answered_by(sheet: QuestionSample, predictions: Sequence[Prediction]) -> dict[str, dict[str, int]]:
    pairs = zip(predictions, sheet.questions, strict=True)
    counts = Counter((one.model, question.task) for one, question in pairs if one.model and not one.error)
    return _nested(dict(counts.most_common()))


def _time(predictions: Sequence[Prediction]) -> dict[str, float] | None:
    seconds = np.array([one.seconds for one in predictions if one.seconds is not None])
    if not len(seconds):
        return None
    return {"total": seconds.sum(), "per_question": seconds.mean(), "median": float(np.median(seconds))}


def _failures(predictions: Iterable[Prediction]) -> dict[str, Any]:
    reasons = Counter(one.error for one in predictions if one.error)
    missing = reasons.pop(str(MISSING.error), 0)
    return {"missing": missing, "failed": reasons.total(), "failure_reasons": dict(reasons.most_common(10))}


def _failure_notes(scores: dict[str, Any]) -> list[str]:
    notes, total = [], scores["questions"]
    if scores["beyond_detector"]:
        notes.append(
            f"{scores['beyond_detector']:,} of {total:,} questions are of kinds that no detector answers. "
            "Scores that would take them in are left out; add --model for those."
        )
    if scores["missing"]:
        notes.append(f"No prediction for {scores['missing']:,} of {total:,} questions; they count as wrong.")
    if scores["failed"]:
        reason = next(iter(scores["failure_reasons"]))
        notes.append(
            f"{scores['failed']:,} of {total:,} questions failed and count as wrong. Commonest: {reason}"
        )
    return notes


def _resampled(marked: _Marked, sheet: QuestionSample) -> tuple[dict[Place, Floats], dict[Place, Any]]:
    """Each score's draws and interval. One that rests on a single image has neither."""
    rows: dict[Place, Any] = {("by_task", task): some for task, some in sheet.tasks.items()}
    rows |= {("by_type", name): some for name, some in marked.types.items()} | {(): marked.is_short}
    counts = {place: len(np.unique(sheet.images[some])) for place, some in rows.items()}
    images = {place: counts.get(place[:2], counts[()]) for place in marked.statistics}
    draws = resample(
        {place: one for place, one in marked.statistics.items() if images[place] > 1}, sheet.image_count
    )
    return draws, {
        place: accuracy_interval(values, images[place])
        if place[0] != "by_task" or place[-1] in ("accuracy", "exact_match")
        else interval(values)
        for place, values in draws.items()
    }


def score(
    sheet: QuestionSample, predictions: Sequence[Prediction], training: Training | None = None
) -> Scored:
    """`predictions` has one for each question of the sheet."""
    tools, once_each = CaptionTools(), np.ones(sheet.image_count)
    beyond = beyond_a_detector(sheet.questions, predictions)
    marked = _Marked(sheet, predictions, beyond, tools, fully=True)
    asked_short = marked.is_short & ~beyond
    draws, intervals = _resampled(marked, sheet)
    guessed = training and _Marked(sheet, training.guesses(sheet.questions), beyond, tools, fully=False)
    confidence = np.array([one.confidence for one in predictions], dtype=np.float64)
    unsure = np.array([one.unsure for one in predictions], dtype=np.float64)
    scores: dict[str, Any] = marked.values(once_each) | {
        "headlines": {task: marks.headline for task, marks in marked.tasks.items()},
        "intervals": _nested(intervals),
        "blind": guessed.values(once_each) if guessed else None,
        "missing_metrics": {task: marks.missing for task, marks in marked.tasks.items() if marks.missing},
        "questions": len(sheet.questions),
        "images": sheet.image_count,
        "questions_by_task": {task: len(rows) for task, rows in sheet.tasks.items()},
        "questions_by_type": {name: len(rows) for name, rows in marked.types.items()},
        **_failures(compress(predictions, (~beyond).tolist())),
        "beyond_detector": int(beyond.sum()),
        "answered_by": _answered_by(sheet, predictions),
        "seconds": _time(predictions),
        "calibration": calibration(confidence[asked_short], marked.credit[asked_short]),
        "sure": sure_answers(unsure[asked_short], marked.credit[asked_short]),
        "breakdowns": breakdowns(sheet, marked.tasks, training.sources if training else set()),
        "matching": {"rule": RULE, "in_words": RULE_IN_WORDS},
        "notes": list(dict.fromkeys(note for marks in marked.tasks.values() for note in marks.notes)),
    }
    scores["notes"] = _failure_notes(scores) + scores["notes"]
    return Scored(for_json(scores), for_json(_nested(draws)), np.where(beyond, np.nan, marked.credit))
