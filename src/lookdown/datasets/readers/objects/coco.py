"""COCO boxes and captions, HIT-UAV's variant, and MDETR-style referring expressions such as RefDrone's."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw, Struct

from lookdown.core.boxes import Box
from lookdown.datasets.annotations import Annotation, Expression, LabelSet, Object, Outline
from lookdown.datasets.readers.conditions import set_conditions
from lookdown.datasets.readers.objects.shapes import is_true, turned
from lookdown.datasets.readers.rows import numbers
from lookdown.datasets.readers.source import (
    Broken,
    Side,
    Source,
    add_box,
    class_name,
    class_names,
    clipped,
    is_whole_number,
)

Id = int | float | str


class _Image(Struct, gc=False):
    id: Id
    file_name: str = ""
    filename: str = ""
    width: Side | None = None
    height: Side | None = None
    caption: str = ""
    split: str | None = None
    video_id: Id | None = None
    altitude: Any = None
    weather: Any = None
    lighting: Any = None


class _Label(Struct, gc=False):
    image_id: Id
    category_id: Id | None = None
    bbox: tuple[float, ...] | None = None
    segmentation: Raw = Raw()
    iscrowd: bool | None = False
    ignore: bool | None = False
    attributes: Any = None
    empty: bool = False
    caption: str = ""


class _Owner(Struct, gc=False):
    """As much of a broken label as says whose count it spoils."""

    image_id: Any = None
    category_id: Any = None


class _Category(Struct):
    id: Id
    name: str


_read_image = msgspec.json.Decoder(_Image, strict=False).decode
_read_label = msgspec.json.Decoder(_Label, strict=False).decode


def _kind(source: Source, file: str) -> str:
    outline = source.outline(file)
    if not isinstance(outline, dict) or "images" not in outline or not (key := _labels_key(outline)):
        return ""
    if b'"caption"' in bytes(memoryview(outline["images"])[:2000]):
        return "expressions"
    return "captions" if b'"caption"' in bytes(memoryview(outline[key])[:2000]) else "boxes"


def recognises(kind: str, source: Source, file: str) -> bool:
    return _kind(source, file) == kind


def _labels_key(outline: dict[str, Raw]) -> str:
    return next((key for key in ("annotations", "annotation") if key in outline), "")


def read(source: Source, files: list[str]) -> Iterator[Annotation]:
    for file in files:
        with source.reading(file):
            yield from _read_file(source, file)


def _read_file(source: Source, file: str) -> Iterator[Annotation]:
    outline, kind = source.outline(file), _kind(source, file)
    if not kind or not isinstance(outline, dict):
        raise Broken('COCO needs the keys "images" and "annotations"')
    try:
        categories = msgspec.json.decode(outline.get("categories", b"[]"), type=list[_Category])
    except msgspec.DecodeError as error:
        raise Broken(f"categories: {error}") from None
    names = _names(source, file, categories)
    images = _images(source, file, outline["images"], kind)
    label_set = LabelSet("coco", file, class_names(names.values()))
    for found in filter(None, images.values()) if kind == "boxes" else ():
        found.labelled_by(label_set)
    by_id = _under_both_spellings(images)
    key = _labels_key(outline)
    for position, raw in enumerate(msgspec.json.decode(outline[key], type=list[Raw])):
        try:
            label = _read_label(raw)
            if label.image_id not in by_id:
                raise Broken(f"image_id {label.image_id} is not in images")
            if (annotation := by_id[label.image_id]) is None:
                continue
            if kind == "boxes":
                _add_object(annotation, label, names)
            elif kind == "captions":
                annotation.captions.append(_caption(label))
            elif not label.empty:
                # These files number classes unreliably (RefDrone is off by one), so none is kept.
                annotation.expressions[0].objects.append(clipped(annotation, "", *_edges(label)))
        except (Broken, msgspec.DecodeError) as error:
            owner, name = _owner(raw, by_id, names)
            source.lose(owner or Annotation(""), name, file, f"{key}[{position}]", error)
    # An expression that lost one of its boxes has no right answer.
    return (found for found in images.values() if found and not (found.expressions and found.uncounted))


def _names(source: Source, file: str, categories: list[_Category]) -> dict[Any, str]:
    names: dict[Id, str] = {}
    for category in categories:
        first = names.setdefault(str(category.id), category.name)
        if first and class_names([first]) != class_names([category.name]):
            source.skip(file, "categories", f"the id {category.id} is both {first} and {category.name}")
            names[str(category.id)] = ""
    return _under_both_spellings({category.id: names[str(category.id)] for category in categories})


def _images(source: Source, file: str, raws: Raw, kind: str) -> dict[Id, Annotation | None]:
    images: dict[Id, Annotation | None] = {}
    split = source.split_of(file)
    for position, raw in enumerate(msgspec.json.decode(raws, type=list[Raw])):
        where = f"images[{position}]"
        try:
            image = _read_image(raw)
            if image.id in images:
                images[image.id] = None
                raise Broken(f"two images have the id {image.id}, so their labels cannot be told apart")
            images[image.id] = None
            if not (name := image.file_name or image.filename):
                raise Broken("file_name is missing")
            caption = _caption(image) if kind == "expressions" else ""
            path = source.image_named(name, file, where)
            own_split = source.split_of(image.split) if image.split else split
            if annotation := source.annotate(path, own_split, int(image.width or 0), int(image.height or 0)):
                images[image.id] = annotation
                if kind == "expressions":
                    annotation.expressions.append(Expression(caption, []))
                if image.video_id is not None:
                    annotation.sequence = f"video {image.video_id}"
                if image.altitude or image.weather or image.lighting:
                    set_conditions(annotation, image.altitude, image.weather, image.lighting)
        except (Broken, msgspec.DecodeError) as error:
            source.skip(file, where, str(error))
    return images


def _caption(record: _Image | _Label) -> str:
    if not record.caption.strip():
        raise Broken("caption is missing")
    return record.caption


def _add_object(annotation: Annotation, label: _Label, names: dict[Any, str]) -> None:
    if label.category_id not in names:
        raise Broken(f"category_id {label.category_id} is not in categories")
    name = "" if label.ignore and not label.iscrowd else class_name(names[label.category_id])
    x1, y1, x2, y2 = _edges(label)
    shapes = [bytes(label.segmentation)] if len(label.segmentation) > len(b"[ [ ] ]") else []
    if label.iscrowd and name:
        annotation.crowds.append(crowd := clipped(annotation, name, x1, y1, x2, y2))
        annotation.outlines += [
            Outline(name, one, (annotation.width, annotation.height), crowd.box) for one in shapes
        ]
    elif name and x1 == x2 and y1 == y2 and 0 < x1 <= annotation.width and 0 < y1 <= annotation.height:
        annotation.objects.append(Object(name, x1, y1, x2, y2))  # a point
    else:
        add_box(annotation, name, x1, y1, x2, y2, is_true(_attribute(label, "difficult")), shapes)


def _attribute(label: _Label, name: str) -> Any:
    """As CVAT writes them."""
    return label.attributes.get(name) if isinstance(label.attributes, dict) else None


def _edges(label: _Label) -> tuple[float, float, float, float]:
    if label.bbox and len(label.bbox) == 4:
        left, top, width, height = label.bbox
        if label.attributes and (rotation := _attribute(label, "rotation")):
            [degrees] = numbers([str(rotation)], ["rotation"])
            return turned(Box(left, top, left + width, top + height), degrees)
        return left, top, left + width, top + height
    try:
        outlines = msgspec.json.decode(label.segmentation, type=list[list[float]])
        xs, ys = ([value for outline in outlines for value in outline[axis::2]] for axis in (0, 1))
        return min(xs), min(ys), max(xs), max(ys)
    except (ValueError, msgspec.DecodeError):
        raise Broken("bbox is not four numbers: left, top, width, height") from None


def _owner(
    raw: Raw, images: dict[Any, Annotation | None], names: dict[Any, str]
) -> tuple[Annotation | None, str]:
    try:
        owner = msgspec.json.decode(raw, type=_Owner)
    except msgspec.DecodeError:
        return None, ""
    annotation = images.get(str(owner.image_id))
    try:
        return annotation, class_name(names.get(str(owner.category_id), ""))
    except Broken:
        return annotation, ""


def _under_both_spellings(by_id: dict[Id, Any]) -> dict[Any, Any]:
    """Exporters write an id as 7 in one list and as "7" in another."""
    as_text = {str(key): value for key, value in by_id.items()}
    return {int(key): value for key, value in as_text.items() if is_whole_number(key)} | as_text | by_id
