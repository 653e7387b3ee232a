"""YOLO boxes, oriented boxes and outlines: a text file for each image, in shares of its size."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from posixpath import join, normpath
from typing import Any

from lookdown.core.errors import LookdownError
from lookdown.core.files import MAX_TYPED_BYTES, read_start
from lookdown.datasets.annotations import SPLITS, Annotation
from lookdown.datasets.readers import classes
from lookdown.datasets.readers.classes import Legend
from lookdown.datasets.readers.paths import folder_of
from lookdown.datasets.readers.rows import Row, is_number, numbers, read_label_files
from lookdown.datasets.readers.source import Broken, Source, add_box

_BOX = ("class", "centre x", "centre y", "width", "height")
_LIMIT = 1.5
"""Tools let a box overhang the image a little. Anything larger is pixels."""


def recognises(row: Row) -> bool:
    if len(row) < 5 or not all(map(is_number, row)):
        return False
    return len(row) == 5 or all(abs(float(field)) <= _LIMIT for field in row[1:5])


def read(source: Source, files: list[str]) -> Iterator[Annotation]:
    configs = _configs(source)
    legends = classes.legend_files(source)
    for folder, group in groupby(files, folder_of):
        path, config = max(configs, key=lambda pair: _shared(pair[0], folder), default=("", {}))
        if config:
            names = classes.chosen_legend(source, partial(_names, path, config))
        else:
            names = classes.legend_for(source, folder, legends)
        if not names:
            source.note("no file names the YOLO classes, so they are numbered; name them with --classes")
        splits = _split_folders(path, config)
        label_of = _labeller(names)
        add_row = partial(_add_row, label_of, "kpt_shape" in config)
        for annotation in read_label_files(source, list(group), add_row, partial(_row_label, label_of)):
            annotation.split = splits.get(folder_of(annotation.image)) or annotation.split
            yield annotation


def _labeller(names: Legend) -> Callable[[str], str]:
    @cache
    def label_of(written: str) -> str:
        [number] = numbers([written], ["class"])
        return classes.numbered_class(names, number)

    return label_of


def _row_label(label_of: Callable[[str], str], row: Row) -> str:
    return label_of(row[0])


def _add_row(label_of: Callable[[str], str], has_keypoints: bool, annotation: Annotation, row: Row) -> None:
    if len(row) < 7 or has_keypoints:
        _, x, y, width, height = numbers(row, _BOX)
        x1, y1, x2, y2 = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    else:
        corners = (len(row) - 1) // 2  # a last, odd field is a confidence
        values = numbers(row, ("class", *("x", "y") * corners))
        xs, ys = values[1::2], values[2::2]
        x1, y1, x2, y2 = min(xs), min(ys), max(xs), max(ys)
    if x2 > _LIMIT or y2 > _LIMIT:
        raise Broken("the coordinates are not between 0 and 1; YOLO takes shares of the image, not pixels")
    across, down = annotation.width, annotation.height
    add_box(annotation, label_of(row[0]), x1 * across, y1 * down, x2 * across, y2 * down)


def _configs(source: Source) -> list[tuple[str, dict[str, Any]]]:
    found = []
    for file in source.nearby:
        if file[-5:].lower().endswith((".yaml", ".yml")) and "names" in read_start(
            Path(file), MAX_TYPED_BYTES
        ):
            config = classes.load_yaml(Path(file))
            if isinstance(config, dict) and "names" in config:
                found.append((file, config))
    return found


def _shared(config_file: str, folder: str) -> int:
    above = folder_of(config_file)
    return len(above) if f"{folder}/".startswith(f"{above}/") else 0


def _names(path: str, config: dict[str, Any]) -> Legend:
    try:
        return classes.legend_from(config["names"])
    except (ValueError, TypeError) as error:
        raise LookdownError(f"{path}: names: {error}") from None


def _split_folders(path: str, config: dict[str, Any]) -> dict[str, str]:
    """Folders that the config gives a split. Its `path` is often another machine's, so both are tried."""
    here = folder_of(path)
    bases = (here, join(here, str(config.get("path") or ".").replace("\\", "/")))
    splits: dict[str, str] = {}
    for split in SPLITS:
        entries = config.get(split) or []
        written = [
            str(entry).replace("\\", "/") for entry in (entries if isinstance(entries, list) else [entries])
        ]
        for folder in {normpath(join(base, entry)) for base in bases for entry in written}:
            # Giving one folder as both train and val is how YOLO users say that they have no split.
            splits[folder] = "" if folder in splits else split
    return splits
