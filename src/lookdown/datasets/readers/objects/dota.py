"""DOTA: four corners in pixels, the class, and whether the object is difficult."""

from collections.abc import Iterator

from lookdown.datasets.annotations import Annotation, LabelSet
from lookdown.datasets.readers.paths import starts_with_measure
from lookdown.datasets.readers.rows import Row, is_number, numbers, read_label_files
from lookdown.datasets.readers.source import Broken, Source, add_box, class_name

_CORNERS = ("x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4")


def recognises(row: Row) -> bool:
    return len(row) >= 9 and all(map(is_number, row[:8])) and _is_name(row[8:])


def _is_name(words: Row) -> bool:
    return not is_number(words[0]) or starts_with_measure(" ".join(words))


def read(source: Source, files: list[str]) -> Iterator[Annotation]:
    return read_label_files(source, files, _add_row, _label, LabelSet("dota", ""))


def _label(row: Row) -> str:
    words = row[8:-1] if len(row) > 9 and is_number(row[-1]) else row[8:]
    if not words or not _is_name(words):
        raise Broken("the class name is missing")
    return class_name(" ".join(words))


def _add_row(annotation: Annotation, row: Row) -> None:
    if row[0].lower().startswith(("imagesource", "gsd", "acquisition")):
        return
    values = numbers(row, _CORNERS)
    xs, ys = values[0::2], values[1::2]
    difficult = is_number(row[-1]) and float(row[-1]) > 0
    add_box(annotation, _label(row), min(xs), min(ys), max(xs), max(ys), difficult, [list(values)])
