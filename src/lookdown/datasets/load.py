"""The questions or annotations of any DATA: a built dataset, a JSON Lines file, or whatever `build` reads."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from pathlib import Path

import msgspec

from lookdown.core.errors import LookdownError
from lookdown.core.files import as_paths, read_start, read_text
from lookdown.core.garbage_collection import without_garbage_collection
from lookdown.core.questions import Question
from lookdown.datasets.annotations import SPLITS, Annotation
from lookdown.datasets.collection import Collection, collect
from lookdown.datasets.corrected_boxes import apply_corrections
from lookdown.datasets.drafting import require_finished
from lookdown.datasets.generation import adopt, generate
from lookdown.datasets.log import Log
from lookdown.datasets.manifest import read_manifest
from lookdown.datasets.options import Options, require_known
from lookdown.datasets.readers.questions import has_boxes, question_from, split_of
from lookdown.datasets.readers.records import json_lines
from lookdown.datasets.readers.source import Broken, Source
from lookdown.imagery import LabelledPath, picture_size
from lookdown.language.categories import Categories

Data = str | os.PathLike[str]


@dataclass
class QuestionSet:
    questions: list[Question]
    split: str
    """Empty for a lone file whose records name none."""
    folder: Path
    """What the records' image paths are relative to."""
    box_scale: str = ""
    categories: Categories = field(default_factory=Categories)
    left_out: list[str] = field(default_factory=list)
    """The source's records that are broken or have no image. In JSON Lines, such a record is an error."""

    def image_path(self, question: Question) -> Path:
        return LabelledPath(os.path.normpath(self.folder / question.image))


@without_garbage_collection()
def load_questions(data: Data, split: str | None = None) -> QuestionSet:
    """Without a split, the first of test, val and train that has questions."""
    path = _existing(data)
    if split:
        require_known("split", split, SPLITS)
    folder = (path if path.is_dir() else path.parent).resolve()
    left_out: list[str] = []
    if _is_question_file(path):
        by_split = _read_file(path)
    elif files := _split_files(path):
        name = split or list(files)[-1]
        by_split = {name: [q for qs in _read_file(files[name]).values() for q in qs] if name in files else []}
    else:
        collection = collect([path], Options())
        by_split = _generate(collection, folder)
        left_out = list(map(str, collection.log.missing_images + collection.log.skipped))
    name = "" if list(by_split) == [""] else split or max(by_split, key=("", *SPLITS).index, default="")
    if not by_split.get(name):
        raise LookdownError(f"{path}: there are no {name + ' ' if name else ''}questions")
    manifest = read_manifest(folder)
    categories = Categories(manifest.options.categories if manifest else None)
    box_scale = next((question.box_scale for question in by_split[name] if question.box_scale), "")
    return QuestionSet(by_split[name], name, folder, box_scale, categories, left_out)


def has_split(data: Data, split: str) -> bool:
    """False for a lone file, unless its records name their splits."""
    path = _existing(data)
    if _is_question_file(path):
        return any(
            isinstance(record, dict) and record.get("split") for _, record in _first_records(path)
        ) and (split in _read_file(path))
    if files := _split_files(path):
        return split in files
    return any(annotation.split == split for annotation in collect([path], Options()).annotations)


def load_annotations(data: Data, split: str | None = None) -> list[Annotation]:
    """A built dataset's come from its sources, split as they were then, with a review's corrected boxes."""
    path = _existing(data)
    if path.is_dir() and (manifest := read_manifest(path)):
        manifest = manifest.with_paths(lambda relative: str(path.resolve() / relative))
        built = _splits_of_images(path.resolve())
        annotations = collect(as_paths(manifest.sources), manifest.options, built=built).annotations
        apply_corrections(annotations, manifest.corrected_boxes, Categories(manifest.options.categories))
    else:
        annotations = collect([path], Options()).annotations
    return [annotation for annotation in annotations if split in (None, annotation.split)]


class _About(msgspec.Struct, gc=False):
    image: str


