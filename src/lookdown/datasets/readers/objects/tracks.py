"""Tracks through a video's frames: MOT, VisDrone's MOT, UAVDT and UAV123. One frame in `every` is kept."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from math import isnan
from pathlib import Path
from typing import Any

from lookdown.core.bands import ALTITUDE_BANDS
from lookdown.datasets.annotations import ANY_CLASS, Annotation, LabelSet
from lookdown.datasets.readers import classes
from lookdown.datasets.readers.objects import visdrone
from lookdown.datasets.readers.paths import folder_of, name_of, stem_of
from lookdown.datasets.readers.rows import (
    Row,
    is_heading,
    is_number,
    label_if_any,
    numbers,
    rows_of,
    skip_row,
)
from lookdown.datasets.readers.source import Broken, Source, add_box, class_name, class_names

_TRACK = ("frame", "id", "left", "top", "width", "height")
_UAVDT_CLASSES = {1: "car", 2: "truck", 3: "bus"}
_MOT_CLASSES = {
    **dict.fromkeys((-1, 1), "pedestrian"),
    **dict(enumerate(("person", "car", "bicycle", "motorbike", "other vehicle", "person"), 2)),
    **dict.fromkeys(range(8, 14), "ignore"),  # distractors, occluders, reflections and crowds
}
_LAST_NUMBER = re.compile(r"(\d+)\D*$")
_UAV123_START = re.compile(r"'name'\s*,\s*'(\w+)'.*?'startFrame'\s*,\s*(\d+)")
_ANY_FRAME = -2
"""Holds the rows whose frame is unreadable."""

_Rows = dict[int, list[tuple[int, Row]]]
"""The numbered lines of each frame."""


def is_uavdt(source: Source, file: str) -> bool:
    name = name_of(file).lower()
    if name.endswith("_gt.txt"):  # the same boxes without their classes, or else a plain MOT file
        return Path(f"{file[:-4]}_whole.txt").exists()
    return name.endswith(("_gt_whole.txt", "_gt_ignore.txt", "_attr.txt"))


def is_mot(file: str, row: Row) -> bool:
    return 6 <= len(row) <= 10 and all(map(is_number, row)) and name_of(folder_of(file)).lower() != "det"


def is_uav123(file: str, row: Row) -> bool:
    return len(row) == 4 and all(map(is_number, row))


def read_mot(source: Source, files: list[str]) -> Iterator[Annotation]:
    legends = classes.Legends(source, files)
    for file in files:
        in_own_folder = stem_of(file).lower() == "gt"
        sequence = (
            name_of(folder_of(file).removesuffix("/gt"))
            if in_own_folder
            else stem_of(file).removesuffix("_gt")
        )
        with source.reading(file):
            rows = _by_frame(source, file)
            legend = legends.of(file)
            widest = max((row for lines in rows.values() for _, row in lines), key=len, default=[])
            if not legend and len(widest) == 10 and "-1" not in widest[7:]:
                source.note("the tracks have ten columns, so their classes are read as VisDrone's")
                for annotation in _sample(source, file, sequence, rows, _add_visdrone, _visdrone_label):
                    visdrone.apply_ignore_rules(source, annotation)
                    yield annotation
                continue
            if not legend:
                source.note("no file names the tracks' classes, so they are MOTChallenge's; see --classes")
            shift = 0 in legend  # a plain list of names, which MOT numbers from 1
            names = {code + shift: name for code, name in legend.items() if isinstance(code, int)}
            label_of = partial(_mot_label, names or _MOT_CLASSES)
            add_row, declared = partial(_add_track, label_of, 1), class_names(names.values()) or None
            yield from _sample(source, file, sequence, rows, add_row, label_of, declared)


def read_uavdt(source: Source, files: list[str]) -> Iterator[Annotation]:
    named = {name_of(file).lower().replace(" ", ""): file for file in source.nearby}
    for file in files:
        sequence, _, ending = name_of(file).rpartition("_gt")
        if ending.lower() != "_whole.txt":
            continue
        ignore_file, attributes = (
            named.get(f"{sequence}_{end}.txt".lower()) for end in ("gt_ignore", "attr")
        )
        with source.reading(file):
            ignored = _by_frame(source, ignore_file) if ignore_file else {}
            add_row = partial(_add_track, _uavdt_label, 0)
            for annotation in _sample(source, file, sequence, _by_frame(source, file), add_row, _uavdt_label):
                for number, row in ignored.get(_frame_number(annotation.image), []):
                    with source.reading(ignore_file or file, f"line {number}"):
                        _add_track(lambda _: "", 0, annotation, row)
                visdrone.apply_ignore_rules(source, annotation)
                if attributes:
                    with source.reading(attributes):
                        _set_attributes(source, attributes, annotation)
                yield annotation


def read_uav123(source: Source, files: list[str]) -> Iterator[Annotation]:
    configs = [file for file in source.nearby if name_of(file).lower() == "configseqs.m"]
    for file in files:
        name = stem_of(file)
        part = None if _frame_folders(source, name) else re.fullmatch(r"(.+)_(\d+)", name)
        with source.reading(file):
            if name.endswith("_s"):
                source.accounted_for.update(_frames(source, file, name).values())
                raise Broken("the sequence is simulated")
            # The configuration lists the 30 and the 10 frames-per-second sets, in that order.
            starts = [
                int(n) for c in configs for key, n in _UAV123_START.findall(source.text(c)) if key == name
            ]
            if not starts and part and int(part[2]) > 1:
                raise Broken(
                    "it starts part-way through its video, and configSeqs.m is not here to say where"
                )
            start = starts[-1 if "10fps" in file else 0] if starts else 1
            lines = [(number, row) for number, row in rows_of(source.text(file)) if any(map(is_number, row))]
            rows = {frame: [line] for frame, line in enumerate(lines, start) if line[1][0].lower() != "nan"}
            label = class_name(re.sub(r"[\d_]+", " ", name).strip() or "object")
            add_row = partial(_add_target, label)
            for annotation in _sample(source, file, part[1] if part else name, rows, add_row, lambda _: ""):
                annotation.exhaustive, annotation.label_set = (
                    False,
                    None,
                )  # only the followed object is labelled
                yield annotation


def _sample(
    source: Source,
    file: str,
    sequence: str,
    rows: _Rows,
    add_row: Callable[[Annotation, Row], None],
    label_of: Callable[[Row], str],
    declared: frozenset[str] | None = None,
) -> Iterator[Annotation]:
    frames = _frames(source, file, sequence)
    source.accounted_for.update(frames.values())
    lost = tuple({label_if_any(label_of, row) or ANY_CLASS: None for _, row in rows.pop(_ANY_FRAME, [])})
    usable = sorted(rows.keys() & frames.keys())
    if len(usable) < len(rows):
        reason = f"no image for {len(rows) - len(usable)} of the {len(rows)} labelled frames of {sequence}"
        source.missing_image(file, "", reason)
    for frame in source.sampled(usable):
        if annotation := source.annotate(frames[frame], source.split_of(folder_of(file))):
            annotation.labelled_by(LabelSet("tracks", file, declared))
            annotation.sequence, annotation.uncounted = folder_of(annotation.image), lost
            for number, row in rows[frame]:
                try:
                    add_row(annotation, row)
                except Broken as error:
                    skip_row(source, annotation, file, number, row, label_of, error)
            yield annotation


def _by_frame(source: Source, file: str) -> _Rows:
    rows: _Rows = defaultdict(list)
    for number, row in rows_of(source.text(file)):
        if is_number(row[0]) and (frame := float(row[0])).is_integer() and frame >= 0:
            rows[int(frame)].append((number, row))
            continue
        source.skip(file, f"line {number}", f"frame is {row[0]!r}, not a whole number")
        if not is_heading(row):
            rows[_ANY_FRAME].append((number, row))
    return rows


def _frame_folders(source: Source, sequence: str) -> list[str]:
    wanted = sequence.lower()
    return [folder for folder in source.pictures.by_folder if wanted in folder.lower().split("/")[-2:]]


def _frames(source: Source, file: str, sequence: str) -> dict[int, str]:
    folders = _frame_folders(source, sequence)
    if not folders and len(source.pictures.by_folder) == 1 and stem_of(file).lower() in ("gt", "groundtruth"):
        folders = list(source.pictures.by_folder)
    if not folders:
        return {}
    parts = set(file.split("/"))
    nearest = max(folders, key=lambda folder: len(parts.intersection(folder.split("/"))))
    return {_frame_number(image): image for image in source.pictures.by_folder[nearest]}


def _frame_number(image: str) -> int:
    found = _LAST_NUMBER.search(Path(image).stem)
    return int(found[1]) if found else -1


def _add_track(label_of: Callable[[Row], str], origin: int, annotation: Annotation, row: Row) -> None:
    _, _, left, top, width, height = numbers(row, _TRACK)
    left, top = left - origin, top - origin
    add_box(annotation, label_of(row), left, top, left + width, top + height)


def _mot_label(names: dict[Any, str], row: Row) -> str:
    flag, number = numbers([*row[6:8], "1", "1"], ("flag", "class"))
    return classes.numbered_class(names, abs(number)) if flag else ""


def _uavdt_label(row: Row) -> str:
    if len(row) > 9 and all(map(is_number, row)):  # as where 1,100 was split in two
        raise Broken(f"{len(row)} numbers where UAVDT has 9")
    *_, number = numbers(row, (*_TRACK, "out of view", "occlusion", "class"))
    return classes.numbered_class(_UAVDT_CLASSES, number)


def _add_visdrone(annotation: Annotation, row: Row) -> None:
    visdrone.add_row(annotation, row[2:])


def _visdrone_label(row: Row) -> str:
    return visdrone.label_of(row[2:])


def _add_target(label: str, annotation: Annotation, row: Row) -> None:
    left, top, width, height = numbers(row, _TRACK[2:])
    if not isnan(left):
        add_box(annotation, label, left - 1, top - 1, left - 1 + width, top - 1 + height)


def _set_attributes(source: Source, file: str, annotation: Annotation) -> None:
    row = next((row for _, row in rows_of(source.text(file)) if not is_heading(row)), [])
    day, night, fog, *heights = numbers(row, ("daylight", "night", "fog", *ALTITUDE_BANDS))
    annotation.lighting = "day" if day else "night" if night else ""
    annotation.weather = "fog" if fog else "clear" if day else ""
    if sum(heights) == 1:
        annotation.altitude_band = ALTITUDE_BANDS[heights.index(max(heights))]
    annotation.split = annotation.split or source.split_of(folder_of(file))
