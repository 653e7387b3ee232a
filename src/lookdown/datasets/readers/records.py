"""Files of flat records, as JSON Lines, a JSON list or mapping, or a table, under one set of key names."""

import csv
import io
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec

from lookdown.datasets.readers.listing import is_picture
from lookdown.datasets.readers.paths import suffix_of
from lookdown.datasets.readers.source import Broken, JsonOutline, Source, standard_json

Record = dict[str, Any]
Entry = tuple[str, Record | Broken]
"""Where in the file, and what is there."""

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
"""Spreadsheets save tab-separated text as .txt."""

_ALIASES = {
    "image": ("image_id", "img", "file", "file_name", "filename", "image_path", "image_name", "image_file"),
    "answer": ("ground_truth", "gt_answer"),
    "type": ("question_type",),
    "captions": ("caption", "sentences"),
}
_USUAL_NAME = {alias: name for name, aliases in _ALIASES.items() for alias in aliases}


class RaggedRow(Broken):
    """It has too many cells, but its first ones may still say whose it is."""

    def __init__(self, message: str, record: Record) -> None:
        super().__init__(message)
        self.record = record


@lru_cache(maxsize=1024)
def _key_names(keys: tuple[str, ...]) -> list[str]:
    plain = [re.sub(r"\W+", "_", key.strip().lower()).strip("_") for key in keys]
    names = list(plain)
    for alias, name in reversed(_USUAL_NAME.items()):  # later aliases are the more specific ones
        if alias in plain and name not in names:
            names[plain.index(alias)] = name
    return names


def _record(value: Any) -> Record | Broken:
    if not isinstance(value, dict):
        return Broken("not a JSON object")
    return dict(zip(_key_names(tuple(value)), value.values(), strict=True))


def entries_of(source: Source, file: str) -> Iterator[Entry]:
    suffix = suffix_of(file)
    if suffix in TABLE_SUFFIXES:
        return table(source, file)
    if suffix == ".json":
        return _json(source.outline(file))
    return json_lines(source.text(file))


def json_lines(text: str) -> Iterator[Entry]:
    for number, line in enumerate(_lines(text), 1):
        if line and not line.isspace():
            try:
                yield f"line {number}", _record(msgspec.json.decode(line))
            except (msgspec.DecodeError, RecursionError):
                yield f"line {number}", _with_nan(line)


def _lines(text: str) -> Iterator[str]:
    """One at a time, where a list would double the memory of a large file."""
    start = 0
    while (end := text.find("\n", start)) >= 0:
        yield text[start:end]
        start = end + 1
    yield text[start:]


def _with_nan(line: str) -> Record | Broken:
    try:
        return _record(msgspec.json.decode(standard_json(line)))
    except (Broken, msgspec.DecodeError) as error:
        return Broken(str(error))


def _json(outline: JsonOutline) -> Iterator[Entry]:
    prefix = ""
    if isinstance(outline, dict):
        prefix = next((key for key in ("images", "questions", "data") if key in outline), "")
        outline = msgspec.json.decode(outline[prefix], type=JsonOutline) if prefix else outline
    for key, raw in outline.items() if isinstance(outline, dict) else enumerate(outline):
        yield f"{prefix}[{key!r}]" if prefix else f"record {key!r}", _record(msgspec.json.decode(raw))


def table(source: Source, file: str, usual_header: list[str] | None = None) -> Iterator[Entry]:
    """The header is the first line that names an image column, under whichever separator shows it.

    `usual_header` stands in where the rows start without one.
    """
    separators = "\t" if suffix_of(file) == ".txt" else ",;\t|"  # or a sentence of a note would pass for one
    if separators == "\t" and "\t" not in source.start(file):
        return iter(())
    lines = io.StringIO(source.text(file), newline="").readlines()
    for skipped, line in enumerate(lines[:50]):
        for separator in separators:
            header = next(csv.reader([line[:10000].strip("\r\n\0")], delimiter=separator), [])
            if len(header) > 1 and "image" in _key_names(tuple(header)):
                return _table_rows(lines[skipped + 1 :], header, separator, skipped + 1)
            if usual_header and len(header) >= len(usual_header) and is_picture(header[0].strip()):
                return _table_rows(lines[skipped:], usual_header, separator, skipped)
    return iter(())


def _table_rows(lines: list[str], header: list[str], separator: str, above: int) -> Iterator[Entry]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    names = _key_names(tuple(header))
    start = 1
    try:
        for row in reader:
            where, cells = f"line {above + start}", [cell.strip() for cell in row]
            start = reader.line_num + 1
            record = {name: cell for name, cell in zip(names, cells, strict=False) if cell}
            if any(cells[len(names) :]):
                reason = f"{len(cells)} cells under {len(names)} columns; quote text that has a {separator}"
                yield where, RaggedRow(reason, record)
            elif any(cells) and row != header:
                yield where, record
    except csv.Error as error:
        yield f"line {above + start}", Broken(f"the rest of the table cannot be read: {error}")
