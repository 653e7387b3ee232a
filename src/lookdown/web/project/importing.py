"""Takes in what the page of 0.2.0 kept in a browser."""

import re
from collections.abc import Sequence
from dataclasses import replace

from pydantic import BaseModel, ConfigDict, Field

from lookdown.answer.asks import as_box
from lookdown.core.boxes import Box, Detection
from lookdown.language.nouns import plural
from lookdown.store.project import Project
from lookdown.store.records import Entry, Job, KeptLayer, Mark
from lookdown.store.resume import digest
from lookdown.web.library import printable
from lookdown.web.project.shelf import Shelf
from lookdown.web.schemas import AnswerJson, Corners, Counted, FoundBox

_OF_AN_UPLOAD = re.compile(r"[0-9a-f]{64}")


class OldBox(FoundBox):
    added: bool = False


class Batch(BaseModel):
    id: int


class OldEntry(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    key: float
    version: str
    """An upload's SHA-256, or a hash of the path, size and time of a file in the folder."""
    answer: AnswerJson
    boxes: list[OldBox] = Field(fail_fast=True)
    counted: Counted | None = None
    region: Corners | None = None
    examples: int = 0
    batch: Batch | None = None
    checked: bool = False


def import_entries(project: Project, shelf: Shelf, old: Sequence[OldEntry]) -> list[float]:
    """The keys of those that the project now holds. The others are about another folder's pictures."""
    in_folder = {shown.file.version: picture for picture, shown in shelf.in_folder.items()}
    taken, tables = [], dict[int, dict[str, Entry]]()
    with project.transaction():
        for one in old:
            picture = one.version if _OF_AN_UPLOAD.fullmatch(one.version) else in_folder.get(one.version)
            if picture is None:
                continue
            taken.append(one.key)
            if not project.is_first_import(digest(one.key, one.version)):
                continue
            project.name_pictures({picture: project.name_of(picture) or printable(one.answer.image)})
            entry = _entry(one, picture)
            entry.id = project.add_entry(entry)
            if one.batch:
                tables.setdefault(one.batch.id, {})[picture] = entry
        for rows in tables.values():
            question = next(iter(rows.values())).answer.question
            job = project.save_job(Job(question, list(rows), is_table=True, state="done"))
            for picture, entry in rows.items():
                project.answer_with(job, picture, entry.id)
    return taken


def _entry(old: OldEntry, picture: str) -> Entry:
    answer = replace(old.answer.as_answer(""), region=as_box(old.region))
    if old.counted is None:
        return Entry(picture, answer, examples=old.examples)
    kept = {Box(*one.box) for one in old.boxes if not one.added}
    marks = [Mark(found, removed=found.box not in kept) for found in answer.boxes]
    drawn = (Detection(Box(*one.box), old.counted.label, 1.0) for one in old.boxes if one.added)
    marks += [Mark(found, drawn=True, added=True) for found in drawn]
    examples = digest(old.key) if old.examples else ""
    layer = KeptLayer(
        old.counted.label, Box(*old.counted.region), marks, answer.unsure, examples, old.checked
    )
    if answer.answer != str(len(answer.boxes)):
        if not layer.is_corrected:
            return Entry(picture, answer, examples=old.examples)
        # The boxes of a 'where' could be corrected too, which made a count of it.
        count = f"How many {plural(layer.label)} are there?"
        answer = replace(answer, answer=str(len(answer.boxes)), reading=count)
    return Entry(picture, replace(answer, boxes=(), counted=True), layer, old.examples)
