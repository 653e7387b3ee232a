"""Label Studio's JSON and JSON-MIN exports. Coordinates are hundredths of the image."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import msgspec
from msgspec import Struct

from lookdown.core.boxes import Box
from lookdown.datasets.annotations import Annotation, LabelSet
from lookdown.datasets.readers.listing import is_picture
from lookdown.datasets.readers.objects.shapes import Shape, add_shapes, around, ellipse, turned
from lookdown.datasets.readers.paths import name_of
from lookdown.datasets.readers.source import Broken, Side, Source, class_name, scene_name

_Fields = dict[str, Any]
_SIZE = ("original_width", "original_height")
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")


class _Result(Struct):
    value: _Fields = {}
    id: str | int | None = None
    original_width: Any = None
    original_height: Any = None


class _Answer(Struct):
    """One person's work on one image."""

    result: list[_Result]
    was_cancelled: bool | None = False
    ground_truth: bool | None = False


class _Task(Struct):
    data: _Fields
    annotations: list[_Answer]


class _Region(Struct, rename={"radius_x": "radiusX", "radius_y": "radiusY"}):
    original_width: Side = 0
    original_height: Side = 0
    x: float | None = None
    y: float | None = None
    width: float | None = None
    height: float | None = None
    radius_x: float | None = None
    radius_y: float | None = None
    rotation: float | None = None
    points: list[tuple[float, float]] | None = None


def recognises(source: Source, file: str) -> bool:
    outline = source.outline(file)
    tasks = [msgspec.json.decode(raw) for raw in outline[:20]] if isinstance(outline, list) else []
    return any(
        isinstance(task, dict) and (task.keys() >= {"data", "annotations"} or any(_short_regions(task)))
        for task in tasks
    )


def _short_regions(task: _Fields) -> Iterator[_Fields]:
    """JSON-MIN lists them under the name of the control that drew them."""
    for regions in task.values():
        if isinstance(regions, list):
            yield from (one for one in regions if isinstance(one, dict) and "original_width" in one)


def read(source: Source, files: list[str]) -> list[Annotation]:
    tagged: list[tuple[Annotation, list[str]]] = []
    for file in files:
        with source.reading(file):
            if not isinstance(tasks := source.outline(file), list):
                raise Broken("Label Studio's export is a list of tasks")
            for position, raw in enumerate(tasks):
                with source.reading(file, where := f"task {position + 1}"):
                    tagged += _read_task(source, file, where, msgspec.json.decode(raw, type=_Fields))
    source.use_tags(tagged)
    return [annotation for annotation, _ in tagged]


def _read_task(
    source: Source, file: str, where: str, task: _Fields
) -> Iterator[tuple[Annotation, list[str]]]:
    if "data" in task:
        full = msgspec.convert(task, _Task, strict=False)
        done = [answer for answer in full.annotations if not answer.was_cancelled]
        data, answers = full.data, [*map(_regions, [one for one in done if one.ground_truth] or done)]
    else:
        regions = list(_short_regions(task))
        data, answers = task, [regions] if regions or task.get("annotation_id") else []
    for regions in answers:
        drawn = [region for region in regions if region.keys() & {"x", "points", "rle"}]
        sized = msgspec.convert(
            {key: drawn[0][key] for key in _SIZE if drawn and drawn[0].get(key)}, _Region, strict=False
        )
        size = int(sized.original_width), int(sized.original_height)
        if annotation := source.annotate(_image(source, file, where, data), source.split_of(file), *size):
            annotation.labelled_by(LabelSet("label-studio", file, frozenset()))
            add_shapes(source, annotation, file, list(_shapes(source, file, where, annotation, drawn)))
            tags = [tag for region in regions if region not in drawn for tag in _texts(region, "choices")]
            yield annotation, list(map(scene_name, tags))


def _regions(answer: _Answer) -> list[_Fields]:
    """A shape and its class may be two results with one id."""
    regions: defaultdict[object, _Fields] = defaultdict(dict)
    for position, result in enumerate(answer.result):
        key = (result.id or position, str([result.value.get(part) for part in ("x", "y", "points")]))
        regions[key] |= result.value | {side: getattr(result, side) for side in _SIZE}
    return list(regions.values())


def _texts(region: _Fields, ending: str) -> list[str]:
    lists = (value for key, value in region.items() if key.endswith(ending) and isinstance(value, list))
    return list(dict.fromkeys(str(text) for value in lists for text in value))


def _image(source: Source, file: str, where: str, data: _Fields) -> str | None:
    """From a URL, a path in local storage, or an upload, which the server gives a prefix."""
    for value in (data.get("image"), *data.values()):
        name = unquote(str(value).rpartition("?d=")[2].partition("?")[0]).strip()
        if isinstance(value, str) and is_picture(name):
            if "/upload/" in f"/{name}":
                name = name_of(name)
                name = name if source.pictures.named(name, file) else _UPLOAD_PREFIX.sub("", name)
            return source.image_named(name, file, where)
    raise Broken("its data name no image")


def _shapes(
    source: Source, file: str, task: str, annotation: Annotation, regions: list[_Fields]
) -> Iterator[Shape]:
    for position, region in enumerate(regions, 1):
        label, where = "", f"{task}, region {position}"
        try:
            for name in _texts(region, "labels") or [""]:
                label = class_name(name)
                yield Shape(where, label, _box(region, annotation.width / 100, annotation.height / 100))
        except (Broken, msgspec.ValidationError) as error:
            source.lose(annotation, label, file, where, error)


def _box(fields: _Fields, across: float, down: float) -> Box:
    region = msgspec.convert({key: fields[key] for key in fields.keys() - _SIZE}, _Region, strict=False)
    if region.points:
        return around((x * across, y * down) for x, y in region.points)
    if region.x is None or region.y is None:
        raise Broken("a brush mask is not read" if "rle" in fields else "it has no position")
    x, y, rotation = region.x * across, region.y * down, region.rotation or 0
    if region.radius_x and region.radius_y:
        return ellipse(x, y, region.radius_x * across, region.radius_y * down, rotation)
    if "keypointlabels" in fields or "height" not in fields:  # a point's width is that of its dot
        return Box(x, y, x, y)
    if not (region.width and region.height):
        raise Broken("the box has no width or height")
    return turned(Box(x, y, x + region.width * across, y + region.height * down), rotation, (x, y))
