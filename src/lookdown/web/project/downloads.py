"""A table, or a picture's answers, as a total and as files. All of them go by the same rows."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from lookdown.answer import exports
from lookdown.answer.totals import Total, total, without_repeats
from lookdown.core.answers import Answer
from lookdown.core.boxes import Box, Detection
from lookdown.core.errors import LookdownError
from lookdown.core.files import write_text
from lookdown.imagery import open_picture
from lookdown.store.project import Project
from lookdown.store.records import Entry
from lookdown.web.annotations import Marked, write_annotations
from lookdown.web.limits import Refusal
from lookdown.web.pictures import Shown
from lookdown.web.project.entries import current, drawn_in
from lookdown.web.project.shelf import Shelf, in_order

Kind = Literal["geojson", "csv", "jpg", "zip", "html"]


@dataclass(frozen=True)
class Row:
    entry: Entry
    name: str
    shown: Shown | None
    """None if the file is missing or is no picture."""
    answer: Answer
    """As it stands. Its image is the file's path, if there is one."""
    drawn: set[Box]

    @property
    def checked(self) -> bool:
        return bool(self.entry.layer and self.entry.layer.checked)

    @property
    def named(self) -> Answer:
        return replace(self.answer, image=self.name, zone=_part(self.answer.region))


def _part(region: Box | None) -> str:
    return "region {:.0f},{:.0f},{:.0f},{:.0f}".format(*region) if region else "whole image"


def rows_of(project: Project, shelf: Shelf, entries: Sequence[Entry]) -> list[Row]:
    """In the shelf's order."""
    rows, names = [], project.names()
    for entry in entries:
        shown, name = None, names[entry.picture]
        with suppress(Refusal, LookdownError):
            shown = shelf.find(entry.picture)
        answer = replace(current(entry), image=str(shown.file.path) if shown else name)
        drawn = drawn_in([entry] if entry.layer else project.entries_of(entry.picture))
        rows.append(Row(entry, name, shown, answer, drawn))
    return sorted(rows, key=lambda row: in_order(row.name))


def total_of(rows: Sequence[Row]) -> Total | None:
    """None unless they are counts."""
    done = [row for row in rows if not row.answer.error]
    if not (done and all(row.answer.counted and row.answer.answer.isdecimal() for row in done)):
        return None
    if missing := next((row for row in done if not row.shown and row.answer.boxes), None):
        why = f"{missing.name} is missing, so what the images share cannot be merged."
        return Total(None, sum(int(row.answer.answer) for row in done), True, why)
    added = total([row.answer for row in rows])
    named = next((row.shown for row in done if row.shown and row.answer.image in added.note), None)
    return replace(added, note=named.in_own_words(added.note)) if named else added


def write(
    kind: Kind, path: Path, rows: Sequence[Row], added: Total | None, bands: Sequence[int] | None
) -> str:
    """Gives what the person should know about the file. `added` is their total, if the rows are a table."""
    if not rows:
        raise Refusal(404, "Nothing to download: there are no such answers.")
    if kind == "geojson":
        return _write_geojson(path, rows, added)
    if kind == "zip":
        return _write_annotations(path, rows)
    if kind == "csv":
        exports.write_csv(path, [row.named for row in rows] + ([_last_row(rows, added)] if added else []))
    elif kind == "jpg":
        exports.write_annotated(path, [_for_a_legend(rows[0])], bands)
    else:
        _write_report(path, rows, added, bands)
    return ""


def _last_row(rows: Sequence[Row], added: Total) -> Answer:
    name, count = ("Sum", added.sum) if added.count is None else ("Total on the ground", added.count)
    boxes = [found for row in rows for found in row.answer.boxes][:count]  # only their number is written
    return Answer(
        image=name,
        question=rows[0].answer.question,
        answer=str(count),
        value=count,
        boxes=tuple(boxes),
        confidence=None,
        unsure=added.unsure,
        model="",
        note=added.note,
        zone="all images",
    )


def _write_geojson(path: Path, rows: Sequence[Row], added: Total | None) -> str:
    """A feature for each object of the total. One that cannot be placed has no geometry."""
    answers, features, unplaced = [row.answer for row in rows], [], list[str]()
    if added and added.count is not None and added.count < added.sum:
        answers, _ = without_repeats(answers)
    for row, boxes in ((row, one.boxes) for row, one in zip(rows, answers, strict=True) if one.boxes):
        made = None
        if row.shown:
            with row.shown.naming(), open_picture(row.shown.file.path) as picture:
                made = picture.georeference and exports.features(picture, [replace(row.named, boxes=boxes)])
        if not made:
            unplaced.append(row.name)
            about = {key: getattr(row.named, key) for key in ("image", "model", "unsure", "question", "zone")}
            made = [
                {"type": "Feature", "geometry": None, "properties": one.to_dict() | about} for one in boxes
            ]
        for feature, found in zip(made, boxes, strict=True):
            feature["properties"] |= {"drawn_by_hand": found.box in row.drawn, "checked": row.checked}
        features += made
    if not any(feature["geometry"] for feature in features):
        why = "no image with boxes has a position on the ground" if features else "there are no boxes"
        raise Refusal(400, f"Nothing to download: {why}.")
    exports.write_features(path, features)
    return f"In the file, but with no position: the boxes of {_some(unplaced)}." if unplaced else ""


def _write_annotations(path: Path, rows: Sequence[Row]) -> str:
    marked = [
        Marked(row.shown, layer.label, layer.region, [one.box for one in row.answer.boxes], row.drawn)
        for row in sorted(rows, key=lambda row: row.entry.revision)
        if row.shown and (layer := row.entry.layer)
    ]
    missing = [row.name for row in rows if not row.shown]
    if not marked:
        raise Refusal(400, f"Nothing to download: {_some(missing)} cannot be found.")
    write_annotations(path, marked)
    return f"Left out, since the file is missing: {_some(missing)}." if missing else ""


def _for_a_legend(row: Row) -> Answer:
    if not row.shown:
        raise Refusal(404, f"Nothing to download: {row.name} cannot be opened.")
    boxes = [
        replace(found, label=f"{found.label}, drawn by hand") if found.box in row.drawn else found
        for found in row.answer.boxes
    ]
    region = [Detection(row.answer.region, "region asked about", 1.0)] if row.answer.region else []
    return replace(row.answer, boxes=(*boxes, *region))


def _write_report(path: Path, rows: Sequence[Row], added: Total | None, bands: Sequence[int] | None) -> None:
    from lookdown.answer.situation_report import situation_report  # matplotlib is slow to import

    page = situation_report(
        [row.answer for row in rows],
        checked=[row.answer for row in rows if row.checked],
        totals={rows[0].answer.question: added} if added else None,
        names={row.answer.image: row.name for row in rows},
        bands=bands,
    )
    write_text(path, page)


def _some(names: Sequence[str]) -> str:
    first, *others = dict.fromkeys(names)
    return f"{first} and {len(others):,} more" if others else first
