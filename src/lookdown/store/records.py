"""What a project holds."""

from typing import Literal

from msgspec import Struct

from lookdown.core.answers import Answer
from lookdown.core.boxes import Box, Detection
from lookdown.core.examples import Example


class Mark(Struct, omit_defaults=True):
    """A removed one keeps its place, so that every tab means the same box by a number."""

    found: Detection
    drawn: bool = False
    """By a person, here or in the layer that this one was derived from."""
    added: bool = False
    removed: bool = False
    learnt_from: str = ""
    """The picture whose corrections found it."""
    dropped_by: str = ""
    """The picture whose corrections speak against it."""

    @property
    def stands(self) -> bool:
        return not (self.removed or self.dropped_by)


class KeptLayer(Struct):
    """The boxes of a count: meant to be every `label` in `region`. Answers that count the same share it."""

    label: str
    region: Box
    marks: list[Mark]
    unsure: bool
    """Before any correction."""
    examples: str = ""
    """A digest of those that it was found by."""
    checked: bool = False
    renamed: bool = False

    @property
    def standing(self) -> list[Mark]:
        return [mark for mark in self.marks if mark.stands]

    @property
    def changes(self) -> str:
        added = sum(mark.added and not mark.removed for mark in self.marks)
        removed = sum(mark.removed and not mark.added for mark in self.marks)
        return f"{added} added, {removed} removed" if added or removed else ""

    @property
    def learnt(self) -> str:
        more = sum(mark.stands for mark in self.marks if mark.learnt_from)
        fewer = sum(not (mark.learnt_from or mark.removed) for mark in self.marks if mark.dropped_by)
        return f"{more} found, {fewer} dropped" if more or fewer else ""

    @property
    def is_in_doubt(self) -> bool:
        return (self.unsure or bool(self.learnt)) and not self.checked

    @property
    def is_corrected(self) -> bool:
        return self.checked or bool(self.changes)


class Entry(Struct):
    """A question's answer for one picture, as it was given. A count's boxes are in its layer."""

    picture: str
    answer: Answer
    layer: KeptLayer | None = None
    examples: int = 0
    asking: str = ""
    """A digest of what was asked, and of whom."""
    basis: str = ""
    """A digest of the corrections that it could draw on."""
    id: int = 0
    revision: int = 0


class Job(Struct):
    """A question for some pictures. One for all of them makes a table."""

    question: str
    pictures: list[str]
    is_table: bool
    models: str = ""
    """A digest of those that answer it."""
    region: Box | None = None
    like: tuple[Example, ...] = ()
    like_in: str | None = None
    state: Literal["running", "stopped", "done"] = "running"
    error: str | None = None
    id: int = 0
    before: str | None = None
    """The picture to compare with."""