def _splits_of_images(folder: Path) -> dict[str, str]:
    """From the questions themselves, since the sources and the rules that divide them can change."""
    splits, decode = dict[str, str](), msgspec.json.Decoder(_About).decode
    for split, file in _split_files(folder).items():
        try:
            with file.open("rb") as lines:
                names = {decode(line).image for line in lines if line.strip()}
        except (msgspec.DecodeError, UnicodeDecodeError):  # edited since
            names = {question.image for _, question in _as_written(file)}
        splits |= {Path(os.path.normpath(folder / name)).as_posix(): split for name in names}
    return splits


def _existing(data: Data) -> Path:
    if not (path := Path(data)).exists():
        raise LookdownError(f"{path}: no such file or folder")
    require_finished(path if path.is_dir() else path.parent)
    return path


def _first_records(path: Path) -> list[tuple[str, object]]:
    return list(islice(json_lines(read_start(path, 1_000_000)), 20))


def _is_question_file(path: Path) -> bool:
    if not path.is_file() or path.suffix.lower() not in (".jsonl", ".ndjson"):
        return False
    records = [record for _, record in _first_records(path) if isinstance(record, dict)]
    return not any(
        "question" not in record and record.keys() & {"conversations", "captions"} for record in records
    )


def _split_files(path: Path) -> dict[str, Path]:
    files = {split: path / f"{split}.jsonl" for split in SPLITS}
    return {split: file for split, file in files.items() if _is_question_file(file) and file.stat().st_size}


def _generate(collection: Collection, folder: Path) -> dict[str, list[Question]]:
    by_split: dict[str, list[Question]] = {}
    for annotation, questions in generate(collection, Options(), folder):
        if questions:
            by_split.setdefault(annotation.split, []).extend(questions)
    return by_split


def _read_file(path: Path) -> dict[str, list[Question]]:
    by_split: dict[str, list[Question]] = {}
    if built := _as_built(path):
        by_split[""] = built
    else:
        for split, question in _as_written(path):
            by_split.setdefault(split, []).append(question)
    for questions in by_split.values():
        seen = set()
        for question in questions:
            if question.question_id in seen:
                raise LookdownError(f"{path}: two records have the question_id {question.question_id}")
            seen.add(question.question_id)
    return by_split


def _as_built(path: Path) -> list[Question] | None:
    """The quick way, for a file that is still as `build` wrote it."""
    if read_manifest(path.parent) is None:
        return None
    decode = msgspec.json.Decoder(Question).decode
    shared: dict[str, str] = {}
    questions = []
    try:
        with path.open("rb") as file:
            for line in file:
                question = decode(line)
                if question.question_id == -1 or not question.width:
                    return None
                # One copy of the texts that repeat, which halves the memory of a million records.
                for name in ("image", "task", "type", "source", "box_scale", "choices_text"):
                    text = getattr(question, name)
                    setattr(question, name, shared.setdefault(text, text))
                questions.append(question)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
    return questions


def _as_written(path: Path) -> Iterator[tuple[str, Question]]:
    locate = lru_cache(maxsize=None)(_ImageFinder(path).locate)
    for position, (where, record) in enumerate(json_lines(read_text(path))):
        try:
            if isinstance(record, Broken):
                raise record
            question, split = question_from(record), split_of("", record)
        except Broken as error:
            raise LookdownError(f"{path}, {where}: {error}") from None
        question.image = locate(question.image)
        if question.question_id == -1:
            question.question_id = position
        if question.box_scale and has_boxes(question):
            if not question.width and question.box_scale != "pixels":
                question.width, question.height = picture_size(path.parent / question.image)
            adopt(question, question.box_scale, question.width, question.height)
        yield split, question


class _ImageFinder:
    """For a name that is not a path from the file, such as one in an images/ folder beside it."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._source: Source | None = None

    def locate(self, name: str) -> str:
        if os.path.exists(self._file.parent / name):  # noqa: PTH110 (Path.exists raises on odd names)
            return name
        self._source = self._source or Source(self._file, Options(), Log())
        found = self._source.pictures.named(name, self._source.files[0])
        return os.path.relpath(found[0], self._source.root) if len(found) == 1 else name
