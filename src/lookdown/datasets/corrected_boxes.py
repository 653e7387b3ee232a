"""Lays the boxes that reviewers corrected over the labels of a dataset's sources."""

import os
from collections.abc import Sequence
from pathlib import Path

import msgspec

from lookdown.core.boxes import Box, corners, ious
from lookdown.core.notation import read_boxes
from lookdown.datasets.annotations import Annotation, Object
from lookdown.language.categories import Categories

_MOVED, _RELABELLED = 0.3, 0.7
"""The overlap from which a box is a labelled object of its own class, and one of another class."""


class CorrectedBoxes(msgspec.Struct):
    """All the objects of one class in one image."""

    image: str
    category: str
    boxes: str


def apply_corrections(
    annotations: Sequence[Annotation], corrections: Sequence[CorrectedBoxes], categories: Categories
) -> None:
    by_image = {one.image: one for one in annotations}
    labels = {found.label for one in annotations for found in one.objects}
    # A wide class, such as vehicles, goes first, so that it cannot undo what was said of a narrow one.
    for one in sorted(corrections, key=lambda one: one.category in labels):
        if annotation := by_image.get(Path(os.path.normpath(one.image)).as_posix()):
            _apply(annotation, one, categories, one.category in labels)


def _apply(annotation: Annotation, corrected: CorrectedBoxes, categories: Categories, is_label: bool) -> None:
    own = [found for found in annotation.objects if categories.is_a(found.label, corrected.category)]
    others = [found for found in annotation.objects if not categories.is_a(found.label, corrected.category)]
    made = []
    for box in read_boxes(corrected.boxes):
        if same := _closest(box, own, _MOVED):
            made.append(Object(same.label, *box, same.difficult))
        elif is_label:
            mistaken = _closest(box, others, _RELABELLED)
            others = [found for found in others if found is not mistaken]
            made.append(Object(corrected.category, *box))
        else:  # a vehicle, but nobody said of which kind
            annotation.ignored = [*annotation.ignored, box]
    annotation.objects = others + made


def _closest(box: Box, objects: Sequence[Object], least: float) -> Object | None:
    overlaps = ious(corners([box]), corners([found.box for found in objects]))[0]
    return objects[overlaps.argmax()] if overlaps.max(initial=0) >= least else None
