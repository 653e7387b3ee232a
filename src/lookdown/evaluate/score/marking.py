"""Marks one task's replies, by the kind of reply that the task takes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from lookdown.core.questions import Question
from lookdown.evaluate.metrics import captions
from lookdown.evaluate.metrics.labels import label_statistics
from lookdown.evaluate.metrics.resampling import Floats, Indices, Statistic, ratio
from lookdown.evaluate.predictions import Prediction
from lookdown.evaluate.score.judge import listed_names, measured, true_number
from lookdown.evaluate.score.question_sample import QuestionSample, rows_by
from lookdown.language.replies import spelling

_DECIMALS = {"altitude_integer": 0, "altitude_decimal": 1, "cover_share": -1}
_AREA_ERROR = 0.15


@dataclass(frozen=True)
class Replies:
    """One task's questions, each with its prediction and the number of its image."""

    questions: list[Question]
    predictions: list[Prediction]
    images: Indices


@dataclass(frozen=True)
class Marks:
    credit: Floats
    """Of each reply, from 0 for wrong to 1 for right."""
    headline: str
    statistics: Callable[[Indices], dict[str, Statistic]]
    """The task's metrics over some of its questions."""
    whole_only: dict[str, float] = field(default_factory=dict)
    """Metrics that exist only for all the questions together, and so have no interval."""
    missing: dict[str, str] = field(default_factory=dict)
    """Metrics that could not run, with the reason."""
    by_class: dict[str, Statistic] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def mark_labels(replies: Replies, sheet: QuestionSample) -> Marks:
    @lru_cache(maxsize=65536)
    def accepts(task: str, type_: str, question: str, reply: str, truth: str) -> bool:
        if type_ == "cover_area" and (true := true_number(truth)) is not None:
            return (given := measured(reply)) is not None and abs(given - true) <= _AREA_ERROR * true
        return sheet.judges[task, type_].accepts(reply, truth, question, _DECIMALS.get(type_))

    pairs = list(zip(replies.questions, replies.predictions, strict=True))
    exact = np.array([bool(p.answer) and spelling(p.answer) == spelling(q.answer) != "" for q, p in pairs])
    right = exact.astype(np.float64)
    for row in np.flatnonzero(~exact).tolist():
        asked, given = pairs[row]
        truths = asked.references if asked.references_text else (asked.answer,)
        right[row] = any(accepts(asked.task, asked.type, asked.question, given.answer, t) for t in truths)
    by_type = rows_by(question.type for question in replies.questions)
    altitudes = {name: rows for name, rows in by_type.items() if name.startswith("altitude_")}

    def statistics(rows: Indices) -> dict[str, Statistic]:
        parts = {"accuracy": rows} | {name: np.intersect1d(rows, some) for name, some in altitudes.items()}
        accuracies = {name: ratio(replies.images[some], right[some]) for name, some in parts.items()}
        return accuracies | {"exact_match": ratio(replies.images[rows], exact[rows])}

    return Marks(right, "accuracy", statistics)


def mark_counts(replies: Replies, sheet: QuestionSample) -> Marks:
    labels = mark_labels(replies, sheet)
    true = np.array([true_number(question.answer) for question in replies.questions], dtype=np.float64)
    if np.isnan(true).any():
        return Marks(
            labels.credit, "accuracy", labels.statistics, missing={"mae": "not all true answers are numbers"}
        )
    given = np.array([measured(prediction.answer) for prediction in replies.predictions], dtype=np.float64)
    errors = np.abs(np.nan_to_num(given) - true)

    def statistics(rows: Indices) -> dict[str, Statistic]:
        images, present = replies.images[rows], true[rows] > 0
        return {
            "accuracy": ratio(images, labels.credit[rows]),
            "mae": ratio(images, errors[rows], scale=1),
            "present_accuracy": ratio(images, labels.credit[rows] * present, present),
            "present_mae": ratio(images, errors[rows] * present, present, scale=1),
        }

    unread = int(np.isnan(given).sum())
    note = f"Counts that state no one number: {unread:,}. They are wrong, and enter the mean error as 0."
    return Marks(labels.credit, "accuracy", statistics, notes=[note] if unread else [])


def mark_label_sets(replies: Replies, sheet: QuestionSample) -> Marks:
    true, given = [], []
    for question, prediction in zip(replies.questions, replies.predictions, strict=True):
        names = listed_names(question.answer)
        true.append({spelling(name) for name in names})
        given.append(sheet.judges[question.task, question.type].classes_in(prediction.answer, names))
    credit = np.array([2 * len(a & b) / max(len(a) + len(b), 1) for a, b in zip(given, true, strict=True)])

    def statistics(rows: Indices) -> dict[str, Statistic]:
        return label_statistics(replies.images[rows], [given[n] for n in rows], [true[n] for n in rows])

    return Marks(credit, "f1", statistics)


def mark_captions(replies: Replies, tools: captions.CaptionTools, slow_metrics: bool) -> Marks:
    truths, given, inexact = tools.corpora(
        [question.references for question in replies.questions], [one.answer for one in replies.predictions]
    )
    corpora, mark = (truths, given), "_approximate" if inexact else ""
    counts, each = captions.bleu_counts(*corpora), {"rouge_l": captions.rouge_l(*corpora)}
    whole_only, missing = {}, {}
    try:
        each["cider"] = captions.cider(*corpora)
    except captions.CannotRunError as reason:
        missing["cider"] = str(reason)
    for name, metric in {"meteor": tools.meteor, "spice": tools.spice}.items() if slow_metrics else ():
        try:
            whole_only[name] = metric(*corpora)
        except captions.CannotRunError as reason:
            missing[name] = str(reason)

    def statistics(rows: Indices) -> dict[str, Statistic]:
        images = replies.images[rows]
        bleus = {f"bleu_{order}": captions.bleu(images, counts[rows], order) for order in range(1, 5)}
        named = bleus | {name: ratio(images, values[rows]) for name, values in each.items()}
        return {name + mark: statistic for name, statistic in named.items()}

    note = (
        f"Captions that only Java can split as the papers do: {inexact:,}. Without it, their scores are"
        " approximate, and are named so."
    )
    headline = ("cider" if "cider" in each else "rouge_l") + mark
    return Marks(each["rouge_l"], headline, statistics, whole_only, missing, notes=[note] if inexact else [])
