"""Turns annotations into numbered question records, a split at a time."""

import os
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import count, groupby
from pathlib import Path
from random import Random

from lookdown.core.notation import read_boxes, rescale_boxes, write_exact_boxes
from lookdown.core.questions import IDENTIFIER_PATTERN, Question
from lookdown.datasets.annotations import SPLITS, Annotation
from lookdown.datasets.collection import Collection
from lookdown.datasets.options import Options, require_known
from lookdown.datasets.tasks import BOX_KINDS, TASKS
from lookdown.datasets.tasks.batch import Batch, IndexedImage, Vocabulary, Writer
from lookdown.datasets.tasks.written import reworded
from lookdown.language.categories import Categories
from lookdown.language.wordings import WORDINGS


def chosen_tasks(options: Options) -> list[str]:
    for name in options.tasks:
        require_known("task", name, TASKS)
    return [name for name in TASKS if name in options.tasks or not options.tasks]


def generate(
    collection: Collection, options: Options, folder: Path, writer: Writer | None = None
) -> Iterator[tuple[Annotation, list[Question]]]:
    """Each image with its questions, train first. Image paths are written relative to `folder`."""
    tasks, categories = chosen_tasks(options), Categories(options.categories)
    by_source = {name: list(group) for name, group in groupby(collection.annotations, lambda a: a.source)}
    vocabularies = {name: Vocabulary(group, categories) for name, group in by_source.items()}
    first_free = _first_free_id(collection.annotations)
    ids = count(first_free or 0)
    base = folder.resolve()
    has_difficult = any(
        any(found.difficult for found in one.objects) or any(q.difficult_text for q in one.questions)
        for one in collection.annotations
    )

    @lru_cache(maxsize=4096)
    def relative(image_folder: str) -> str:
        return f"{relative_path(image_folder, base)}/".removeprefix("./")

    for split in SPLITS:
        in_split = {name: [a for a in group if a.split == split] for name, group in by_source.items()}
        # A model's wordings are unchecked by people, so no score rests on them.
        wordings = _Pool(writer if split == "train" else None)
        for source, annotations in in_split.items():
            vocabulary = vocabularies[source]
            scenes = [IndexedImage(annotation, vocabulary, options.box_scale) for annotation in annotations]
            shared = scenes, vocabulary, split == "train", options.box_scale, wordings, writer, collection.log
            makers = [
                TASKS[task].make(Batch(task, *shared, Random(f"{options.seed} {split} {task}")))
                for task in tasks
            ]
            for annotation, *made in zip(annotations, *makers, strict=True):
                questions = [q for q in annotation.questions if q.task in tasks]
                for question in questions:
                    adopt(question, options.box_scale, annotation.width, annotation.height)
                    question.question = IDENTIFIER_PATTERN.sub("", question.question)
                    question.question_id = -1 if first_free is None else question.question_id
                questions += [question for of_task in made for question in of_task]
                image_folder, _, name = annotation.image.rpartition("/")
                _stamp(questions, annotation, relative(image_folder) + name, options, ids)
                for question in questions if has_difficult else ():
                    question.difficult_text = question.difficult_text or ""
                yield annotation, questions
        if writer and split == "train":
            added = sum(by_model for pool in wordings.values() for _, by_model in pool)
            collection.log.note(
                f"wordings that the language model added, for training questions only: {added}"
            )


def relative_path(path: str | Path, base: Path) -> str:
    try:
        return Path(os.path.relpath(path, base)).as_posix()
    except ValueError:  # another drive
        return Path(path).as_posix()


def adopt(question: Question, box_scale: str, width: int, height: int) -> None:
    """Give a source's own question its true boxes in pixels, and rewrite its text in `box_scale`."""
    if old := question.box_scale:
        if TASKS[question.task].reply in BOX_KINDS:
            exact = write_exact_boxes(read_boxes(question.answer, old, width, height))
            question.boxes_text = question.boxes_text or exact
        elif not question.region_text:
            question.region_text = write_exact_boxes(read_boxes(question.plain, old, width, height)[:1])
        question.question = rescale_boxes(question.question, old, box_scale, width, height)
        question.answer = rescale_boxes(question.answer, old, box_scale, width, height)


def _stamp(
    questions: list[Question], annotation: Annotation, image: str, options: Options, ids: Iterator[int]
) -> None:
    altitude = round(float(annotation.altitude or 0), 2)
    for question in questions:
        question.image, question.width, question.height = image, annotation.width, annotation.height
        question.altitude, question.box_scale = altitude, options.box_scale
        question.source = question.source or annotation.source
        question.type = question.type or question.task
        if question.question_id == -1:
            question.question_id = next(ids)
        if options.identifiers:
            question.question = f"[{TASKS[question.task].identifier}] {question.question}"


def _first_free_id(annotations: list[Annotation]) -> int | None:
    """None if the sources' own ids cannot be kept, because they clash or are not all plain numbers."""
    own = [q.question_id for annotation in annotations for q in annotation.questions if q.question_id != -1]
    numbers = {number for number in own if isinstance(number, int) and 0 <= number < 2**53}
    return max(numbers, default=-1) + 1 if len(numbers) == len(own) else None


class _Pool(dict[str, Sequence[tuple[str, bool]]]):
    """The wordings of each kind of question. A model is asked for more only once a kind is used."""

    def __init__(self, writer: Writer | None) -> None:
        self._writer = writer

    def __missing__(self, kind: str) -> Sequence[tuple[str, bool]]:
        by_model = dict.fromkeys(WORDINGS[kind], False)
        for wording in WORDINGS[kind]:
            if self._writer and (new := reworded(wording, self._writer)):
                by_model.setdefault(new, True)
        self[kind] = list(by_model.items())
        return self[kind]
