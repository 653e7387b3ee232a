"""The questions of one run, with what scoring needs to know of them."""

import hashlib
import random
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np

from lookdown.core.errors import LookdownError
from lookdown.core.notation import BOX_PATTERN, STEPS
from lookdown.core.questions import Question
from lookdown.datasets.generation import adopt
from lookdown.datasets.load import QuestionSet
from lookdown.datasets.options import require_known
from lookdown.datasets.tasks import SHORT_KINDS, TASKS, ReplyKind
from lookdown.evaluate.metrics.resampling import Indices
from lookdown.evaluate.score.judge import Judge, listed_names
from lookdown.imagery import picture_size

Key = TypeVar("Key", bound=Hashable)
Item = TypeVar("Item")

_MOST_HEADERS = 20_000
"""With more images of unknown size than this, only those that boxes depend on are opened."""


def rows_by(keys: Iterable[Key]) -> dict[Key, Indices]:
    """Where each key occurs, in order of first appearance."""
    rows: defaultdict[Key, list[int]] = defaultdict(list)
    for row, key in enumerate(keys):
        rows[key].append(row)
    return {key: np.array(found, dtype=np.intp) for key, found in rows.items()}


def take_turns(groups: Iterable[Iterable[Item]], count: int) -> list[Item]:
    """The first of each group, then the second of each, until there are `count`."""
    return list(islice((one for one in chain.from_iterable(zip_longest(*groups)) if one is not None), count))


def type_of(question: Question) -> str:
    return question.type or question.task


def fingerprint(questions: Sequence[Question], box_scale: str | None) -> str:
    digest = hashlib.sha256((box_scale or "").encode())
    for start in range(0, len(questions), 10_000):
        digest.update(msgspec.json.encode(questions[start : start + 10_000]))
    return digest.hexdigest()[:16]


def sample(questions: list[Question], limit: int | None, seed: int) -> list[Question]:
    """Shared evenly between tasks, so that a rare one is scored too. A larger sample holds the smaller."""
    if limit is None or limit >= len(questions):
        return questions
    by_task = [rows.tolist() for rows in rows_by(question.task for question in questions).values()]
    shuffler = random.Random(seed)
    for rows in by_task:
        shuffler.shuffle(rows)
    return [questions[row] for row in sorted(take_turns(by_task, limit))]


class QuestionSample:
    def __init__(
        self, data: QuestionSet, limit: int | None = None, seed: int = 0, box_scale: str | None = None
    ) -> None:
        """`box_scale` is for the questions that have boxes and declare none."""
        if box_scale:
            require_known("box scale", box_scale, STEPS)
        self.data = data
        self.questions = sample(data.questions, limit, seed)
        self.is_sample = len(self.questions) < len(data.questions)
        self.data_fingerprint = fingerprint(data.questions, box_scale)
        self.fingerprint = fingerprint(self.questions, box_scale) if self.is_sample else self.data_fingerprint
        numbers: dict[str, int] = {}
        self.images = np.array(
            [numbers.setdefault(one.image, len(numbers)) for one in self.questions], np.intp
        )
        """The number of each question's image."""
        self.image_count = len(numbers)
        by_task = rows_by(question.task for question in self.questions)
        self.tasks = {name: by_task[name] for name in TASKS if name in by_task}
        self._fill_in_sizes(data.image_path)
        self._declare_box_scale(box_scale)

    def _declare_box_scale(self, scale: str | None) -> None:
        for question in self.questions:
            has_boxes = "{" in question.question or "{" in question.answer
            if (
                not has_boxes
                or question.box_scale
                or not BOX_PATTERN.search(question.question + question.answer)
            ):
                continue
            if scale:
                if not question.width:
                    question.width, question.height = picture_size(self.data.image_path(question))
                question.box_scale = scale
                adopt(question, scale, question.width, question.height)
            elif BOX_PATTERN.search(question.answer) and not question.boxes_text:
                raise LookdownError(
                    f"question {question.question_id} has boxes but no box_scale; pass --source-box-scale"
                )

    @cached_property
    def judges(self) -> dict[tuple[str, str], Judge]:
        """By task and type. Rival answers come from all the data, so a sample is marked as the whole is."""
        answers: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        kinds = {name: task.reply for name, task in TASKS.items()}
        for question in self.data.questions:
            kind, names = kinds[question.task], answers[question.task, question.type]
            if kind is ReplyKind.LABEL_SET:
                names.update(listed_names(question.answer))
            elif kind in SHORT_KINDS:
                names.add(question.answer)
            if question.choices_text:
                names.update(question.choices)
        return {key: Judge(names, self.data.categories) for key, names in answers.items()}

    def _fill_in_sizes(self, path_of: Callable[[Question], Path]) -> None:
        unsized = {one.image: one for one in self.questions if not one.width}
        if len(unsized) > _MOST_HEADERS:
            unsized = {one.image: one for one in self.questions if not one.width and one.box_scale}
        sizes = {}
        for image, question in unsized.items():
            with suppress(LookdownError):  # answers can be scored without their images
                sizes[image] = picture_size(path_of(question))
        for question in self.questions if sizes else ():
            if question.image in sizes:
                question.width, question.height = sizes[question.image]
