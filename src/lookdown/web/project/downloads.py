"""A table, or a picture's answers, as a total and as files. All of them go by the same rows."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from lookdown.answer import exports
from lookdown.answer.ground_objects import BY_A_PERSON, ground_objects
from lookdown.answer.totals import cover_total, total
from lookdown.core.answers import Answer, Total
from lookdown.core.boxes import Box, Detection
from lookdown.core.errors import LookdownError
from lookdown.core.files import write_text
from lookdown.language.numbers import in_unit
from lookdown.language.writing import some_names
from lookdown.store.project import Project
from lookdown.store.records import Entry
from lookdown.web.annotations import Marked, write_annotations
from lookdown.web.limits import Refusal
from lookdown.web.pictures import Shown
from lookdown.web.project.entries import current, drawn_in
from lookdown.web.project.shelf import Shelf, in_order

Kind = Literal["geojson", "csv", "jpg", "zip", "html", "mp4", "tif"]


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
        if entry.layer and entry.layer.checked:
            sure = tuple(replace(found, score=BY_A_PERSON) for found in answer.boxes)
            answer = replace(answer, boxes=sure)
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
    return total([row.answer for row in rows], names=_names(rows))


def cover_of(rows: Sequence[Row]) -> dict[str, Any] | None:
    """None unless they are shares or areas of the ground."""
    if (added := cover_total([row.answer for row in rows], names=_names(rows))) is None:
        return None
    each = (
        f"{one.label} {one.answer}" + f", {in_unit(one.area or 0, 'm2')}" * bool(one.area)
        for one in added.classes
    )
    return added.to_dict() | {"cover": "; ".join(each) or "unknown"}


def _names(rows: Sequence[Row]) -> dict[str, str]:
    return {row.answer.image: row.name for row in rows}


def on_the_ground(rows: Sequence[Row]) -> dict[str, Any]:
    """For the map: where the pixels put each picture, and each object as [longitude, latitude, doubtful]."""
    of_videos = [[*np.mean(one.ground, 0), False] for row in rows for one in row.answer.boxes if one.ground]
    rows = [row for row in rows if not row.answer.is_of_video]
    if not any(row.answer.boxes for row in rows):
        return {"footprints": {}, "objects": of_videos}
    objects, footprints, spots = ground_objects([row.answer for row in rows]), {}, []
    for row, place, shown in zip(rows, objects.layout.places, objects.once_each(), strict=True):
        if place.origin:
            points = place.to_lonlat(
                place.to_plane(np.array([*place.shot.corners, *(one.box.centre for one in shown)]))
            )
            points[:, 0] = np.unwrap(points[:, 0], period=360)
            lonlats = points.round(7).tolist()
            footprints[row.entry.picture] = lonlats[:4]
            spots += [
                [*at, bool(objects.doubtful[(one.id or 0) - 1])]
                for at, one in zip(lonlats[4:], shown, strict=True)
            ]
    return {"footprints": footprints, "objects": spots + of_videos}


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
    elif kind == "tif":
        exports.write_mask(path, [rows[0].answer])
    elif kind in ("jpg", "mp4"):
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
        lower_bound=added.lower_bound,
        range=added.range,
        zone="all images",
    )


def _write_geojson(path: Path, rows: Sequence[Row], added: Total | None) -> str:
    """A feature for each object of the total. One that cannot be placed has no geometry."""
    names, by_name = _names(rows), {row.name: row for row in rows}
    if added and added.count is not None:
        features = exports.features_of([row.answer for row in rows], names)
    else:
        features = []
        for row in rows:
            with row.shown.naming() if row.shown else nullcontext():
                features += (
                    exports.features_of([row.answer], names)
                    if row.shown
                    else exports.features_at(None, row.named)
                )
    drawn = {name: [[round(at, 1) for at in box] for box in row.drawn] for name, row in by_name.items()}
    for about in (feature["properties"] for feature in features if "box" in feature["properties"]):
        row = by_name[about["image"]]
        about |= {
            "zone": _part(row.answer.region),
            "drawn_by_hand": about["box"] in drawn[row.name],
            "checked": row.checked,
        }
    unplaced = exports.unplaced_in(features)
    if not any(feature["geometry"] for feature in features):
        why = "no image with boxes has a position on the ground" if features else "there are no boxes"
        raise Refusal(400, f"Nothing to download: {why}.")
    exports.write_features(path, features)
    return f"In the file, but with no position: the boxes of {some_names(unplaced, 1)}." if unplaced else ""


def _write_annotations(path: Path, rows: Sequence[Row]) -> str:
    marked = [
        Marked(row.shown, layer.label, layer.region, [one.box for one in row.answer.boxes], row.drawn)
        for row in sorted(rows, key=lambda row: row.entry.revision)
        if row.shown and (layer := row.entry.layer)
    ]
    missing = [row.name for row in rows if not row.shown]
    if not marked:
        raise Refusal(400, f"Nothing to download: {some_names(missing, 1)} cannot be found.")
    write_annotations(path, marked)
    return f"Left out, since the file is missing: {some_names(missing, 1)}." if missing else ""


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
        names=_names(rows),
        bands=bands,
    )
    write_text(path, page)
