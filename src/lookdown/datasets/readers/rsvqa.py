"""RSVQA's official files: a list each of images, questions and answers for every split."""

import re
from collections.abc import Iterator
from typing import TypeVar

import msgspec
from msgspec import Raw, Struct

from lookdown.core.bands import RSVQA_AREA_BINS, rsvqa_bin
from lookdown.core.questions import Question
from lookdown.datasets.annotations import Annotation
from lookdown.datasets.readers.paths import name_of
from lookdown.datasets.readers.source import Broken, Source, is_whole_number

_FILE = re.compile(r"(.*)(images|questions|answers)\.json", re.IGNORECASE)


class _Question(Struct, gc=False):
    id: int
    active: bool = True
    """Rows of the other splits stay in the file as inactive stubs."""
    img_id: int | None = None
    type: str = ""
    question: str = ""
    answers_ids: tuple[int, ...] = ()


class _Answer(Struct, gc=False):
    id: int
    active: bool = True
    answer: str | int = ""


_Row = TypeVar("_Row", _Question, _Answer)


def recognises(source: Source, file: str) -> bool:
    if not (named := _FILE.fullmatch(name_of(file))):
        return False
    outline = source.outline(file)
    key = named[2].lower()
    return (
        isinstance(outline, dict)
        and key in outline
        and b'"active"' in bytes(memoryview(outline[key])[:20000])
    )


def read(source: Source, files: list[str]) -> Iterator[Annotation]:
    beside = {file.lower(): file for file in source.nearby}
    asked = [file for file in files if file.lower().endswith("questions.json")]
    # The download also has all_questions.json, which repeats every split.
    for file in [file for file in asked if source.split_of(name_of(file))] or asked:
        with source.reading(file):
            answers_file = beside.get(file.lower().removesuffix("questions.json") + "answers.json")
            if not answers_file:
                raise Broken("the answers file of this split is missing")
            answers = {
                row.id: str(row.answer) for _, row in _active(source, answers_file, "answers", _Answer)
            }
            yield from _annotate(source, file, answers)


def _active(source: Source, file: str, key: str, kind: type[_Row]) -> Iterator[tuple[str, _Row]]:
    outline = source.outline(file)
    if not isinstance(outline, dict) or key not in outline:
        raise Broken(f'{name_of(file)} has no list "{key}"')
    decode = msgspec.json.Decoder(kind, strict=False).decode
    for position, raw in enumerate(msgspec.json.decode(outline[key], type=list[Raw])):
        try:
            if (row := decode(raw)).active:
                yield f"{key}[{position}]", row
        except msgspec.DecodeError as error:
            source.skip(file, f"{key}[{position}]", str(error))


def _annotate(source: Source, file: str, answers: dict[int, str]) -> Iterator[Annotation]:
    rows = list(_active(source, file, "questions", _Question))
    for _, row in rows:
        row.type, row.question = row.type.strip().lower(), row.question.replace("\N{NO-BREAK SPACE}", " ")
    # Only the low-resolution set bins its counts.
    bin_counts = name_of(file).lower().startswith("lr_") or any(row.type == "rural_urban" for _, row in rows)
    # The high-resolution set's second test set is scored apart from its first.
    part = f"{source.name} (Philadelphia)" if "phili" in name_of(file).lower() else ""
    annotations: dict[int | None, Annotation | None] = {}
    for where, row in rows:
        if row.img_id not in annotations:
            # The high-resolution download has each picture as a PNG too. The authors' code reads the TIFF.
            copies = source.pictures.named(str(row.img_id), file)
            source.accounted_for.update(copies)
            image = source.image_named(f"{row.img_id}{'.tif' if len(copies) > 1 else ''}", file, where)
            annotations[row.img_id] = Annotation(image, split=source.split_of(file)) if image else None
        answer = answers.get(row.answers_ids[0], "") if row.answers_ids else ""
        if not answer or not row.question:
            source.skip(file, where, "its answer is missing" if row.question else "question is missing")
        elif annotation := annotations[row.img_id]:
            if row.type == "count" and bin_counts and is_whole_number(answer):
                answer = rsvqa_bin(int(answer))
            elif row.type == "area" and is_whole_number(answer.removesuffix("m2")):
                answer = rsvqa_bin(int(answer.removesuffix("m2")), RSVQA_AREA_BINS)
            annotation.questions.append(
                Question("", row.question, answer, row.id, type=row.type, source=part)
            )
    return filter(None, annotations.values())
