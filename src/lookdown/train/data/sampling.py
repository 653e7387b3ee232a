"""The questions of each step, grouped by image."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from lookdown.core.questions import Question


def numbers_by(keys: Iterable[Hashable]) -> list[list[int]]:
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for number, key in enumerate(keys):
        groups[key].append(number)
    return list(groups.values())


class Sampler:
    """An epoch draws every question once or, with `balance`, every task equally often."""

    def __init__(
        self,
        questions: Sequence[Question],
        size: int,
        per_image: int,
        balance: bool,
        random: Callable[[int], np.random.Generator],
    ) -> None:
        self._size, self._per_image, self._random = size, min(per_image, size), random
        self._images = np.unique([question.image for question in questions], return_inverse=True)[1]
        tasks = numbers_by(question.task for question in questions)
        # Imported sets have one task, and it is their types that differ in number.
        tasks = tasks if len(tasks) > 1 else numbers_by(question.type for question in questions)
        self._tasks = tasks if balance else [list(range(len(questions)))]
        self._each = math.ceil(len(questions) / len(self._tasks))
        self.steps_an_epoch = math.ceil(self._each * len(self._tasks) / size)
        self._epoch, self._batches = -1, list[NDArray[np.intp]]()

    def groups(self, step: int) -> list[list[int]]:
        """The numbers of the step's questions, a list for each image."""
        epoch, place = divmod(step, self.steps_an_epoch)
        if epoch != self._epoch:
            self._epoch, self._batches = epoch, self._deal(self._random(epoch))
        batch = self._batches[place]
        return [batch[rows].tolist() for rows in numbers_by(self._images[batch].tolist())]

    def _deal(self, random: np.random.Generator) -> list[NDArray[np.intp]]:
        drawn = np.concatenate([np.resize(random.permutation(task), self._each) for task in self._tasks])
        drawn = random.permutation(drawn)
        groups = [
            drawn[rows[start : start + self._per_image]]
            for rows in numbers_by(self._images[drawn].tolist())
            for start in range(0, len(rows), self._per_image)
        ]
        groups = [groups[number] for number in random.permutation(len(groups))]
        groups.sort(
            key=lambda group: len(group) < self._per_image
        )  # so that no full group straddles two steps
        batches = np.split(np.concatenate(groups), range(self._size, len(drawn), self._size))
        return [batches[number] for number in random.permutation(len(batches))]
