"""What training data says about a question without its image."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lookdown.core.boxes import Box
from lookdown.core.questions import Question
from lookdown.datasets.blind import BlindGuess
from lookdown.datasets.load import has_split, load_questions
from lookdown.datasets.tasks import BOX_KINDS, TASKS
from lookdown.evaluate.predictions import FoundBox, Prediction

_BOX_SAMPLE = 5000


def training_beside(data: Path, split: str | None) -> Path | None:
    """A dataset's own training split, or the train.jsonl next to a test.jsonl or val.jsonl."""
    if split != "train" and has_split(data, "train"):
        return data
    sibling = data.with_name("train.jsonl")
    return (
        sibling
        if data.name in ("test.jsonl", "val.jsonl") and sibling.is_file() and sibling.stat().st_size
        else None
    )


class Training:
    def __init__(self, data: Path) -> None:
        self.name = str(data)
        questions = load_questions(data, "train").questions
        self.sources = {question.source for question in questions} - {""}
        self._blind = BlindGuess(questions)
        boxed = [question for question in questions if question.boxes_text and question.width]
        shares = [
            np.divide(question.boxes[0], [question.width, question.height] * 2)
            for question in boxed[:: len(boxed) // _BOX_SAMPLE + 1]
        ]
        self._usual_box = np.median(shares, axis=0) if shares else None

    def guesses(self, questions: Sequence[Question]) -> list[Prediction]:
        """The commonest answer, or for boxes the one in the usual place."""
        return [
            Prediction(one.question_id, self._blind.guess(one), boxes=self._boxes(one)) for one in questions
        ]

    def _boxes(self, question: Question) -> list[FoundBox] | None:
        if self._usual_box is None or TASKS[question.task].reply not in BOX_KINDS:
            return None
        return [FoundBox(Box(*(self._usual_box * ([question.width, question.height] * 2))))]
