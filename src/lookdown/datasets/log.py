"""What was left out or decided on the way, so that nothing is dropped in silence."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Skipped(NamedTuple):
    file: str
    where: str
    """A line or a field; empty for the whole file."""
    reason: str

    def __str__(self) -> str:
        return f"{self.file}{', ' if self.where else ''}{self.where}: {self.reason}"


class Duplicate(NamedTuple):
    """The same image in two splits."""

    image: str
    split: str
    same_as: str
    other_split: str


@dataclass
class Log:
    skipped: list[Skipped] = field(default_factory=list)
    missing_images: list[Skipped] = field(default_factory=list)
    """Labels with no image."""
    unlabelled_images: list[str] = field(default_factory=list)
    duplicates: list[Duplicate] = field(default_factory=list)
    near_copies: list[Duplicate] = field(default_factory=list)
    """Held-out images that look like one of an earlier split. They are kept."""
    notes: list[str] = field(default_factory=list)

    def note(self, message: str) -> None:
        if message not in self.notes:
            self.notes.append(message)
