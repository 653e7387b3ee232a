"""AU-AIR: one JSON file, with a record of boxes and flight data for each frame."""

from collections.abc import Iterator

import msgspec
from msgspec import Raw, Struct

from lookdown.datasets.annotations import Annotation, LabelSet
from lookdown.datasets.readers.classes import numbered_class
from lookdown.datasets.readers.source import Broken, Source, add_box, class_names


class _File(Struct):
    categories: list[str]
    annotations: list[Raw]


class _Frame(Struct):
    image_name: str
    bbox: list[Raw]
    altitude: float | None = None
    """Millimetres."""


class _Box(Struct):
    top: float
    left: float
    height: float
    width: float
    number: int = msgspec.field(name="class")


def recognises(source: Source, file: str) -> bool:
    outline = source.outline(file)
    if not isinstance(outline, dict) or "images" in outline or "annotations" not in outline:
        return False
    return b'"image_name"' in bytes(memoryview(outline["annotations"])[:20000])


def read(source: Source, files: list[str]) -> Iterator[Annotation]:
    for file in files:
        with source.reading(file):
            content = msgspec.json.decode(source.text(file), type=_File)
            names = dict(enumerate(content.categories))
            for position, raw in enumerate(content.annotations):
                with source.reading(file, where := f"annotations[{position}]"):
                    frame = msgspec.json.decode(raw, type=_Frame, strict=False)
                    yield from _annotate(source, file, where, frame, names)


def _annotate(
    source: Source, file: str, where: str, frame: _Frame, names: dict[int, str]
) -> Iterator[Annotation]:
    if annotation := source.annotate(
        source.image_named(frame.image_name, file, where), source.split_of(file)
    ):
        annotation.labelled_by(LabelSet("au-air", file, class_names(names.values())))
        annotation.altitude = frame.altitude / 1000 if frame.altitude and frame.altitude > 0 else None
        annotation.sequence = "_".join(frame.image_name.split("_")[:2]) if "_x" in frame.image_name else ""
        for position, raw in enumerate(frame.bbox):
            label = ""
            try:
                box = msgspec.json.decode(raw, type=_Box, strict=False)
                label = numbered_class(names, box.number)
                add_box(annotation, label, box.left, box.top, box.left + box.width, box.top + box.height)
            except (Broken, msgspec.DecodeError) as error:
                source.lose(annotation, label, file, f"{where}.bbox[{position}]", error)
        yield annotation
