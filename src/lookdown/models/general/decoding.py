"""What all models that write tokens share: turning their probabilities into replies."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import torch
from PIL import Image

from lookdown.core.prompts import Prompt, Reply
from lookdown.models.protocols import ModelTraits

Tokens = tuple[int, ...]


@dataclass
class Written:
    """A reply as it is being written."""

    limit: int
    is_finished: Callable[[list[int]], bool] | None = None
    """Shown the tokens after each new one."""
    tokens: list[int] = field(default_factory=list)
    """Without the token that ended the reply."""
    log_probability: float = 0.0
    done: bool = False

    def add(self, token: int, log_probability: float, stops: frozenset[int]) -> None:
        if self.done:
            return
        self.log_probability += log_probability
        if token not in stops:
            self.tokens.append(token)
        ended = token in stops or bool(self.is_finished and self.is_finished(self.tokens))
        self.done = ended or len(self.tokens) >= self.limit


class Decoder(Protocol):
    def score(
        self, image: Image.Image, prompts: Sequence[Prompt], replies: Sequence[Sequence[Tokens]]
    ) -> list[dict[Tokens, float]]:
        """For each prompt, the log-probability that the reply starts with each of its `replies`."""

    def write(self, image: Image.Image, prompts: Sequence[Prompt], replies: Sequence[Written]) -> None:
        """Fill in each prompt's greedy reply."""


class TokenModel(ModelTraits, ABC):
    """Scores the choices of closed prompts, and generates the rest."""

    name: str
    input_side: int
    decoder: Decoder

    @abstractmethod
    def reply_tokens(self, text: str) -> Tokens: ...

    @abstractmethod
    def reply_text(self, tokens: list[int]) -> str: ...

    @torch.inference_mode()
    def answer(self, image: Image.Image, prompts: Sequence[Prompt]) -> list[Reply]:
        distinct = dict.fromkeys(prompts)
        closed, opened = [p for p in distinct if p.choices], [p for p in distinct if not p.choices]
        replies: dict[Prompt, Reply] = {}
        if closed:
            spellings = [self._spellings(prompt.choices) for prompt in closed]
            scores = self.decoder.score(image, closed, [_to_score(s) for s in spellings])
            replies |= dict(zip(closed, map(choose, spellings, scores), strict=True))
        if opened:
            written = list(map(self._start, opened))
            self.decoder.write(image, opened, written)
            replies |= dict(zip(opened, map(self._reply, written), strict=True))
        return [replies[prompt] for prompt in prompts]

    def _spellings(self, choices: Sequence[str]) -> dict[Tokens, str]:
        """Models start a reply with a capital or without, and both mean the same choice."""
        recased = {case(c[:1]) + c[1:]: c for c in choices for case in (str.lower, str.upper)}
        return {self.reply_tokens(text): c for text, c in (recased | {c: c for c in choices}).items()}

    def _start(self, prompt: Prompt) -> Written:
        def is_finished(tokens: list[int]) -> bool:
            text = self.reply_text(tokens)
            if prompt.on_text:  # a character whose bytes are split over tokens is held back until it is whole
                prompt.on_text(text.strip().rstrip("\ufffd"))
            return prompt.one_paragraph and text.endswith(".\n\n")

        return Written(prompt.max_tokens, is_finished if prompt.on_text or prompt.one_paragraph else None)

    def _reply(self, written: Written) -> Reply:
        text = self.reply_text(written.tokens).strip()
        return Reply(text, math.exp(written.log_probability / max(1, len(text.split()))))


def _continuations(tokens: Tokens, spellings: Mapping[Tokens, str]) -> set[Tokens]:
    """The next steps by which `tokens` grows into a longer choice, as '1' does into '10'."""
    size = len(tokens)
    return {other[: size + 1] for other in spellings if len(other) > size and other[:size] == tokens}


def _to_score(spellings: Mapping[Tokens, str]) -> list[Tokens]:
    return sorted(set(spellings).union(*(_continuations(tokens, spellings) for tokens in spellings)))


def choose(spellings: Mapping[Tokens, str], scores: Mapping[Tokens, float]) -> Reply:
    best = max(scores[tokens] for tokens in spellings)
    weights = dict.fromkeys(spellings.values(), 0.0)
    for tokens, choice in spellings.items():
        goes_on = sum(
            math.exp(scores[longer] - scores[tokens]) for longer in _continuations(tokens, spellings)
        )
        weights[choice] += math.exp(scores[tokens] - best) * max(1 - goes_on, 1e-9)
    total = sum(weights.values())
    probabilities = {choice: weight / total for choice, weight in weights.items()}
    chosen = max(probabilities, key=probabilities.__getitem__)
    return Reply(chosen, probabilities[chosen], probabilities)


def shared_length(first: Sequence[object], second: Sequence[object]) -> int:
    """Of the beginning that they have in common."""
    differences = (n for n, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))


def stop_tokens(generation_config: Any) -> frozenset[int]:
    stops = generation_config.eos_token_id
    return frozenset([stops] if isinstance(stops, int) else stops or ())
