"""Checks what callers pass as questions and regions."""

import os
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from lookdown.core.answers import Ask
from lookdown.core.boxes import Box
from lookdown.core.errors import LookdownError
from lookdown.core.files import MAX_TYPED_BYTES, read_text
from lookdown.imagery import PICTURE_SUFFIXES, Picture
from lookdown.imagery.zones import Zone, read_zones

MAX_QUESTION = 4000
MAX_CHOICES = 1000
Region = Sequence[float]
Within = str | Path | Sequence[Zone] | None


def checked_questions(questions: str | Ask | Iterable[str | Ask]) -> list[Ask]:
    given = [questions] if isinstance(questions, str | Ask) else questions
    asks = [Ask(question) if isinstance(question, str) else question for question in given]
    if not asks:
        raise LookdownError("there is no question to answer")
    return list(map(_checked, asks))


def _checked(ask: Ask) -> Ask:
    if not any(character.isalnum() for character in ask.text):
        raise LookdownError("a question is empty")
    not_a_path(ask.text, "question")
    if (length := len(ask.text)) > MAX_QUESTION:
        raise LookdownError(f"a question of {length:,} characters is past the limit of {MAX_QUESTION:,}")
    if len(ask.choices) > MAX_CHOICES or not all(choice.strip() for choice in ask.choices):
        raise LookdownError(f"{ask.text!r}: give at most {MAX_CHOICES:,} choices, none of them empty")
    history = tuple((question, answer) for question, answer in ask.history)  # callers may give lists
    return replace(ask, choices=tuple(dict.fromkeys(ask.choices)), history=history, region=as_box(ask.region))


def not_a_path(text: str, role: str) -> str:
    """A shell turns *.jpg into many paths, of which only the first is taken as the picture."""
    path = Path(text.replace("\0", ""))
    names_a_picture = path.suffix.lower() in PICTURE_SUFFIXES
    if (names_a_picture and " " not in text) or (
        (names_a_picture or os.sep in text) and os.access(path, os.F_OK)
    ):
        raise LookdownError(f"{text} is a path, not a {role}: give one picture, or a folder of them")
    return text


def checked_region(picture: Picture, region: Region | None) -> Box:
    box = as_box(region)
    if box and any(value % 1 for value in box) and _is_in_degrees(picture, box):
        shown = ",".join(f"{value:.9g}" for value in box)
        raise LookdownError(
            f"region {shown} looks like degrees, but a region is in pixels; give a polygon to --within"
        )
    return picture.clip(box)


def _is_in_degrees(picture: Picture, box: Box) -> bool:
    """It is less than a pixel wide, or it is about where the picture lies on the globe."""
    if not all(abs(value) <= 360 for value in box):
        return False
    if max(abs(box.width), abs(box.height)) < 1:
        return True
    if not picture.georeference:
        return False
    longitudes, latitudes = picture.georeference.outline(picture.bounds)
    ground = Box(min(longitudes), min(latitudes), max(longitudes), max(latitudes))
    return ground.contains(*box.centre) and box.area <= 4 * ground.area


def as_box(region: Region | None) -> Box | None:
    if region is not None and len(region) != 4:
        raise LookdownError("a region is four numbers: x1,y1,x2,y2")
    return None if region is None else Box(*region)


def as_zones(within: Within) -> tuple[Zone, ...]:
    return read_zones(Path(within)) if isinstance(within, str | os.PathLike) else tuple(within or ())


def read_questions(path: Path) -> list[str]:
    text = unicodedata.normalize("NFC", read_text(path, MAX_TYPED_BYTES))
    lines = [" ".join(line.split()) for line in text.splitlines()]
    questions = [line for line in lines if line and not line.startswith("#")]
    if not questions:
        raise LookdownError(f"{path}: the file holds no questions")
    return questions
