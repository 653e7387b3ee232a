"""Marks detection and grounding replies."""

from collections import Counter

import numpy as np

from lookdown.core.boxes import Box, corners, ious
from lookdown.core.errors import LookdownError
from lookdown.core.questions import Question
from lookdown.evaluate.dialects import DIALECTS, dialect_named, holds_boxes
from lookdown.evaluate.metrics.detection import MIN_IOU, Matches, Ranking, match
from lookdown.evaluate.metrics.labels import retrieval
from lookdown.evaluate.metrics.resampling import Floats, Indices, Statistic, mean_of, ratio
from lookdown.evaluate.predictions import FoundBox, Prediction
from lookdown.evaluate.score.marking import Marks, Replies
from lookdown.evaluate.score.question_sample import rows_by


def _read(text: str, dialect: str, question: Question, shown: tuple[int, int] | None = None) -> list[Box]:
    if not holds_boxes(text):
        return []
    where = f"question {question.question_id}"
    if not dialect:
        raise LookdownError(f"{where}: the reply has boxes, but no scale is declared; pass --dialect")
    if not question.width and dialect != "pixels":
        raise LookdownError(f"{where}: its boxes need the size of {question.image}, which cannot be read")
    return dialect_named(dialect).read(text, (question.width, question.height), shown)


def true_boxes(question: Question) -> list[Box]:
    return question.boxes or _read(question.answer, question.box_scale, question)


def _dialect(question: Question, prediction: Prediction) -> str:
    """The model's if it has declared one, else the notation that the dataset asks for."""
    return prediction.dialect or question.box_scale


def found_boxes(question: Question, prediction: Prediction) -> list[FoundBox]:
    if prediction.boxes:
        return prediction.boxes
    boxes = _read(prediction.answer, _dialect(question, prediction), question, prediction.shown)
    return [FoundBox(box) for box in boxes]


def _score(found: FoundBox) -> float:
    return 1.0 if found.score is None else found.score


def claimed_boxes(question: Question, prediction: Prediction) -> list[Box]:
    """Best first, without those that a detector lists only for the sake of average precision."""
    ranked = sorted(found_boxes(question, prediction), key=_score, reverse=True)
    return [found.box for found in ranked if not found.weak]


def _dialect_notes(replies: Replies) -> list[str]:
    written = [(q, p) for q, p in zip(replies.questions, replies.predictions, strict=True) if not p.boxes]
    foreign = Counter(_dialect(q, p) for q, p in written if holds_boxes(p.answer) and not found_boxes(q, p))
    return [
        f"Replies with boxes that are not written in the dialect '{dialect}': {count:,}. They count as no "
        f"boxes. Declare the model's with --dialect: {', '.join(DIALECTS)}."
        for dialect, count in foreign.items()
    ]


def _says_something(prediction: Prediction) -> bool:
    return bool(prediction.answer.strip()) or prediction.boxes is not None


def mark_grounding(replies: Replies) -> Marks:
    """The model's first or best box is its answer. Where there is no target, giving none is right."""
    overlaps = np.zeros(len(replies.questions))
    for row, (question, prediction) in enumerate(zip(replies.questions, replies.predictions, strict=True)):
        found, true = claimed_boxes(question, prediction)[:1], true_boxes(question)
        nothing_to_find = not (true or found or prediction.error) and _says_something(prediction)
        overlaps[row] = ious(corners(found), corners(true)).max(initial=float(nothing_to_find))
    right = (overlaps >= MIN_IOU - 1e-9).astype(np.float64)

    def statistics(rows: Indices) -> dict[str, Statistic]:
        images = replies.images[rows]
        return {"accuracy": ratio(images, right[rows]), "mean_iou": ratio(images, overlaps[rows])}

    return Marks(right, "accuracy", statistics, notes=_dialect_notes(replies))


def _matched(found: list[FoundBox], question: Question) -> Matches:
    true, marked = true_boxes(question), set(question.difficult)
    truths, difficult = [box for box in true if box not in marked], [box for box in true if box in marked]
    return match([one.box for one in found], list(map(_score, found)), truths, question.ignored, difficult)


def _average_precision(matches: list[Matches], images: Indices, ranked: bool) -> Statistic:
    ranking = Ranking(matches, ranked)

    def statistic(weights: Floats) -> float:
        return 100 * ranking.average_precision(weights[images])

    return statistic


def mark_detection(replies: Replies) -> Marks:
    matches, tallies, scores = [], [], Counter[float | None]()
    for question, prediction in zip(replies.questions, replies.predictions, strict=True):
        found = found_boxes(question, prediction)
        scores.update(one.score for one in found)
        result, strong = _matched(found, question), [one for one in found if not one.weak]
        claimed = (result if len(strong) == len(found) else _matched(strong, question)).hits
        matches.append(result)
        tallies.append((claimed.sum(), len(claimed), result.truths))
    hits, given, true = np.array(tallies, dtype=np.float64).T
    ranked = len(scores) > 1 or (scores.total() == 1 and None not in scores)
    answered = np.array([not prediction.error for prediction in replies.predictions])
    credit = np.where(given + true > 0, 2 * hits / np.maximum(given + true, 1), answered)
    classes = [
        q.category if q.category and q.type != "referring" else q.type or q.task for q in replies.questions
    ]

    def by_class(rows: Indices) -> dict[str, Statistic]:
        groups = {name: rows[some] for name, some in rows_by(classes[row] for row in rows).items()}
        return {
            name: _average_precision([matches[row] for row in some], replies.images[some], ranked)
            for name, some in sorted(groups.items())
            if true[some].any()
        }

    def statistics(rows: Indices) -> dict[str, Statistic]:
        ap50 = mean_of(list(by_class(rows).values()))
        return {"ap50": ap50} | retrieval(replies.images[rows], hits[rows], given[rows], true[rows])

    unranked = scores and not ranked
    note = "The boxes have no confidences, so F1 is detection's headline, and AP50 is precision times recall."
    notes = [note] * bool(unranked) + _dialect_notes(replies)
    every_class = by_class(np.arange(len(classes)))
    return Marks(credit, "f1" if unranked else "ap50", statistics, by_class=every_class, notes=notes)
