"""The questions that a recipe trains on, and how its answers to those of validation are marked."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lookdown.core.errors import LookdownError
from lookdown.core.questions import Question
from lookdown.datasets.annotations import SPLITS
from lookdown.datasets.blind import BlindGuess
from lookdown.datasets.load import has_split, load_questions
from lookdown.imagery import LabelledPath, open_picture
from lookdown.language.keywords import mentions_direction
from lookdown.language.replies import spelling
from lookdown.train.data.sampling import numbers_by
from lookdown.train.data.splits import Loaders, Splits, choose_splits
from lookdown.train.engine.recipe import TrainingJob, Validation, images


def question_splits(
    job: TrainingJob,
    tasks: Sequence[str],
    reworded: Callable[[Question], Question] = lambda question: question,
) -> Splits[Question]:
    """Of `tasks` only."""

    def load(data: Path, split: str) -> list[Question]:
        found = load_questions(data, split)
        wanted = [one for one in found.questions if one.task in tasks]
        examples = {one.image: one for one in wanted}
        paths = {image: str(found.image_path(one).resolve()) for image, one in examples.items()}
        return [msgspec.structs.replace(reworded(one), image=paths[one.image]) for one in wanted]

    def loaders(data: Path) -> Loaders[Question]:
        names = [name for name in SPLITS if has_split(data, name)] or ["train"]
        return {name: partial(load, data, name) for name in names}

    splits = choose_splits(job, loaders)
    if not splits.train:
        raise LookdownError(f"{job.data}: has no training question of the tasks {', '.join(tasks)}")
    if not splits.val:
        raise LookdownError(f"{job.data}: too few images to hold some out for validation; give --val")
    return splits


def sample_by_image(job: TrainingJob, questions: Sequence[Question], most: int) -> list[list[Question]]:
    groups = numbers_by(question.image for question in questions)
    sample = sorted(job.random(3).permutation(len(groups))[:most])
    return [[questions[number] for number in groups[image]] for image in sample]


def summary(train: Sequence[Question], val: Sequence[Sequence[Question]]) -> str:
    seen, tasks = len({one.image for one in train}), ", ".join(sorted({one.task for one in train}))
    return (
        f"{len(train):,} questions ({tasks}) about {images(seen)},"
        f" validated on {sum(map(len, val)):,} about {images(len(val))}"
    )


def may_flip(question: Question) -> bool:
    return not (mentions_direction(question.question) or mentions_direction(question.answer))


def read_view(image: str, side: int) -> Image.Image:
    """As the engine will show it."""
    with open_picture(LabelledPath(image)) as picture:
        return picture.view(None, side)


def check_pictures(job: TrainingJob, groups: Iterable[Iterable[Question]], side: int) -> None:
    """A damaged picture should stop the run now, and not an hour into it."""
    paths = sorted({one.image for group in groups for one in group})
    job.mapped("Checking pictures", lambda path: read_view(path, side).size, paths, 1, share=0.05)


def prediction(question: Question, answer: str, confidence: float) -> dict[str, Any]:
    """A line of a model folder's validation file."""
    return {
        "question_id": question.question_id,
        "image": question.image,
        "question": question.plain,
        "task": question.task,
        "type": question.type,
        "truth": question.answer,
        "answer": answer,
        "confidence": round(confidence, 4),
    }


def marked(
    questions: Sequence[Question],
    right: NDArray[np.bool_],
    sure: NDArray[np.bool_],
    blind: BlindGuess,
    predictions: Iterable[dict[str, Any]],
) -> Validation:
    guessed = np.array([spelling(blind.guess(one)) == spelling(one.answer) for one in questions])
    columns = {"accuracy": right, "blind guess": guessed, "sure, %": sure}
    kinds = [question.type or question.task for question in questions]
    rows = {"overall": list(range(len(kinds)))} | {kinds[row[0]]: row for row in numbers_by(kinds)}
    figures = {
        name: {"questions": len(row)} | {c: round(100 * v[row].mean().item(), 1) for c, v in columns.items()}
        for name, row in rows.items()
    }
    no_better = right.mean() <= guessed.mean()
    notes = ["It does no better than a guess from the question alone."] if no_better else []
    return Validation(100 * right.mean().item(), figures, list(predictions), notes)
