"""Labelled pictures in the form that a detector learns from, and the scale at which it should see them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from lookdown.core.boxes import Box, Corners, areas, corners
from lookdown.datasets.annotations import ANY_CLASS, Annotation, Object
from lookdown.imagery import LabelledPath, open_picture
from lookdown.perceive.tiling import MAX_ENLARGEMENT

SMALL_SIDE = 14
"""The network's pixels that the smaller objects should span. More costs time, and adds little."""
_MOST_ZOOM, _CLOSE_ENOUGH = 2.0, 1.2
_A_CLASS = 3
"""Fewer objects may be slips of the pen."""
_POINT_SIDES = (8.0, 16.0, 48.0)
"""The least, usual and greatest side of the box that a point is given."""
EVERY_CLASS = -1


@dataclass(frozen=True)
class Marks:
    """All that is known of the objects in some pixels."""

    boxes: Corners
    classes: NDArray[np.intp]
    measured: NDArray[np.bool_]
    """False for a point, whose box is a convention."""
    unknown: Corners
    """Regions that may hold unmarked objects."""
    unknown_classes: NDArray[np.intp]
    complete: NDArray[np.bool_]
    """For each class, whether every object outside those regions is marked."""

    def moved(self, left: float, top: float, across: float, down: float) -> "Marks":
        origin, scale = np.array([left, top] * 2), np.array([across, down] * 2)
        return replace(self, boxes=(self.boxes - origin) * scale, unknown=(self.unknown - origin) * scale)

    def only(self, kept: NDArray[np.bool_]) -> "Marks":
        """The objects that are left out become regions that teach nothing."""
        return Marks(
            self.boxes[kept],
            self.classes[kept],
            self.measured[kept],
            np.concatenate([self.unknown, self.boxes[~kept]]),
            np.concatenate([self.unknown_classes, self.classes[~kept]]),
            self.complete,
        )

    def within(self, bounds: Box, least_share: float) -> "Marks":
        """Cut to `bounds`. An object stays one if `least_share` of it is inside."""
        low, high = bounds[:2] * 2, bounds[2:] * 2
        boxes, unknown = np.clip(self.boxes, low, high), np.clip(self.unknown, low, high)
        share, seen = areas(boxes) / areas(self.boxes), areas(unknown) > 0
        there = share > 0
        inside = Marks(
            boxes[there],
            self.classes[there],
            self.measured[there],
            unknown[seen],
            self.unknown_classes[seen],
            self.complete,
        )
        return inside.only(share[there] >= least_share)

    @property
    def sides(self) -> NDArray[np.float64]:
        return np.sqrt(areas(self.boxes))


@dataclass(frozen=True)
class LabelledPicture:
    path: Path
    region: Box
    marks: Marks
    resolution: float | None
    """Metres a pixel."""

    def enlargement(self, resolution: float | None) -> float:
        """What brings it to that resolution, as the scan will."""
        return min(self.resolution / resolution, MAX_ENLARGEMENT) if self.resolution and resolution else 1.0


def objects_of(annotation: Annotation) -> list[Object]:
    named = [one for expression in annotation.expressions for one in expression.objects if one.label]
    return annotation.objects or list({(one.label, one.box): one for one in named}.values())


class PictureLabeller:
    """Takes the classes, and the sizes to give points, from the training annotations."""

    def __init__(self, training: Sequence[Annotation]) -> None:
        self._labels_of: dict[str, set[str]] = defaultdict(set)
        for annotation in training:
            self._labels_of[annotation.source].update(one.label for one in objects_of(annotation))
        self.labels = sorted(set().union(*self._labels_of.values()))
        self._numbers = {label: number for number, label in enumerate(self.labels)}
        self._point_sides = _point_sides(training)

    def scene(self, annotation: Annotation) -> LabelledPicture:
        path = LabelledPath(annotation.image)
        with open_picture(path) as picture:
            place, bounds = picture.georeference, picture.bounds
            resolution = max(place.resolution(*bounds.centre)) if place else None
        return LabelledPicture(path, bounds, self._marks(annotation).within(bounds, 0), resolution)

    def _marks(self, annotation: Annotation) -> Marks:
        objects = [one for one in objects_of(annotation) if one.label in self._numbers]
        crowds = [one for one in annotation.crowds if one.label in self._numbers]
        # A source that marks only cars says nothing about where people are not.
        covered = set(self._labels_of.get(annotation.source, self.labels))
        covered -= {*annotation.uncounted, *annotation.unsought}
        trusted = annotation.exhaustive and ANY_CLASS not in annotation.uncounted
        return Marks(
            corners([self._box(one) for one in objects]),
            np.array([self._numbers[one.label] for one in objects], dtype=np.intp),
            np.array([not one.is_point for one in objects], dtype=np.bool_),
            corners([*annotation.ignored, *(one.box for one in crowds)]),
            np.array(
                [EVERY_CLASS] * len(annotation.ignored) + [self._numbers[one.label] for one in crowds],
                dtype=np.intp,
            ),
            np.array([trusted and label in covered for label in self.labels]),
        )

    def _box(self, one: Object) -> Box:
        least = self._point_sides[one.label] if one.is_point else 1.0
        (x, y), width, height = one.box.centre, max(one.box.width, least), max(one.box.height, least)
        return Box(x - width / 2, y - height / 2, x + width / 2, y + height / 2)


def _point_sides(annotations: Sequence[Annotation]) -> dict[str, float]:
    """The size of the class's boxes, if it has any; else the usual distance to the nearest neighbour."""
    sides, gaps = defaultdict[str, list[float]](list), defaultdict[str, list[float]](list)
    for annotation in annotations:
        points = defaultdict(set)
        for one in objects_of(annotation):
            if one.is_point:
                points[one.label].add(one.box.centre)
            else:
                sides[one.label].append(max(one.box.area, 1) ** 0.5)
        for label, centres in points.items():
            nearest = KDTree([*centres]).query([*centres], k=2)[0][:, 1]
            gaps[label] += nearest[np.isfinite(nearest)].tolist()
    least, usual, most = _POINT_SIDES
    by_gaps = {label: float(np.clip(np.median(one or usual), least, most)) for label, one in gaps.items()}
    return by_gaps | {label: float(np.median(one)) for label, one in sides.items()}


def usual_resolution(scenes: Sequence[LabelledPicture]) -> float | None:
    """None unless most of the pictures give theirs."""
    known = [scene.resolution for scene in scenes if scene.resolution]
    return float(np.median(known)) if len(known) > len(scenes) / 2 else None


def choose_zoom(sides: NDArray[np.float64], classes: NDArray[np.intp]) -> float:
    """For the smallest fifth of the objects, or the smallest class if that is smaller still."""
    usual = [np.median(sides[classes == n]) for n in np.flatnonzero(np.bincount(classes) >= _A_CLASS)]
    zoom = min(SMALL_SIDE / float(min([np.percentile(sides, 20), *usual])), _MOST_ZOOM)
    return 1.0 if 1 / _CLOSE_ENOUGH < zoom < _CLOSE_ENOUGH else float(f"{zoom:.3g}")
