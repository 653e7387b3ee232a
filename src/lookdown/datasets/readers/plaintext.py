"""Questions in plain text: RSIVQA's `image:question?answer` lines and CRSVQA's alternating lines."""

import re
from collections.abc import Iterator

from lookdown.core.questions import Question
from lookdown.datasets.annotations import Annotation
from lookdown.datasets.readers.paths import folder_of
from lookdown.datasets.readers.source import Source

_PLAIN_MARKS = str.maketrans("\N{FULLWIDTH QUESTION MARK}\N{FULLWIDTH COLON}\N{NO-BREAK SPACE}", "?: ")
_RSIVQA_LINE = re.compile(r"([^:?]+):([^?]+\?)([^?]+)")


def _lines(text: str) -> list[tuple[int, str]]:
    lines = text.translate(_PLAIN_MARKS).splitlines()
    return [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]


def is_rsivqa(source: Source, file: str) -> bool:
    first = _lines(source.start(file))[:10]
    return sum(bool(_RSIVQA_LINE.fullmatch(line)) for _, line in first) > len(first) / 2


def is_crsvqa(source: Source, file: str) -> bool:
    lines = _lines(source.start(file))
    return len(lines) > 1 and lines[0][1].endswith("?") and not lines[1][1].endswith("?")


def read_rsivqa(source: Source, files: list[str]) -> Iterator[Annotation]:
    for file in files:
        with source.reading(file):
            for number, line in _lines(source.text(file)):
                if not (found := _RSIVQA_LINE.fullmatch(line)):
                    source.skip(file, f"line {number}", "not of the form image:question?answer")
                elif image := source.image_named(found[1], file, f"line {number}"):
                    answer = found[3].strip()
                    question = Question("", found[2].strip(), answer, type=_rsivqa_type(answer))
                    yield Annotation(image, split=source.split_of(file), questions=[question])


def _rsivqa_type(answer: str) -> str:
    if answer.lower() in ("yes", "no"):
        return "yes_no"
    return "number" if answer.isdecimal() else "other"


def read_crsvqa(source: Source, files: list[str]) -> Iterator[Annotation]:
    for file in files:
        with source.reading(file):
            lines = _lines(source.text(file))
            if image := source.image_beside(file):
                questions = list(_pairs(source, file, lines))
                yield Annotation(image, split=source.split_of(folder_of(file)), questions=questions)


def _pairs(source: Source, file: str, lines: list[tuple[int, str]]) -> Iterator[Question]:
    """A question without an answer is reported, so that it does not shift all the pairs after it."""
    waiting = lines[::-1]
    while waiting:
        number, text = waiting.pop()
        if waiting and not waiting[-1][1].endswith("?"):
            yield Question("", text, waiting.pop()[1], type=_crsvqa_type(text.lower()))
        else:
            source.skip(file, f"line {number}", "no answer follows it")


def _crsvqa_type(question: str) -> str:
    if "scene" in question or "theme" in question:
        return "scene"
    return "object" if any(word in question for word in ("many", "object", "shape")) else "relation"
