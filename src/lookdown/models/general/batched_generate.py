"""Scoring and generation through transformers' own batched `generate`, which any model has."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

import torch
from PIL import Image
from torch import Tensor

from lookdown.core.errors import LookdownError
from lookdown.core.prompts import Prompt
from lookdown.models.general.decoding import Tokens, Written
from lookdown.models.runtime.batch_halving import Halving, batches
from lookdown.models.runtime.hardware import at_once

BATCH = 8
Batches = Sequence[Sequence[int]]
Steer = Callable[[Tensor, Tensor], Tensor]
Generate = Callable[[Image.Image, Sequence[Prompt], Steer, int], object]
"""Runs greedy generation on a batch, with a logits processor and a limit on new tokens."""


class NotFiniteError(LookdownError, FloatingPointError):
    pass


def log_chances(logits: Tensor) -> Tensor:
    chances = logits.float().log_softmax(-1)
    if chances[:, 0].isnan().any():  # one that is not finite spoils its whole row
        raise NotFiniteError(
            "the model's scores are not finite; if it runs in float16, give --precision bfloat16 or float32"
        )
    return chances


def start_afresh(replies: Sequence[Written]) -> None:
    """After an attempt that ran out of memory."""
    for reply in replies:
        reply.tokens, reply.log_probability, reply.done = [], 0.0, False


class BatchedDecoder:
    """Only prompts to which `group` gives the same value share a batch."""

    def __init__(
        self, generate: Generate, stops: frozenset[int], group: Callable[[Prompt], int] = lambda _: 0
    ) -> None:
        self._generate, self._stops, self._group = generate, stops, group
        self._scoring, self._writing = Halving("one question"), Halving("one question")

    def _batches(self, prompts: Sequence[Prompt], halvings: int) -> Batches:
        groups = defaultdict(list)
        for number, prompt in enumerate(prompts):
            groups[self._group(prompt)].append(number)
        return [batch for group in groups.values() for batch in batches(group, at_once(BATCH) >> halvings)]

    def score(
        self, image: Image.Image, prompts: Sequence[Prompt], replies: Sequence[Sequence[Tokens]]
    ) -> list[dict[Tokens, float]]:
        # A row is led along one reply, and so also scores every reply that leaves it at the last token.
        rows = []
        for number, wanted in enumerate(replies):
            leads = {tokens[:-1] for tokens in wanted}
            covered = {lead[:end] for lead in leads for end in range(len(lead))}
            rows += [(number, lead) for lead in sorted(leads - covered)]
        return self._scoring.run(
            partial(self._batches, [prompts[number] for number, _ in rows]),
            partial(self._score, image, prompts, replies, rows),
        )

    def _score(
        self,
        image: Image.Image,
        prompts: Sequence[Prompt],
        replies: Sequence[Sequence[Tokens]],
        rows: Sequence[tuple[int, Tokens]],
        batched: Batches,
    ) -> list[dict[Tokens, float]]:
        scores: list[dict[Tokens, float]] = [{(): 0.0} for _ in prompts]
        for members in batched:
            batch = [rows[member] for member in members]
            steps = self._follow(image, [prompts[number] for number, _ in batch], [lead for _, lead in batch])
            for row, (number, lead) in enumerate(batch):
                for size in range(len(lead) + 1):
                    stem = lead[:size]
                    for token in {t[size] for t in replies[number] if len(t) > size and t[:size] == stem}:
                        scores[number][(*stem, token)] = scores[number][stem] + steps[size][row, token].item()
        return scores

    def _follow(self, image: Image.Image, prompts: Sequence[Prompt], leads: Sequence[Tokens]) -> list[Tensor]:
        """The log-probabilities at each step, with every row forced along its lead."""
        steps: list[Tensor] = []
        filler = min(set(range(len(self._stops) + 1)) - self._stops)

        def steer(_: Tensor, logits: Tensor) -> Tensor:
            forced = torch.full_like(logits, -torch.inf)
            for row, lead in enumerate(leads):
                forced[row, lead[len(steps)] if len(steps) < len(lead) else filler] = 0
            steps.append(log_chances(logits).cpu())
            return forced

        self._generate(image, prompts, steer, max(map(len, leads)) + 1)
        return steps

    def write(self, image: Image.Image, prompts: Sequence[Prompt], replies: Sequence[Written]) -> None:
        self._writing.run(partial(self._batches, prompts), partial(self._write, image, prompts, replies))

    def _write(
        self, image: Image.Image, prompts: Sequence[Prompt], replies: Sequence[Written], batched: Batches
    ) -> None:
        start_afresh(replies)
        for members in batched:
            batch = [replies[number] for number in members]
            limit = max(reply.limit for reply in batch)
            self._generate(image, [prompts[number] for number in members], partial(self._watch, batch), limit)

    def _watch(self, replies: Sequence[Written], _: Tensor, logits: Tensor) -> Tensor:
        scores, tokens = log_chances(logits).max(-1)
        for reply, token, score in zip(replies, tokens.tolist(), scores.tolist(), strict=True):
            reply.add(token, score, self._stops)
        return logits
