"""Answers with what `train lora` wrote, in the words that it was tuned on."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from PIL import Image
from scipy.special import expit, logit

from lookdown.core.notation import BOX_PATTERN
from lookdown.core.prompts import Prompt, Reply
from lookdown.core.questions import IDENTIFIER_PATTERN
from lookdown.language.keywords import TrainedWords, telling_words
from lookdown.models import folders
from lookdown.models.general.image_text import GeneralModel
from lookdown.models.general.lora import Learnt, TunedConfig, TunedNetwork
from lookdown.models.protocols import ModelTraits
from lookdown.models.runtime.hardware import Hardware
from lookdown.models.specialists.classifier import new_words

_A_BOX = "{}"
_NEARLY_NEVER = 1e-6


def words_of(question: str, read: Callable[[str], Sequence[str]] = telling_words) -> set[str]:
    without_boxes = BOX_PATTERN.sub("", question)
    return {*read(without_boxes), *[_A_BOX] * (without_boxes != question)}


def worded(config: TunedConfig, question: str, task: str) -> str:
    """As the model reads it, in training and after."""
    text, identifier = IDENTIFIER_PATTERN.sub("", question), config.identifiers.get(task)
    return f"[{identifier}] {text}" if identifier else text


def log_odds(chance: float) -> float:
    return float(logit(min(max(chance, _NEARLY_NEVER), 1 - _NEARLY_NEVER)))


def load_network(folder: Path, hardware: Hardware) -> tuple[TunedConfig, TunedNetwork]:
    config, weights = folders.read_config(folder, TunedConfig), folders.read_weights(folder)
    network = TunedNetwork(config, hardware, hardware.dtype)
    folders.restore(network, weights, folder / folders.WEIGHTS)
    return config, network


class TunedModel(ModelTraits):
    specialist = writes = True

    def __init__(
        self, name: str, config: TunedConfig, general: GeneralModel, line: Sequence[float] = (1, 0)
    ) -> None:
        self.name, self.input_side, self.box_scale = name, general.input_side, config.box_scale
        self._config, self._general, self._line = config, general, line
        self._known = {word for task in config.tasks.values() for word in task.words}
        self._read = TrainedWords(self._known).read
        self._named = {identifier: task for task, identifier in config.identifiers.items()}
        self.sure_from = 0.7

    @classmethod
    def load(cls, folder: Path, hardware: Hardware) -> Self:
        config, network = load_network(folder, hardware)
        general = network.merged()
        general.speed_up()
        model = cls(str(folder), config, general, network.confidence_line.tolist())
        model.sure_from = network.sure_from.item()
        return model

    def answer(self, image: Image.Image, prompts: Sequence[Prompt]) -> list[Reply]:
        tasks = [prompt.task or self._task_of(prompt.text) for prompt in prompts]
        replies = self._general.answer(image, list(map(self._prompt, prompts, tasks)))
        return list(map(self._reply, prompts, tasks, replies))

    def _task_of(self, question: str) -> str:
        """The one that it names, or else the likeliest to have such words, by naive Bayes."""
        if (given := IDENTIFIER_PATTERN.match(question)) and given[1] in self._named:
            return self._named[given[1]]
        said = words_of(question, self._read)
        if len(said & self._known) <= len(said) / 2:
            return ""  # of a kind that it has not met, and which an identifier would only mislead
        return max(self._config.tasks, key=lambda task: _fit(said & self._known, self._config.tasks[task]))

    def _prompt(self, prompt: Prompt, task: str) -> Prompt:
        history = tuple(
            (worded(self._config, asked, self._task_of(asked)), said) for asked, said in prompt.history
        )
        learnt = self._config.tasks.get(task)
        most = min(prompt.max_tokens, learnt.longest + 8) if learnt else prompt.max_tokens
        return replace(prompt, text=worded(self._config, prompt.text, task), max_tokens=most, history=history)

    def _reply(self, prompt: Prompt, task: str, reply: Reply) -> Reply:
        learnt, chance = self._config.tasks.get(task), reply.confidence or 0
        if learnt and learnt.short:
            whole = chance if prompt.choices else chance ** max(1, len(reply.text.split()))
            chance = float(expit(self._line[0] * log_odds(whole) + self._line[1]))
        unknown = words_of(prompt.text, self._read) - self._known
        strange = new_words(sorted(word for word in unknown if word[0].isalpha()))
        doubt = strange.doubt if strange else None if learnt else "This model was not tuned for this task."
        # Validation says nothing of how often a doubted answer is right.
        return replace(reply, confidence=chance / 2 if doubt else chance, doubt=doubt)


def _fit(said: set[str], task: Learnt) -> float:
    return sum(math.log((task.words.get(word, 0) / task.questions) + 0.001) for word in said)
