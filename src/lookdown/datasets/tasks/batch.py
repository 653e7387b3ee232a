"""The images of one source and split, and the means to put questions about them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, TypeVar

from lookdown.core.notation import write_boxes, write_exact_boxes
from lookdown.core.questions import LEAVE_OUT, Question
from lookdown.datasets.annotations import ANY_CLASS, Annotation, Object
from lookdown.datasets.log import Log
from lookdown.language.categories import Categories

Writer = Callable[[str], str]
"""A language model: a prompt in, its reply out."""
Wordings = Mapping[str, Sequence[tuple[str, bool]]]
"""For each kind of question, its wordings and whether a model wrote them."""

_Item = TypeVar("_Item")
_Key = TypeVar("_Key", bound=Hashable)


class Vocabulary:
    """The names that one source's labels can answer questions about."""

    def __init__(self, annotations: Sequence[Annotation], categories: Categories) -> None:
        self.categories = categories
        self.labels = sorted({found.label for annotation in annotations for found in annotation.objects})
        self.covers = sorted({name for annotation in annotations for name in annotation.areas or ()})
        self.scenes = sorted({annotation.scene for annotation in annotations} - {""})
        self.conditions = {
            kind: sorted({getattr(annotation, kind) for annotation in annotations} - {""})
            for kind in ("weather", "lighting")
        }
        self.has_fine_altitudes = any((annotation.altitude or 0) % 1 for annotation in annotations)
        members: defaultdict[str, list[str]] = defaultdict(list)
        for label in self.labels:
            for name in categories.broader(label):
                members[name].append(label)
        # A source that labels only cars cannot say how many vehicles there are; one with trucks too can.
        names = list(self.labels)
        for name in sorted(members):
            if len(members[name]) > 1 and all(members[name] != members[other] for other in names):
                names.append(name)
        self.names = names
        self.names_of = {label: [name for name in names if label in members[name]] for label in self.labels}
        pointed = {
            found.label for annotation in annotations for found in annotation.objects if found.x1 == found.x2
        }
        self.with_points = {name for label in pointed for name in self.names_of[label]}
        """Names that can be counted but not boxed."""
        self.synonyms = {
            name: sorted(other for other in categories.broader(name) if categories.is_a(other, name))
            for name in names
        }
        self.vaguer = {
            name: {label for label in self.labels if categories.is_a(name, label)} - set(members[name])
            for name in names
        }
        """Labels whose objects may or may not be of this name, as a "vehicle" may be a car."""

    def related(self, first: str, second: str) -> bool:
        return self.categories.is_a(first, second) or self.categories.is_a(second, first)


class IndexedImage:
    """An annotation, with its objects sorted under every name that is true of them."""

    __slots__ = ("annotation", "by_name", "ignored_text", "leave_out", "unknown", "vocabulary")

    def __init__(self, annotation: Annotation, vocabulary: Vocabulary, box_scale: str) -> None:
        self.annotation, self.vocabulary = annotation, vocabulary
        self.by_name: dict[str, list[Object]] = {}
        for found in annotation.objects:
            for name in vocabulary.names_of[found.label]:
                self.by_name.setdefault(name, []).append(found)
        self.unknown = (*annotation.uncounted, *(crowd.label for crowd in annotation.crowds))
        self.ignored_text = self.leave_out = ""
        if annotation.ignored:
            self.ignored_text = write_exact_boxes(annotation.ignored)
            regions = write_boxes(annotation.ignored, box_scale, annotation.width, annotation.height)
            self.leave_out = f"{LEAVE_OUT}{regions}."

    def lists_all(self, name: str) -> bool:
        """Every `name` outside the ignored regions is in `by_name`."""
        return (
            self.annotation.exhaustive
            and self.was_sought(name)
            and not any(label == ANY_CLASS or self.vocabulary.related(label, name) for label in self.unknown)
        )

    def was_sought(self, name: str) -> bool:
        """Whoever looked for cars alone has not looked for vehicles."""
        if not (unsought := self.annotation.unsought) or name in self.vocabulary.labels:
            return name not in unsought
        return not any(self.vocabulary.categories.is_a(label, name) for label in unsought)

    def lacks(self, name: str) -> bool:
        """There is certainly no `name` anywhere in the image."""
        if name in self.by_name or self.annotation.ignored or not self.lists_all(name):
            return False
        vaguer = self.vocabulary.vaguer[name]
        return not vaguer or not any(found.label in vaguer for found in self.annotation.objects)


@dataclass(slots=True)
class Batch:
    """What one task's questions are made from. Each task has its own random numbers."""

    task: str
    scenes: list[IndexedImage]
    vocabulary: Vocabulary
    training: bool
    box_scale: str
    wordings: Wordings
    writer: Writer | None
    log: Log
    random: Random

    def pick(self, items: Sequence[_Item]) -> _Item:
        return items[int(self.random.random() * len(items))]  # three times as quick as Random.choice

    def word_for(self, name: str) -> str:
        """In training, any name for the same thing, so that a model does not learn only one."""
        synonyms = self.vocabulary.synonyms[name]
        return self.pick(synonyms) if self.training and self.random.random() < 0.3 else name

    def write(self, scene: IndexedImage, boxes: Iterable[Sequence[float]]) -> str:
        return write_boxes(boxes, self.box_scale, scene.annotation.width, scene.annotation.height)

    def ask(self, kind: str, answer: str, words: Mapping[str, str] | None = None, **fields: Any) -> Question:
        wording, by_model = self.pick(self.wordings[kind])
        question = Question("", wording.format_map(words or {}), answer, task=self.task, type=kind, **fields)
        question.model_generated |= by_model
        return question

    def balanced(
        self, candidates: Mapping[_Key, tuple[list[int], list[int]]]
    ) -> dict[int, list[tuple[_Key, bool]]]:
        """Given the scenes where each question's answer is yes and no, keep as many of one as of the other.

        A question that has only one answer is put once, so that a tiny source is not left without any.
        """
        kept = defaultdict(list)
        for key, (yes, no) in candidates.items():
            each = max(1, min(len(yes), len(no)))
            for positions, answer in ((yes, True), (no, False)):
                for position in self.random.sample(positions, each) if len(positions) > each else positions:
                    kept[position].append((key, answer))
        return kept


def yes_or_no(truth: bool) -> str:
    return "yes" if truth else "no"
