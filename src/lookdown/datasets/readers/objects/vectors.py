"""GeoJSON points and shapes over georeferenced images: a file for each image, or one for several."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from lookdown.core.errors import LookdownError, first_line
from lookdown.datasets.annotations import ANY_CLASS, Annotation, Object
from lookdown.datasets.readers.classes import given_legend, numbered_class
from lookdown.datasets.readers.paths import folder_of, stem_of, words_of
from lookdown.datasets.readers.source import Broken, Source, add_box, class_name
from lookdown.imagery import LabelledPath, open_picture
from lookdown.language.categories import Categories

_CLASS_KEYS = ("class", "class_name", "classname", "label", "category", "type", "class_id")


@dataclass
class _Layer:
    """The shapes of one file, with all their vertices in one array so that they are projected at once."""

    crs: str
    positions: list[int]
    labels: list[str]
    starts: NDArray[np.intp]
    vertices: NDArray[np.float64]
    lost: tuple[str, ...]


def recognises(source: Source, file: str) -> bool:
    outline = source.outline(file)
    return isinstance(outline, dict) and "features" in outline and "type" in outline


def read(source: Source, files: list[str]) -> Iterator[Annotation]:
    annotations: dict[str, Annotation] = {}
    one_for_each = {folder_of(file) for file in files if source.pictures.has_stem(stem_of(file))}
    everything = [image for images in source.pictures.by_folder.values() for image in images]
    for file in files:
        paired = source.pictures.has_stem(stem_of(file)) or (
            folder_of(file) in one_for_each and len(files) > 2
        )
        images = list(filter(None, [source.image_beside(file)])) if paired else everything
        if images:
            with source.reading(file):
                _lay_over(source, file, _layer(source, file, paired), images, paired, annotations)
    return iter(annotations.values())


def _lay_over(
    source: Source, file: str, layer: _Layer, images: list[str], paired: bool, into: dict[str, Annotation]
) -> None:
    placed = np.zeros(len(layer.labels), dtype=bool)
    georeferenced = False
    for image in images:
        if not (size := source.size_of(image)) or (boxes := _pixel_boxes(layer, image)) is None:
            continue
        georeferenced = True
        x1, y1, x2, y2 = boxes.T
        points = (x1 == x2) & (y1 == y2)
        inside = (
            (x1 < size[0]) & (y1 < size[1]) & np.where(points, (x2 >= 0) & (y2 >= 0), (x2 > 0) & (y2 > 0))
        )
        if not inside.any() and (layer.labels or not paired):
            continue  # a file that misses its image altogether must not become a count of zero
        placed |= inside
        split = source.split_of(folder_of(file) if paired else file)
        annotation = into.setdefault(image, Annotation(image, *size, split=split, exhaustive=True))
        annotation.uncounted += layer.lost
        for index in np.flatnonzero(inside):
            label = layer.labels[index]
            if not points[index]:
                with source.reading(file, f"features[{layer.positions[index]}]"):
                    add_box(annotation, label, *boxes[index].tolist())
            elif label:
                annotation.objects.append(Object(label, *boxes[index].tolist()))
    if not georeferenced:
        raise Broken("its image has no georeference, so map coordinates cannot be placed on it")
    if layer.labels and not placed.any():
        raise Broken(f"no feature lies on an image when read as {layer.crs}; check the file's crs")
    for index in np.flatnonzero(~placed):
        source.skip(file, f"features[{layer.positions[index]}]", "it lies outside the image")


def _pixel_boxes(layer: _Layer, image: str) -> NDArray[np.float64] | None:
    from pyproj.exceptions import ProjError

    xs, ys = layer.vertices.T

    try:
        with open_picture(LabelledPath(image)) as picture:
            if not picture.georeference:
                return None
            if not layer.labels:
                return np.empty((0, 4))
            with np.errstate(all="ignore"):
                pixels = np.column_stack(picture.georeference.to_pixels(xs, ys, layer.crs))
    except (ProjError, LookdownError) as error:
        raise Broken(first_line(error)) from None
    return np.hstack([extreme.reduceat(pixels, layer.starts) for extreme in (np.minimum, np.maximum)])


def _layer(source: Source, file: str, paired: bool) -> _Layer:
    content = msgspec.json.decode(msgspec.json.encode(source.outline(file)), type=dict[str, Any])
    if not isinstance(content.get("features"), list):
        raise Broken('GeoJSON needs a list under "features"')
    try:
        crs = str(content["crs"]["properties"]["name"])
    except (KeyError, TypeError):
        crs = "EPSG:4326"
    positions, labels, shapes, lost = [], [], [], set()
    for position, feature in enumerate(content["features"]):
        label = ""
        try:
            label = _label(source, file, paired, feature)
            for shape in _shapes(feature):
                positions.append(position)
                labels.append(label)
                shapes.append(shape)
        except Broken as error:
            source.skip(file, f"features[{position}]", str(error))
            lost.add(label or ANY_CLASS)
    starts = np.cumsum([0, *map(len, shapes)])[:-1]
    return _Layer(crs, positions, labels, starts, np.vstack([np.empty((0, 2)), *shapes]), tuple(sorted(lost)))


def _shapes(feature: dict[str, Any]) -> list[NDArray[np.float64]]:
    import shapely

    try:
        with np.errstate(invalid="raise"):
            geometry = shapely.geometry.shape(feature["geometry"])
    except (shapely.errors.ShapelyError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        raise Broken("geometry is missing or damaged") from None
    vertices = shapely.get_coordinates(geometry)
    if not len(vertices):
        raise Broken("geometry is empty")
    return list(vertices[:, None]) if geometry.geom_type == "MultiPoint" else [vertices]


def _label(source: Source, file: str, paired: bool, feature: Any) -> str:
    if not isinstance(feature, dict) or not isinstance(feature.get("properties") or {}, dict):
        raise Broken("not a GeoJSON feature")
    properties = {key.lower(): value for key, value in (feature.get("properties") or {}).items()}
    for key in _CLASS_KEYS:
        if key in properties:
            value = properties[key]
            if isinstance(value, int | float):
                return numbered_class(given_legend(source), value)
            return class_name(str(value or ""))
    if _KNOWN.knows(name := str(properties.get("name"))):
        return class_name(name)
    if names := given_legend(source):
        return class_name(next(iter(names.values())))
    # A layer is usually named for what it holds: trees.geojson, or urban-trees/json/.
    hints = words_of(source.shown(folder_of(file) if paired else file.rpartition(".")[0]))
    fallback = "object" if paired else stem_of(file)
    label = class_name(next((word for word in reversed(hints) if _KNOWN.knows(word)), fallback))
    source.note(f"features that name no class are called {label!r}; --classes gives another name")
    return label


_KNOWN = Categories()
