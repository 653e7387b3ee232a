"""What the report shows, gathered while the questions stream past."""

import heapq
from collections import Counter, defaultdict
from hashlib import blake2b

from lookdown.core.bands import altitude_band, difficulty_band, size_band
from lookdown.core.questions import Question
from lookdown.datasets.annotations import Annotation
from lookdown.datasets.blind import BlindGuess
from lookdown.datasets.tasks import SHORT_KINDS, TASKS

GRID = 24
"""Cells along each side of the position heat map."""
REVIEW_SHARE, REVIEW_LEAST = 0.006, 20
"""Of each task: the share that UAVBench checked, but enough to judge a small dataset."""

_SHORT = {name for name, task in TASKS.items() if task.reply in SHORT_KINDS}
_ALWAYS_REVIEWED = ("caption", "detailed_caption", "region_caption", "region_vqa")


class Statistics:
    def __init__(self, splits: set[str], seed: int) -> None:
        self.images: Counter[tuple[str, str]] = Counter()
        """By source and split."""
        self.objects: Counter[str] = Counter()
        """By source."""
        self.questions: Counter[tuple[str, str, str, str]] = Counter()
        """By source, split, task and type."""
        self.categories: Counter[str] = Counter()
        self.resolutions: Counter[tuple[int, int]] = Counter()
        self.positions = [0] * GRID * GRID
        self.sizes: Counter[str] = Counter()
        self.difficulty: Counter[str] = Counter()
        self.altitudes: Counter[str] = Counter()
        self.model_generated = 0
        self.scored_split = next((split for split in ("test", "val") if split in splits), "train")
        self.learned_split = "train" if "train" in splits else self.scored_split
        self._blind = BlindGuess()
        self._scored: list[Question] = []
        self._seed = seed
        self._drawn: defaultdict[str, list[tuple[float, int, Question, Annotation]]] = defaultdict(list)
        self._sampled: list[tuple[float, int, Question, Annotation]] = []
        self._seen = 0

    def add(self, annotation: Annotation, questions: list[Question]) -> None:
        self._add_image(annotation)
        source, split = annotation.source, annotation.split
        self.questions.update([(source, split, question.task, question.type) for question in questions])
        for question in questions:
            self.model_generated += question.model_generated
            if question.task == "count" and question.answer.isdecimal():
                self.difficulty[difficulty_band(float(question.answer))] += 1
            if question.task in _SHORT:
                if split == self.learned_split:
                    self._blind.learn(question)
                if split == self.scored_split:
                    self._scored.append(question)
            self._draw(question, annotation)

    def _add_image(self, annotation: Annotation) -> None:
        width, height = annotation.width, annotation.height
        self.images[annotation.source, annotation.split] += 1
        self.resolutions[width, height] += 1
        if band := altitude_band(annotation.altitude) if annotation.altitude else annotation.altitude_band:
            self.altitudes[band] += 1
        objects = annotation.objects + [
            found for phrase in annotation.expressions for found in phrase.objects
        ]
        self.objects[annotation.source] += len(objects)
        labels = [found.label for found in annotation.objects]
        self.categories.update([*labels, *(annotation.areas or ()), *filter(None, [annotation.scene])])
        self.sizes.update([size_band(found.box, width, height) for found in objects if found.x1 < found.x2])
        across, down = GRID / (2 * width + 1), GRID / (2 * height + 1)
        for found in objects:
            self.positions[
                int((found.y1 + found.y2) * down) * GRID + int((found.x1 + found.x2) * across)
            ] += 1

    def _draw(self, question: Question, annotation: Annotation) -> None:
        """Each question gets a random ticket. Low tickets are in the sample, and so are a task's lowest.

        It is drawn from the question itself, so that a later build has much the same sample.
        """
        name = question.image.rpartition("/")[2]
        text = f"{self._seed} {name} {question.question} {question.answer}".encode(errors="replace")
        ticket = int.from_bytes(blake2b(text, digest_size=6).digest()) / 2**48
        lowest = self._drawn[question.task]
        self._seen += 1
        if ticket < REVIEW_SHARE or (question.model_generated and question.task in _ALWAYS_REVIEWED):
            self._sampled.append((-ticket, self._seen, question, annotation))
        if len(lowest) < REVIEW_LEAST:
            heapq.heappush(lowest, (-ticket, self._seen, question, annotation))
        elif ticket < -lowest[0][0]:
            heapq.heapreplace(lowest, (-ticket, self._seen, question, annotation))

    def review_sample(self) -> list[tuple[Question, Annotation]]:
        """Questions and what they were made from, task by task and in random order within each."""
        drawn = {entry[1]: entry for entries in (self._sampled, *self._drawn.values()) for entry in entries}
        order = list(TASKS)
        ranked = sorted(drawn.values(), key=lambda entry: (order.index(entry[2].task), -entry[0]))
        return [(question, annotation) for _, _, question, annotation in ranked]

    def blind_scores(self) -> dict[tuple[str, str], tuple[int, int]]:
        """Right guesses and questions, for each task and type that has a short answer."""
        right: Counter[tuple[str, str]] = Counter()
        asked: Counter[tuple[str, str]] = Counter()
        for question in self._scored:
            asked[question.task, question.type] += 1
            right[question.task, question.type] += (
                self._blind.guess(question).lower() == question.answer.lower()
            )
        order = list(TASKS)
        return {
            key: (right[key], asked[key]) for key in sorted(asked, key=lambda key: (order.index(key[0]), key))
        }

    def questions_by(self, *fields: str) -> Counter[tuple[str, ...]]:
        places = [("source", "split", "task", "type").index(field) for field in fields]
        totals: Counter[tuple[str, ...]] = Counter()
        for key, number in self.questions.items():
            totals[tuple(key[place] for place in places)] += number
        return totals
