"""Text files of one record a line, however the fields are separated."""

import re
from collections.abc import Callable, Iterator, Sequence

from lookdown.datasets.annotations import Annotation, LabelSet
from lookdown.datasets.readers.paths import folder_of
from lookdown.datasets.readers.source import Broken, Source

Row = list[str]

_SPREADSHEET_ERROR = re.compile(r"#([A-Z/0]+[!?]|N/A)")  # a lost value, not a comment
_SPACE_BETWEEN_FIELDS = re.compile(r"\d\s+[-\d.]")


def split_row(line: str) -> Row:
    """A comma is a decimal mark where semicolons or spaces separate the fields."""
    line = line.replace('"', "")
    if ";" in line:
        fields = line.replace(",", ".").split(";")
    elif "," in line and not _SPACE_BETWEEN_FIELDS.search(line):
        fields = line.split(",")
    else:
        return line.replace(",", ".").split()
    fields = [field.strip() for field in fields]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def rows_of(text: str) -> Iterator[tuple[int, Row]]:
    """Each line's number and fields, without blank lines and comments."""
    split = split_row if "," in text or ";" in text or '"' in text else str.split
    for number, line in enumerate(text.splitlines(), 1):
        if (row := split(line)) and (row[0][:1] != "#" or _SPREADSHEET_ERROR.match(row[0])):
            yield number, row


def is_number(field: str) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True


def is_heading(row: Row) -> bool:
    """A title or the names of the columns, as opposed to a damaged record."""
    return not is_number(row[0]) and sum(map(is_number, row)) < 2


def numbers(row: Row, names: Sequence[str]) -> list[float]:
    """The first fields, one for each name."""
    if (surplus := len(row) - len(names)) < 0:
        raise Broken(f"{len(row)} fields where {len(names)} are needed ({', '.join(names)})")
    try:
        return [*map(float, row[:-surplus] if surplus else row)]
    except ValueError:
        name, field = next(pair for pair in zip(names, row, strict=False) if not is_number(pair[1]))
        raise Broken(f"{name} is {field!r}, not a number") from None


def read_label_files(
    source: Source,
    files: list[str],
    add_row: Callable[[Annotation, Row], None],
    label_of: Callable[[Row], str],
    label_set: LabelSet,
) -> Iterator[Annotation]:
    """For the formats that have a file for each image and a line for each object."""
    for file in files:
        try:
            text = source.text(file)
        except Broken as error:
            source.skip(file, "", str(error))
            continue
        if annotation := source.annotate_beside(file):
            annotation.labelled_by(label_set._replace(name=folder_of(file)))
            for number, row in rows_of(text):
                try:
                    add_row(annotation, row)
                except Broken as error:
                    skip_row(source, annotation, file, number, row, label_of, error)
            yield annotation


def skip_row(
    source: Source,
    annotation: Annotation,
    file: str,
    number: int,
    row: Row,
    label_of: Callable[[Row], str],
    error: Broken,
) -> None:
    if is_heading(row):
        source.skip(file, f"line {number}", f"not a record: {' '.join(row)[:60]!r}")
        return
    source.lose(annotation, label_if_any(label_of, row), file, f"line {number}", error)


def label_if_any(label_of: Callable[[Row], str], row: Row) -> str:
    """Of a broken row; empty if that cannot be read either."""
    try:
        return label_of(row)
    except (ValueError, IndexError):
        return ""
