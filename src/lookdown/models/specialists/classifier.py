"""A specialist that picks one of the answers it was trained on."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from PIL import Image
from torch import Tensor, nn

from lookdown.core.prompts import Prompt, Reply
from lookdown.language.replies import spelling
from lookdown.models.protocols import ModelTraits

UNKNOWN = "unknown"


class AnswerNetwork(nn.Module):
    """Has the two numbers that validation fits."""

    temperature: Tensor
    sure_from: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("temperature", torch.tensor(1.0))
        self.register_buffer("sure_from", torch.tensor(0.7))


@dataclass(frozen=True, slots=True)
class Strangeness:
    """How a question differs from those of training."""

    doubt: str
    beyond: bool = False
    """It is of another kind altogether, so no trained answer can fit."""


def new_words(words: Sequence[str]) -> Strangeness | None:
    quoted = ", ".join(f"'{word}'" for word in words)
    return Strangeness(f"No question that this model was trained on has {quoted}.") if words else None


class Classifier(ModelTraits, ABC):
    specialist = True
    input_side: int

    def __init__(self, name: str, answers: Sequence[str], network: AnswerNetwork) -> None:
        self.name, self._answers, self._temperature = name, list(answers), network.temperature.item()
        self.sure_from = network.sure_from.item()
        self._numbers = {spelling(answer): number for number, answer in enumerate(answers)}
        self._one_at_a_time = threading.Lock()

    @abstractmethod
    def logits(self, image: Image.Image, questions: Sequence[str]) -> Tensor: ...

    @abstractmethod
    def strangeness(self, question: str) -> Strangeness | None: ...

    def answer(self, image: Image.Image, prompts: Sequence[Prompt]) -> list[Reply]:
        if not prompts:
            return []
        questions = [prompt.text for prompt in prompts]
        with self._one_at_a_time, torch.inference_mode():
            chances = (self.logits(image, questions).double() / self._temperature).softmax(-1).tolist()
        return list(map(self._reply, prompts, chances, map(self.strangeness, questions)))

    def _reply(self, prompt: Prompt, chances: list[float], strangeness: Strangeness | None) -> Reply:
        if strangeness and strangeness.beyond:
            return Reply(UNKNOWN, 0.0, doubt=strangeness.doubt)
        numbers = {choice: self._numbers.get(spelling(choice)) for choice in prompt.choices}
        allowed = {choice: 0.0 if n is None else chances[n] for choice, n in numbers.items()}
        offered = allowed or dict(zip(self._answers, chances, strict=True))
        if not (total := sum(offered.values())):
            return Reply(UNKNOWN, 0.0, doubt="This model was trained to give none of these answers.")
        best, doubt = max(offered, key=offered.__getitem__), strangeness.doubt if strangeness else None
        if total < 0.5:
            doubt = doubt or "This model would rather give an answer that is not among the choices."
        # Validation says nothing of how often a doubted answer is right.
        confidence = offered[best] / 2 if doubt else offered[best] / total
        return Reply(
            best, confidence, {name: chance / total for name, chance in allowed.items()}, doubt=doubt
        )
