"""A table with a row for each box: Roboflow's TensorFlow and RetinaNet exports, and DeepForest's."""

from collections.abc import Iterator
from itertools import islice

from lookdown.datasets.annotations import ANY_CLASS, Annotation, LabelSet
from lookdown.datasets.readers import classes
from lookdown.datasets.readers.objects.shapes import is_true
from lookdown.datasets.readers.objects.voc import size_in
from lookdown.datasets.readers.questions import required, split_of
from lookdown.datasets.readers.records import Entry, RaggedRow, Record, table
from lookdown.datasets.readers.rows import is_number, numbers
from lookdown.datasets.readers.source import Broken, Source, add_box, class_name

_EDGES = ("xmin", "ymin", "xmax", "ymax")
_RETINANET = ["image", *_EDGES, "class"]
"""Its files have no header."""
_COLUMNS = {
    **dict(zip(("x1", "y1", "x2", "y2"), _EDGES, strict=True)),
    **dict(zip(("x_min", "y_min", "x_max", "y_max"), _EDGES, strict=True)),
    **dict.fromkeys(("label", "class_name", "label_name", "category"), "class"),
}


def _rows(source: Source, file: str) -> Iterator[Entry]:
    for where, row in table(source, file, _RETINANET):
        if isinstance(row, dict):
            row = {_COLUMNS[key]: cell for key, cell in row.items() if key in _COLUMNS} | row
        yield where, row


def recognises(source: Source, file: str) -> bool:
    rows = (row for _, row in islice(_rows(source, file), 200) if isinstance(row, dict))
    return any("class" in row and all(is_number(_cell(row, edge)) for edge in _EDGES) for row in rows)


def _cell(row: Record, column: str) -> str:
    return row.get(column, "").replace(",", ".")


def read(source: Source, files: list[str]) -> Iterator[Annotation]:
    for file in files:
        with source.reading(file):
            yield from _read_file(source, file, list(_rows(source, file)))


def _read_file(source: Source, file: str, rows: list[Entry]) -> list[Annotation]:
    annotations: dict[tuple[str, str], Annotation | None] = {}
    cells = [_cell(row, edge) for _, row in rows if isinstance(row, dict) for edge in _EDGES]
    in_shares = all(float(cell) <= 1.5 for cell in cells if is_number(cell))
    has_numbers = any(row.get("class", "").isdecimal() for _, row in rows if isinstance(row, dict))
    legend = classes.Legends(source, [file]).of(file) if has_numbers else {}
    lost_anywhere = False
    for where, row in rows:
        label, annotation = "", None
        try:
            record = row.record if isinstance(row, RaggedRow) else row
            if isinstance(record, Broken):
                raise record
            key = required(record, "image"), split_of(source.split_of(file), record)
            if key not in annotations:
                size = size_in(_cell(record, "width"), _cell(record, "height"))
                annotations[key] = source.annotate(source.image_named(key[0], file, where), key[1], *size)
            if not (annotation := annotations[key]):
                continue
            if isinstance(row, Broken):
                raise row
            if row.keys() & {"class", *_EDGES}:  # or else the row says that the image has no objects
                name = row.get("class", "")
                label = classes.numbered_class(legend, float(name)) if name.isdecimal() else class_name(name)
                x1, y1, x2, y2 = numbers([_cell(row, edge) for edge in _EDGES], _EDGES)
                across, down = (annotation.width, annotation.height) if in_shares else (1, 1)
                edges = x1 * across, y1 * down, x2 * across, y2 * down
                add_box(annotation, label, *edges, is_true(row.get("difficult")))
        except Broken as error:
            source.lose(annotation or Annotation(""), label, file, where, error)
            lost_anywhere |= annotation is None
    found = list(filter(None, annotations.values()))
    for annotation in found:
        annotation.labelled_by(LabelSet("box-csv", file, frozenset()))
        annotation.uncounted += (ANY_CLASS,) * lost_anywhere
    return found
