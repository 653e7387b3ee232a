"""The mistakes that a report shows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup

from lookdown.core.boxes import Box, corners, ious
from lookdown.core.questions import Question
from lookdown.datasets.evidence import Evidence
from lookdown.datasets.tasks import BOX_KINDS, TASKS, ReplyKind
from lookdown.evaluate.metrics.detection import MIN_IOU
from lookdown.evaluate.metrics.resampling import Floats
from lookdown.evaluate.predictions import Prediction
from lookdown.evaluate.score.box_marking import claimed_boxes, true_boxes
from lookdown.evaluate.score.question_sample import QuestionSample, rows_by, take_turns, type_of
from lookdown.reporting import thumbnails

_SHOWN = 24
_POOR_CAPTION = 0.5
"""ROUGE-L. A caption is seldom word for word, so only those below this are called mistakes."""


@dataclass(frozen=True)
class Mistake:
    question: Question
    prediction: Prediction
    truth: str
    reply: str
    picture: Markup


def mistakes(sheet: QuestionSample, predictions: Sequence[Prediction], credit: Floats) -> list[Mistake]:
    """The worst and most confident of each type in turn, on different images while there are any."""
    wrong = credit < 1
    for task, rows in sheet.tasks.items():
        if TASKS[task].reply is ReplyKind.CAPTION:
            wrong[rows] = credit[rows] < _POOR_CAPTION
    rows = np.flatnonzero(wrong)
    doubt = [2 if (one := predictions[row]).error else 1 - (one.confidence or 0) for row in rows.tolist()]
    rows = rows[np.lexsort((credit[rows], np.array(doubt)))]
    used: set[int] = set()
    groups = []
    for group in rows_by(type_of(sheet.questions[row]) for row in rows.tolist()).values():
        candidates = rows[group[: 20 * _SHOWN]]
        firsts = np.sort(np.unique(sheet.images[candidates], return_index=True)[1])
        fresh_first = sorted(candidates[firsts].tolist(), key=lambda row: sheet.images[row] in used)
        groups.append(list(dict.fromkeys([*fresh_first, *candidates.tolist()]))[:_SHOWN])
        used.update(sheet.images[groups[-1][:6]].tolist())
    evidence, shown = Evidence(sheet.data), take_turns(groups, _SHOWN)
    return [_mistake(sheet, sheet.questions[row], predictions[row], evidence) for row in shown]


def _mistake(
    sheet: QuestionSample, question: Question, prediction: Prediction, evidence: Evidence
) -> Mistake:
    truth, reply = question.answer, prediction.answer
    true, found = evidence(question), [one.box for one in prediction.boxes or ()]
    if TASKS[question.task].reply in BOX_KINDS:
        true, found = true_boxes(question), claimed_boxes(question, prediction)
        truth, reply = _count(true), _count(found) if found else reply
    hits, missed, false = _paired(true, found)
    outlines = {
        thumbnails.IGNORED: question.ignored,
        thumbnails.REGION: [question.region] if question.region else [],
        thumbnails.FOUND: hits,
        thumbnails.TRUTH: missed,
        thumbnails.PREDICTION: false,
    }
    picture = thumbnails.thumbnail(sheet.data.image_path(question), outlines)
    return Mistake(question, prediction, truth, reply, picture)


def _paired(true: Sequence[Box], found: Sequence[Box]) -> tuple[list[Box], list[Box], list[Box]]:
    """The right boxes, the missed and the false. Drawn on top of the truth, right ones would look wrong."""
    hits, missed, false = list[Box](), list(true), list[Box]()
    for box in found:
        overlaps = ious(corners([box]), corners(missed))[0]
        if overlaps.max(initial=0) >= MIN_IOU:
            hits.append(box)
            del missed[overlaps.argmax()]
        else:
            false.append(box)
    return hits, missed, false


def _count(boxes: Sequence[Box]) -> str:
    return "1 box" if len(boxes) == 1 else f"{len(boxes) or 'no'} boxes"
