from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from lookdown.core.questions import Question
from lookdown.datasets.tasks import image_level, region_level
from lookdown.datasets.tasks.batch import Batch


class ReplyKind(StrEnum):
    """What a reply looks like, which decides how it is parsed and scored."""

    LABEL = "label"
    LABEL_SET = "label_set"
    NUMBER = "number"
    CAPTION = "caption"
    BOXES = "boxes"
    BOX = "box"


SHORT_KINDS = (ReplyKind.LABEL, ReplyKind.NUMBER)
BOX_KINDS = (ReplyKind.BOX, ReplyKind.BOXES)


@dataclass(frozen=True, slots=True)
class Task:
    name: str
    identifier: str
    """Written `[identifier]` before the question, on request."""
    level: Literal["image", "region"]
    reply: ReplyKind
    make: Callable[[Batch], Iterator[list[Question]]]
    """Yields the questions about each image of the batch in turn."""


TASKS = {
    task.name: task
    for task in (
        Task("classification", "img_cls", "image", ReplyKind.LABEL, image_level.classification),
        Task(
            "detailed_classification",
            "det_cls",
            "image",
            ReplyKind.LABEL_SET,
            image_level.detailed_classification,
        ),
        Task("count", "count", "image", ReplyKind.NUMBER, image_level.count),
        Task("caption", "img_cap", "image", ReplyKind.CAPTION, image_level.caption),
        Task("detailed_caption", "det_cap", "image", ReplyKind.CAPTION, image_level.detailed_caption),
        Task("vqa", "vqa", "image", ReplyKind.LABEL, image_level.vqa),
        Task("region_vqa", "reg_vqa", "region", ReplyKind.LABEL, region_level.region_vqa),
        Task("region_caption", "reg_cap", "region", ReplyKind.CAPTION, region_level.region_caption),
        Task(
            "region_classification", "reg_cls", "region", ReplyKind.LABEL, region_level.region_classification
        ),
        Task("detection", "reg_det", "region", ReplyKind.BOXES, region_level.detection),
        Task("grounding", "vg", "region", ReplyKind.BOX, region_level.grounding),
    )
}
