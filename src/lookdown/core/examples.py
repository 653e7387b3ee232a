"""Boxes that show what to look for, and what not."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from lookdown.core.boxes import Box
from lookdown.core.errors import LookdownError

MAX_EXAMPLES, MAX_MARKS = 50, 500
"""Of objects, and of the ground."""
SMALLEST_EXAMPLE = 4
_NOT = re.compile(r"not(?:-|$)", re.IGNORECASE)


class Example(NamedTuple):
    box: Box
    name: str = ""
    """Without one, it is whatever the question asks for."""
    counter: bool = False
    """It is not a `name`."""


Like = Iterable[Example | str | Sequence[float]] | Mapping[str, Iterable[Sequence[float]]]
"""Boxes, texts such as 'car=10,20,40,35' and 'not-car=60,20,90,35', or the boxes of each such name."""


def as_examples(like: Like) -> tuple[Example, ...]:
    if isinstance(like, Mapping):
        return tuple(_example(name, box, box) for name, boxes in like.items() for box in boxes)
    return tuple(map(_as_example, [like] if isinstance(like, str) else like))


def _as_example(given: Example | str | Sequence[float]) -> Example:
    if isinstance(given, Example):
        return given
    if not isinstance(given, str):
        return _example("", given, given)
    name, _, numbers = given.rpartition("=")
    return _example(name, numbers.split(","), given)


def _example(name: str, numbers: Iterable[float | str], given: object) -> Example:
    try:
        box = Box(*map(float, numbers))
    except (TypeError, ValueError):
        raise LookdownError(
            f"--like {given}: expected four numbers, such as 100,50,140,80 or car=100,50,140,80"
        ) from None
    denial = _NOT.match(name := name.strip())
    return Example(box, name[denial.end() :] if denial else name, bool(denial))
