"""The labelled objects behind a count, which its record does not hold."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

from lookdown.core.boxes import Box
from lookdown.core.errors import LookdownError
from lookdown.core.questions import Question
from lookdown.datasets.annotations import Annotation
from lookdown.datasets.load import QuestionSet, load_annotations
from lookdown.datasets.manifest import read_manifest
from lookdown.language.categories import Categories

_POINT_REACH = 4


def rests_on_objects(question: Question) -> bool:
    return question.type in ("count", "presence", "region_count") and bool(question.category)


def objects_asked_about(question: Question, annotation: Annotation, categories: Categories) -> list[Box]:
    of_class = (found.box for found in annotation.objects if categories.is_a(found.label, question.category))
    return [box if box.area else _around(*box.centre) for box in _in_region(question, of_class)]


def _around(x: float, y: float) -> Box:
    return Box(x - _POINT_REACH, y - _POINT_REACH, x + _POINT_REACH, y + _POINT_REACH)


def _in_region(question: Question, boxes: Iterable[Box]) -> list[Box]:
    x1, y1, x2, y2 = question.region or (-1, -1, float("inf"), float("inf"))
    return [box for box in boxes if x1 <= box.centre[0] <= x2 and y1 <= box.centre[1] <= y2]


class Evidence:
    """Takes them from the detection question on that class, or else from the sources, which is slower."""

    def __init__(self, data: QuestionSet) -> None:
        self._data = data

    def __call__(self, question: Question) -> list[Box]:
        if not rests_on_objects(question) or question.answer in ("0", "no"):
            return question.boxes
        if listed := self._detections.get((question.image, question.category)):
            boxes = _in_region(question, listed.boxes)
        elif annotation := self._annotations.get(self._data.image_path(question).as_posix()):
            boxes = objects_asked_about(question, annotation, self._data.categories)
        else:
            return []
        # Labels that were changed after the build are not what was counted.
        return boxes if question.answer in ("yes", str(len(boxes))) else []

    @cached_property
    def _detections(self) -> dict[tuple[str, str], Question]:
        return {(one.image, one.category): one for one in self._data.questions if one.type == "detection"}

    @cached_property
    def _annotations(self) -> dict[str, Annotation]:
        with suppress(LookdownError):  # a dataset can be used without its sources' labels
            if read_manifest(self._data.folder):
                return {one.image: one for one in load_annotations(self._data.folder)}
        return {}
