"""LabelMe, and the tools that write its JSON: a file for each image."""

from collections.abc import Iterator
from math import dist
from typing import Any

import msgspec
from msgspec import Raw, Struct

from lookdown.core.boxes import Box
from lookdown.datasets.annotations import Annotation, LabelSet
from lookdown.datasets.readers.objects.shapes import Shape, add_shapes, around, ellipse, is_true, polygon
from lookdown.datasets.readers.paths import folder_of
from lookdown.datasets.readers.source import Broken, Side, Source, class_name, scene_name


class _File(Struct, rename="camel"):
    shapes: list[Raw]
    image_path: str | None = None
    image_width: Side | None = None
    image_height: Side | None = None
    flags: dict[str, Any] | None = None


class _Shape(Struct):
    label: str | int
    points: Raw
    shape_type: str | None = None
    group_id: float | str | None = None
    difficult: Any = None
    flags: dict[str, Any] | None = None


def recognises(source: Source, file: str) -> bool:
    outline = source.outline(file)
    return isinstance(outline, dict) and "shapes" in outline and "imagePath" in outline


def read(source: Source, files: list[str]) -> list[Annotation]:
    tagged = list(_tagged(source, files))
    source.use_tags(tagged)
    return [annotation for annotation, _ in tagged]


def _tagged(source: Source, files: list[str]) -> Iterator[tuple[Annotation, list[str]]]:
    for file in files:
        with source.reading(file):
            content = msgspec.json.decode(msgspec.json.encode(source.outline(file)), type=_File, strict=False)
            source.forget_outline(file)  # it may hold the whole image
            size = int(content.image_width or 0), int(content.image_height or 0)
            image = source.image_of(file, content.image_path or "")
            if annotation := source.annotate(image, source.split_of(folder_of(file)), *size):
                annotation.labelled_by(LabelSet("labelme", folder_of(file)))
                add_shapes(source, annotation, file, list(_shapes(source, file, annotation, content.shapes)))
                yield annotation, [scene_name(name) for name, on in (content.flags or {}).items() if on]


def _shapes(source: Source, file: str, annotation: Annotation, raws: list[Raw]) -> Iterator[Shape]:
    for position, raw in enumerate(raws):
        label, where = "", f"shapes[{position}]"
        try:
            shape = msgspec.json.decode(raw, type=_Shape)
            label = class_name(str(shape.label))
            difficult = is_true(shape.difficult or (shape.flags or {}).get("difficult"))
            points = msgspec.json.decode(shape.points, type=list[tuple[float, float]], strict=False)
            kind = (shape.shape_type or "polygon").strip().lower()
            outlines = polygon(points) if kind == "polygon" else ()
            yield Shape(where, label, _box(kind, points), shape.group_id, difficult, outlines)
        except (Broken, msgspec.DecodeError) as error:
            source.lose(annotation, label, file, where, error)


def _box(kind: str, points: list[tuple[float, float]]) -> Box:
    if kind == "circle" and len(points) == 2:  # its centre, and a point on its rim
        return ellipse(*points[0], dist(*points), dist(*points))
    if kind != "point" and len(set(points)) < 2:
        raise Broken(f"a {kind} needs more points")
    return around(points)
