"""What the recipes that pick among known answers have in common: their data, vocabulary and validation."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence
from typing import ClassVar

import msgspec
import numpy as np
from scipy.special import softmax
from torch import Tensor

from lookdown.answer import calibration
from lookdown.core.errors import LookdownError
from lookdown.core.questions import Question
from lookdown.datasets.blind import BlindGuess
from lookdown.datasets.tasks import SHORT_KINDS, TASKS
from lookdown.language.replies import spelling
from lookdown.models.specialists.classifier import AnswerNetwork
from lookdown.train.data.questions import marked, prediction, question_splits, sample_by_image, summary
from lookdown.train.data.sampling import Sampler
from lookdown.train.data.splits import fingerprint
from lookdown.train.engine.recipe import Recipe, TrainingJob, Validation

_SHORT_TASKS = [task.name for task in TASKS.values() if task.level == "image" and task.reply in SHORT_KINDS]
_RUNNERS_UP = 5


class ClassifyingRecipe(Recipe):
    metric, role = "accuracy", "--model"
    default_answers: ClassVar[int]
    most_validated: ClassVar[int]
    """Images."""
    network: AnswerNetwork

    def __init__(self, job: TrainingJob) -> None:
        super().__init__(job)
        splits = question_splits(
            job, _SHORT_TASKS, lambda one: msgspec.structs.replace(one, question=one.plain)
        )
        self.fingerprint = fingerprint([*splits.train, *splits.val])
        self.answers = _commonest(splits.train, job.settings.answers or self.default_answers)
        if len(self.answers) < 2:
            raise LookdownError(
                f"{job.data}: with only the answer {self.answers[0]!r} there is nothing to learn"
            )
        self._numbers = {spelling(answer): number for number, answer in enumerate(self.answers)}
        self.train = [question for question in splits.train if self.target(question) >= 0]
        if left_out := len(splits.train) - len(self.train):
            job.watcher.say(
                f"{left_out:,} training questions have none of the {len(self.answers)} commonest answers"
                " and are left out; see --answers."
            )
        self.val = sample_by_image(job, splits.val, self.most_validated)
        self.summary, self._blind = summary(self.train, self.val), BlindGuess(splits.train)

    def target(self, question: Question) -> int:
        """-1 for an answer outside the vocabulary, which no prediction equals."""
        return self._numbers.get(spelling(question.answer), -1)

    def sampler(self, size: int, per_image: int) -> Sampler:
        job = self.job
        return Sampler(self.train, size, per_image, job.settings.balance, lambda epoch: job.random(5, epoch))

    @abstractmethod
    def validation_logits(self) -> Tensor:
        """A row for each question of `val`, in order."""

    def validate(self) -> Validation:
        questions = [question for group in self.val for question in group]
        logits = self.validation_logits().double().numpy()
        if not np.isfinite(logits).all():
            raise FloatingPointError
        right = logits.argmax(1) == [self.target(question) for question in questions]
        temperature = calibration.fit_temperature(logits, right)
        chances = softmax(logits / temperature, axis=1)
        sure_from = calibration.sure_from(chances.max(1), right, [one.image for one in questions])
        self.network.temperature.fill_(temperature)
        self.network.sure_from.fill_(sure_from)
        records = map(self._record, questions, chances)
        return marked(questions, right, chances.max(1) >= sure_from, self._blind, records)

    def _record(self, question: Question, chances: np.ndarray) -> dict[str, object]:
        likeliest = np.argsort(-chances, kind="stable")[:_RUNNERS_UP]
        runners_up = {"probabilities": {self.answers[n]: round(chances[n].item(), 4) for n in likeliest}}
        return prediction(question, self.answers[likeliest[0]], chances.max().item()) | runners_up


def _commonest(questions: Sequence[Question], most: int) -> list[str]:
    """'Yes' and 'yes' are one answer, under its commoner spelling."""
    names, totals = dict[str, str](), Counter[str]()
    for answer, count in Counter(question.answer for question in questions).most_common():
        names.setdefault(spelling(answer), answer)
        totals[spelling(answer)] += count
    return [names[key] for key, _ in totals.most_common(most)]
