"""The question record: one line of a dataset's JSON Lines files."""

import re

import msgspec

from lookdown.core.boxes import Box
from lookdown.core.notation import read_boxes

NO_BOXES = "none"
"""The answer when there is nothing to find."""
LEAVE_OUT = " Leave out anything in "
"""Joins a question to the regions that nobody labelled, so that its answer is true of the image."""
IDENTIFIER_PATTERN = re.compile(r"^\s*\[(\w+)\]\s*")


class Question(msgspec.Struct, gc=False):
    """Every field is a plain scalar that is never null.

    Table libraries take a column's type from the first rows, and then fail on a later row if those
    held only nulls or empty lists. So lists are stored as text, and the properties give them back.
    """

    image: str
    """Relative to the file that holds the record."""
    question: str
    answer: str
    question_id: int | str = -1
    task: str = "vqa"
    type: str = ""
    source: str = ""
    width: int = 0
    """Of the upright image; 0 if unknown."""
    height: int = 0
    altitude: float = 0.0
    """Metres; 0 if unknown."""
    category: str = ""
    """The class that the question names. It never gives the answer away."""
    choices_text: str = msgspec.field(default="", name="choices")
    references_text: str = msgspec.field(default="", name="references")
    region_text: str = msgspec.field(default="", name="region")
    boxes_text: str = msgspec.field(default="", name="boxes")
    ignored_text: str = msgspec.field(default="", name="ignored")
    box_scale: str = ""
    """Of the boxes inside `question` and `answer`; empty if undeclared. All other boxes are pixels."""
    model_generated: bool = False
    difficult_text: str | msgspec.UnsetType = msgspec.field(default=msgspec.UNSET, name="difficult_boxes")
    """Written only in a dataset that has such objects, so that the others keep their fingerprints."""

    @property
    def plain(self) -> str:
        """The question without its task identifier and its list of regions to leave out."""
        text = IDENTIFIER_PATTERN.sub("", self.question)
        return text.partition(LEAVE_OUT)[0] if self.ignored_text else text

    @property
    def choices(self) -> tuple[str, ...]:
        """The labels that the answer is taken from, if they are a closed set."""
        return tuple(self.choices_text.splitlines())

    @property
    def references(self) -> tuple[str, ...]:
        """Every right answer, such as the five captions of an image."""
        return tuple(self.references_text.splitlines()) or (self.answer,)

    @property
    def region(self) -> Box | None:
        """The part of the image that the question is about."""
        return next(iter(read_boxes(self.region_text)), None)

    @property
    def boxes(self) -> list[Box]:
        """The true boxes of a detection or grounding question."""
        return read_boxes(self.boxes_text)

    @property
    def difficult(self) -> list[Box]:
        """Those of `boxes` that are neither a hit when found nor a miss when not."""
        return read_boxes(self.difficult_text or "")

    @property
    def ignored(self) -> list[Box]:
        """Regions in which a found object is neither right nor wrong."""
        return read_boxes(self.ignored_text)
