"""Layers of points and shapes laid over georeferenced images: a file for each image, or one for several."""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from lookdown.core.boxes import Box
from lookdown.core.errors import LookdownError, first_line
from lookdown.datasets.annotations import Annotation, LabelSet
from lookdown.datasets.readers.objects.shapes import Shape, add_shapes, around
from lookdown.datasets.readers.paths import folder_of, stem_of, suffix_of
from lookdown.datasets.readers.source import Broken, Source
from lookdown.imagery import LabelledPath, open_picture

if TYPE_CHECKING:
    from lookdown.datasets.readers.objects.layers import Layer
    from lookdown.imagery.georeference import Georeference

_WGS84 = "EPSG:4326"
_EDGE = np.linspace(-0.05, 1.05, 5)
"""Shares of an image's side. The margin allows for edges that curve on the globe."""


def is_geojson(source: Source, file: str) -> bool:
    outline = source.outline(file)
    return isinstance(outline, dict) and "type" in outline and bool(outline.keys() & {"features", "geometry"})


def read(source: Source, files: list[str]) -> Iterator[Annotation]:
    from lookdown.datasets.readers.objects.layers import read_layers

    place_of = cache(partial(_georeference, source))
    paired = {file for file in files if source.pictures.has_stem(stem_of(file))}
    paired_folders, series = set(map(folder_of, paired)), set(map(_without_numbers, paired))
    for file in files:
        # site4.geojson beside site3.geojson is for one image too, even if that is missing.
        own = file in paired or _without_numbers(file) in series
        images = (
            list(filter(None, [source.image_beside(file)])) if own else _images_near(source, file, place_of)
        )
        if own and not images:
            continue
        with source.reading(file):
            layers = read_layers(source, file)
            if not source.pictures.by_folder:
                source.missing_image(file, "", "no image to lay it over")
                continue
            if not (places := {image: place for image in images if (place := place_of(image))}):
                raise Broken("its image has no georeference, so map coordinates cannot be placed on it")
            for layer in layers:
                with source.reading(file, layer.name if len(layers) > 1 else ""):
                    annotations = list(_lay_over(source, layer, places, own))
                    if annotations or not layer.labels:
                        yield from _labelled(source, layer, annotations, own and len(layers) == 1)
                    elif not own and folder_of(file) in paired_folders:
                        source.missing_image(file, "", f"no image lies under {layer.name}")
                    else:
                        system = layer.crs or "the image's own system"
                        raise Broken(
                            f"no feature lies on an image when read as {system}; check the file's crs"
                        )


def _without_numbers(file: str) -> str:
    return f"{folder_of(file)}/{re.sub(r'[0-9]+', '0', stem_of(file))}"


def _labelled(source: Source, layer: "Layer", annotations: list[Annotation], own: bool) -> list[Annotation]:
    kind, folder = suffix_of(layer.file), folder_of(layer.file)
    name = layer.file if layer.name == stem_of(layer.file) else f"{layer.file}:{layer.name}"
    label_set = LabelSet(kind, folder, None, True) if own else LabelSet(kind, name, frozenset(), True)
    for annotation in annotations:
        annotation.labelled_by(label_set)
        annotation.split = source.split_of(folder if own else layer.file)
        annotation.uncounted += tuple(sorted(layer.lost))
    return annotations


def _georeference(source: Source, image: str) -> "Georeference | None":
    if not source.size_of(image):
        return None
    try:
        with open_picture(LabelledPath(image)) as picture:
            return picture.georeference
    except LookdownError as error:
        source.skip(image, "", first_line(error))
        return None


def _images_near(source: Source, file: str, place_of: Callable[[str], object]) -> list[str]:
    """The one that it is named after, or else the closest folder's: june/tents.shp is not for July."""
    if named := source.pictures.beside(file, source.pictures.stem_leading(stem_of(file))):
        return named
    folder = file
    while folder:
        folder = folder_of(folder) if folder.startswith(f"{source.root}/") else ""
        below = (
            found for name, found in source.pictures.by_folder.items() if f"{name}/".startswith(f"{folder}/")
        )
        if images := [image for found in below for image in found if place_of(image)]:
            return images
    return []


def _lay_over(
    source: Source, layer: "Layer", places: dict[str, "Georeference"], own: bool
) -> Iterator[Annotation]:
    """Each image projects only the shapes that an index finds near it."""
    import shapely
    from pyproj import Transformer
    from pyproj.exceptions import ProjError

    shapes, placed = np.array(layer.shapes, dtype=object), set[int]()
    index, crs = shapely.STRtree(shapes), layer.crs or next(iter(places.values())).crs
    try:
        to_layer = Transformer.from_crs(_WGS84, crs, always_xy=True)
        for image, place in places.items():
            annotation = Annotation(image, *source.sizes[image])
            grid = np.meshgrid(_EDGE * annotation.width, _EDGE * annotation.height)
            with np.errstate(all="ignore"):
                xs, ys = to_layer.transform(*place.to_lonlat(*(axis.ravel() for axis in grid)))
                near = np.arange(len(shapes)) if own else np.sort(index.query(_envelope(xs, ys)))
                in_pixels = shapely.transform(
                    shapes[near], partial(place.to_pixels, crs=crs), interleaved=False
                )
                boxes = list(_visible(in_pixels, Box(0, 0, annotation.width, annotation.height)))
            seen = {row: box for row, box in zip(near.tolist(), boxes, strict=True) if box}
            placed.update(seen)
            # A layer that misses an image altogether must not become a count of zero.
            if seen or (own and not layer.labels):
                found = [
                    Shape(layer.places[row], layer.labels[row], box, outlines=(shape,) * bool(shape.area))
                    for row, box, shape in zip(near.tolist(), boxes, in_pixels, strict=True)
                    if box
                ]
                add_shapes(source, annotation, layer.file, found)
                yield annotation
    except ProjError as error:
        raise Broken(first_line(error)) from None
    for row in sorted(set(range(len(shapes))) - placed) if placed else ():
        source.skip(layer.file, layer.places[row], "it lies outside the image")


def _envelope(xs: Any, ys: Any) -> Any:
    """With a margin as wide as itself, which for an image across 180 degrees takes in both its halves."""
    import shapely

    if not np.isfinite(xs + ys).all():
        return shapely.box(-1e30, -1e30, 1e30, 1e30)
    margin = np.ptp(xs) / 2
    return shapely.box(xs.min() - margin, ys.min(), xs.max() + margin, ys.max())


def _visible(shapes: Any, bounds: Box) -> Iterator[Box | None]:
    """The box of what the image shows of each shape. A slanting one may miss a tile that its box meets."""
    import shapely

    frame = shapely.box(*bounds)
    for shape, (x1, y1, x2, y2) in zip(shapes, shapely.bounds(shapes).tolist(), strict=True):
        if bounds.contains(x1, y1) and x2 <= bounds.x2 and y2 <= bounds.y2:
            yield around([(x1, y1), (x2, y2)])
        elif np.isfinite(x1 + y1 + x2 + y2) and x1 < bounds.x2 and y1 < bounds.y2 and x2 > 0 and y2 > 0:
            part = shapely.make_valid(shape).intersection(frame)
            # A shape that ends on the edge leaves a sliver beyond it, by rounding.
            shown = not part.is_empty and (not shape.area or part.area > 0.01 * part.length)
            yield around([part.bounds[:2], part.bounds[2:]]) if shown else None
        else:
            yield None
