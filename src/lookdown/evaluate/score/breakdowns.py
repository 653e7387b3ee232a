"""Each task's headline score within the bands that UAVBench reports."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence, Set
from typing import Any

import numpy as np

from lookdown.core import bands
from lookdown.core.questions import Question
from lookdown.evaluate.score.box_marking import true_boxes
from lookdown.evaluate.score.judge import true_number
from lookdown.evaluate.score.marking import Marks
from lookdown.evaluate.score.question_sample import QuestionSample, rows_by

_SHORT_SIDES = (480, 720, 960, 1080)
_RESOLUTIONS = ("up to 480p", "up to 720p", "up to 960p", "up to 1080p", "above 1080p")
_DOMAINS = ("in-domain", "out-of-domain")

Band = Callable[[Question], str]
"""Empty where the question does not tell."""


def _resolution(question: Question) -> str:
    return (
        _RESOLUTIONS[bisect_left(_SHORT_SIDES, min(question.width, question.height))]
        if question.width
        else ""
    )


def _altitude(question: Question) -> str:
    return bands.altitude_band(question.altitude) if question.altitude else ""


def _difficulty(question: Question) -> str:
    if question.task == "detection":
        return bands.difficulty_band(len(true_boxes(question)))
    counted = question.task == "count"
    return bands.difficulty_band(n) if counted and (n := true_number(question.answer)) is not None else ""


def _object_size(question: Question) -> str:
    """Of the region asked about, or of the middling true box."""
    if not question.width or not (question.boxes_text or question.region_text):
        return ""
    boxes = [region] if (region := question.region) else sorted(question.boxes, key=lambda box: box.area)
    return bands.size_band(boxes[len(boxes) // 2], question.width, question.height) if boxes else ""


def breakdowns(sheet: QuestionSample, marks: Mapping[str, Marks], trained_on: Set[str]) -> dict[str, Any]:
    """{dimension: {band: {task: {"score", "questions"}}}}. `trained_on` are the training data's sources."""

    def domain(question: Question) -> str:
        return _DOMAINS[question.source not in trained_on] if trained_on and question.source else ""

    dimensions: dict[str, tuple[Band, Sequence[str]]] = {
        "source": (lambda question: question.source, sorted({one.source for one in sheet.questions})),
        "domain": (domain, _DOMAINS),
        "resolution": (_resolution, _RESOLUTIONS),
        "altitude": (_altitude, bands.ALTITUDE_BANDS),
        "count_difficulty": (_difficulty, bands.DIFFICULTY_BANDS),
        "object_size": (_object_size, bands.SIZE_BANDS),
    }
    once_each = np.ones(sheet.image_count)
    tables: dict[str, Any] = {name: {band: {} for band in order} for name, (_, order) in dimensions.items()}
    for task, marked in marks.items():
        questions = [sheet.questions[row] for row in sheet.tasks[task].tolist()]
        for name, (band_of, _) in dimensions.items():
            for band, some in rows_by(map(band_of, questions)).items():
                if band:
                    score = marked.statistics(some)[marked.headline](once_each)
                    tables[name][band][task] = {"score": score, "questions": len(some)}
    return {name: {band: row for band, row in table.items() if row} for name, table in tables.items()}
