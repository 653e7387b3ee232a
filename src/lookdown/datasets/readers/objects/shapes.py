"""Turned boxes, outlines and points, as the upright boxes of an annotation's objects."""

from collections.abc import Iterable, Sequence
from math import cos, hypot, isfinite, radians, sin
from typing import NamedTuple

from lookdown.core.boxes import Box
from lookdown.datasets.annotations import Annotation, Object
from lookdown.datasets.readers.source import Broken, NotInImage, Source, add_box


class Shape(NamedTuple):
    where: str
    label: str
    box: Box
    """A point has no width and no height."""
    group: object = None
    """Shapes of one class and group are parts of one object."""
    difficult: bool = False
    outlines: tuple[object, ...] = ()


def is_true(value: object) -> bool:
    return str(value).strip().lower() in ("1", "1.0", "2", "true", "yes")


def around(points: Iterable[Sequence[float]]) -> Box:
    """A level or plumb line is given a pixel's thickness."""
    if not (pairs := list(points)) or not all(len(pair) == 2 and isfinite(sum(pair)) for pair in pairs):
        raise Broken("the points are not pairs of numbers")
    xs, ys = zip(*pairs, strict=True)
    x1, y1, x2, y2 = min(xs), min(ys), max(xs), max(ys)
    across, down = 0.5 * (x1 == x2 and y1 < y2), 0.5 * (y1 == y2 and x1 < x2)
    return Box(x1 - across, y1 - down, x2 + across, y2 + down)


def polygon(points: Iterable[Sequence[float]]) -> tuple[list[float]]:
    """As a shape's `outlines`."""
    return ([value for point in points for value in point],)


def _turn(degrees: float) -> tuple[float, float]:
    if not isfinite(degrees):
        raise Broken("the rotation is not a finite number")
    return round(cos(radians(degrees)), 15), round(sin(radians(degrees)), 15)


def turned(box: Box, degrees: float, pivot: tuple[float, float] | None = None) -> Box:
    """Clockwise, about its centre unless a pivot is given."""
    if not degrees:
        return box
    (x, y), (along, across) = pivot or box.centre, _turn(degrees)
    offsets = [(edge_x - x, edge_y - y) for edge_x in box[::2] for edge_y in box[1::2]]
    return around((x + dx * along - dy * across, y + dx * across + dy * along) for dx, dy in offsets)


def ellipse(x: float, y: float, radius_x: float, radius_y: float, degrees: float = 0) -> Box:
    along, across = _turn(degrees)
    half_x, half_y = hypot(radius_x * along, radius_y * across), hypot(radius_x * across, radius_y * along)
    return Box(x - half_x, y - half_y, x + half_x, y + half_y)


def add_shapes(source: Source, annotation: Annotation, file: str, shapes: Sequence[Shape]) -> None:
    objects: dict[object, Shape] = {}
    boxed = {shape.group for shape in shapes if shape.box.width} - {None}
    for position, shape in enumerate(shapes):
        if not shape.box.width and shape.group in boxed:
            continue  # a keypoint
        key = position if shape.group is None else (shape.label, shape.group)
        if part := objects.get(key):
            shape = shape._replace(box=around([part.box[:2], part.box[2:], shape.box[:2], shape.box[2:]]))
            shape = shape._replace(outlines=part.outlines + shape.outlines)
        objects[key] = shape
    for where, label, box, _, difficult, outlines in objects.values():
        try:
            if box.width or box.height or not label:
                add_box(annotation, label, *box, difficult, outlines)
            elif 0 <= box.x1 <= annotation.width and 0 <= box.y1 <= annotation.height:
                annotation.objects.append(Object(label, *box, difficult))
            else:
                raise NotInImage("the point lies outside the image")
        except Broken as error:
            source.lose(annotation, label, file, where, error)
