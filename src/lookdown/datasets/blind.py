"""The best guess from the question alone: the score that a model has to beat to show that it looks."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache

from lookdown.core.notation import BOX_PATTERN
from lookdown.core.questions import Question
from lookdown.datasets.tasks import BOX_KINDS, TASKS

_Key = tuple[str, ...]


class BlindGuess:
    """Gives the commonest training answer to the same question, or failing that to the same kind."""

    def __init__(self, training: Iterable[Question] = ()) -> None:
        self._answers: defaultdict[_Key, Counter[str]] = defaultdict(Counter)
        self._best: dict[_Key, str] = {}
        for question in training:
            self.learn(question)

    def learn(self, question: Question) -> None:
        # The boxes of one image say nothing of another's, and there would be a million to remember.
        if TASKS[question.task].reply not in BOX_KINDS:
            self._answers[_key(question)][question.answer] += 1
            self._best.clear()

    def guess(self, question: Question) -> str:
        """Empty if training had no question of this task, or the task is to give boxes."""
        if not self._best:
            self._settle()
        key = _key(question)
        return next((self._best[key[:n]] for n in (3, 2, 1) if key[:n] in self._best), "")

    def _settle(self) -> None:
        pooled: defaultdict[_Key, Counter[str]] = defaultdict(Counter)
        for key, answers in self._answers.items():
            for length in (3, 2, 1):
                pooled[key[:length]].update(answers)
        self._best = {key: answers.most_common(1)[0][0] for key, answers in pooled.items()}


def _key(question: Question) -> _Key:
    # A question that names its class is the same question however it is worded.
    subject = question.category or _words(BOX_PATTERN.sub("", question.plain))
    return question.task, question.type, subject


@lru_cache(maxsize=65536)
def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.lower()))
