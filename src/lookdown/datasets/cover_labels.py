"""The class of each pixel of a labelled picture, from its masks and outlines."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import shapely

from lookdown.core.boxes import Box
from lookdown.core.errors import LookdownError
from lookdown.core.masks import MISSING, Numbers, pixel_centres
from lookdown.datasets.annotations import Annotation, Outline
from lookdown.datasets.load import Data, load_annotations
from lookdown.datasets.readers.masks import mask_values

REST = "other"


def cover_annotations(data: Data) -> dict[str, list[Annotation]]:
    """By split: those with a mask or outlines, and those of the same sources that show no class."""
    annotations, by_split = load_annotations(data), defaultdict(list)
    outlined = {one.source for one in annotations if one.outlines}
    for one in annotations:
        if one.masks or one.outlines or (one.source in outlined and one.exhaustive and not one.objects):
            by_split[one.split].append(one)
    if not any(map(classes_in, by_split.values())):
        raise LookdownError(
            f"{data}: has no masks or polygons; boxes and points do not say what covers the ground"
        )
    return dict(by_split)


def classes_in(annotations: Sequence[Annotation]) -> list[str]:
    found = {
        name for one in annotations for name in (*(one.areas or ()), *(own.label for own in one.outlines))
    }
    return sorted(found - {REST})


class CoverLabels:
    """n for the n-th of `classes`, 0 for any other ground, and `MISSING` where nobody has said."""

    def __init__(self, annotation: Annotation, classes: Sequence[str]) -> None:
        self.annotation, self._numbers = annotation, {name: n for n, name in enumerate(classes, 1)}

    def read(self, box: Box, size: tuple[int, int]) -> Numbers:
        from rasterio import Affine, features

        one = self.annotation
        is_complete = one.exhaustive and not (one.uncounted or self._numbers.keys() & {*one.unsought})
        numbers = np.full(size[::-1], 0 if is_complete else MISSING, np.uint8)
        xs, ys = pixel_centres(box, size)
        for values in self._rasters:
            rows, columns = ys / one.height * values.shape[0], xs / one.width * values.shape[1]
            own = values[rows.astype(int)][:, columns.astype(int)]
            np.copyto(numbers, own, where=(own != MISSING) & ((own > 0) | (numbers == MISSING)))
        shapes, index = self._shapes
        near = [shapes[row] for row in sorted(index.query(shapely.box(*box)))]
        if near:
            to_pixels = Affine(box.width / size[0], 0, box.x1, 0, box.height / size[1], box.y1)
            features.rasterize(near, out=numbers, transform=to_pixels)
        return numbers

    @cached_property
    def _rasters(self) -> list[Numbers]:
        made, runs = [], None
        for mask in self.annotation.masks:
            values = mask_values(mask.path, [code for code, _ in mask.names])
            made.append(numbers := np.full(values.shape[:2], MISSING, np.uint8))
            for code, name in mask.names:
                holds = values == code if values.ndim == 2 else (values == code).all(-1)
                numbers[holds] = self._numbers.get(name, 0)
        for outline in self.annotation.outlines:
            if (pixels := self._runs(outline)) is not None:
                runs = np.full(pixels.shape, MISSING, np.uint8) if runs is None else runs
                runs[pixels] = self._numbers.get(outline.label, 0)
        return made if runs is None else [*made, runs]

    def _runs(self, outline: Outline) -> Any:
        if not (isinstance(outline.shape, bytes) and outline.shape.lstrip().startswith(b"{")):
            return None
        from pycocotools import mask as runs

        try:
            given = msgspec.json.decode(outline.shape)
            if isinstance(given["counts"], list):
                given = runs.frPyObjects(given, *given["size"])
            if tuple(given["size"]) != outline.size[::-1] or runs.area(given) > np.prod(outline.size):
                raise ValueError("it is not of the image's size")
            return runs.decode(given).astype(bool)
        except (KeyError, TypeError, ValueError) as error:
            raise self._fault(outline, error) from None

    def _fault(self, outline: Outline, error: Exception) -> LookdownError:
        return LookdownError(
            f"{Path(self.annotation.image)}: an outline of {outline.label} is broken: {error}"
        )

    @cached_property
    def _shapes(self) -> tuple[list[tuple[Any, int]], shapely.STRtree]:
        """In the order of drawing: what is not known, and then the large before the small."""
        one = self.annotation
        drawn = [
            (shape, self._numbers.get(own.label, 0)) for own in one.outlines for shape in self._polygons(own)
        ]
        outlined = {own.box for own in one.outlines}
        boxed = [
            found for found in (*one.objects, *one.crowds) if found.label in self._numbers and not one.masks
        ]
        vague = [found.box for found in boxed if found.box not in outlined]
        unknown = [(shapely.box(*box), MISSING) for box in (*one.ignored, *vague) if box.area]
        shapes = unknown + sorted(drawn, key=lambda pair: -pair[0].area)
        return shapes, shapely.STRtree([shape for shape, _ in shapes])

    def _polygons(self, outline: Outline) -> list[Any]:
        shape, scale = outline.shape, np.divide((self.annotation.width, self.annotation.height), outline.size)
        try:
            if isinstance(shape, bytes):
                rings = (
                    []
                    if shape.lstrip().startswith(b"{")
                    else msgspec.json.decode(shape, type=list[list[float]])
                )
            else:
                rings = [shape] * isinstance(shape, list)
            shapes = [shapely.Polygon(np.reshape(ring, (-1, 2))) for ring in rings if len(ring) >= 6]
        except ValueError as error:
            raise self._fault(outline, error) from None
        shapes += [shape] * isinstance(shape, shapely.Geometry)
        return [shapely.transform(one, lambda points: points * scale) for one in shapes if one.area]
