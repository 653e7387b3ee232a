"""CoCa's two losses, as in section 3.3.1 of "Co-LLaVA", with its authors' weights."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np
import torch
from open_clip import ClipLoss
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.optim import Optimizer

from lookdown.core.errors import LookdownError
from lookdown.models.runtime.batch_halving import batches
from lookdown.models.specialists.coca_checkpoints import find_checkpoint
from lookdown.models.specialists.coca_network import CocaNetwork, Tokens, padded
from lookdown.train.data.questions import may_flip
from lookdown.train.engine.recipe import TrainingJob, halves_of
from lookdown.train.recipes.classifying import ClassifyingRecipe
from lookdown.train.recipes.coca_starts import FromCheckpoint, FromTower, Start

DEFAULT_BASE = "facebook/dinov2-small"
CONTRASTIVE_WEIGHT, CAPTION_WEIGHT = 1.0, 4.0
_CONTRASTED_AT_ONCE = 32
_SHARPEST = 100
"""CLIP's limit on the inverse of the temperature."""


@dataclass(frozen=True)
class Part:
    pictures: Tensor
    """No two are of the same image."""
    asked: list[list[tuple[Tokens, Tokens]]]
    """Each picture's prompts and their answers."""
    own: list[int] | None = None
    """Of a part: the pictures whose share of the loss it is. Each is still contrasted with all the others."""
    vectors: list[Tensor] = field(default_factory=list)
    """Of all the pictures and texts, without gradients. The parts of a batch share the list."""

    @property
    def rows(self) -> list[int]:
        return self.own or list(range(len(self.asked)))

    def texts(self, rows: Sequence[int]) -> list[Tokens]:
        # A second text about a picture would count as a wrong match for it. The questions come shuffled.
        return [prompt + answer for prompt, answer in (self.asked[row][0] for row in rows)]


class CocaRecipe(ClassifyingRecipe):
    options = frozenset({"answers", "balance", "side", "per_image", "contrastive_weight", "caption_weight"})
    default_answers, most_validated = 100, 100
    network: CocaNetwork

    def __init__(self, job: TrainingJob) -> None:
        settings = job.settings
        if settings.caption_weight == 0:
            raise LookdownError(
                "--caption-weight 0: must be more than 0, since that loss teaches the answers"
            )
        super().__init__(job)
        self.base = settings.base or DEFAULT_BASE
        if checkpoint := find_checkpoint(self.base):
            start: Start = FromCheckpoint(job, checkpoint, self.train, self.answers)
        else:
            start = FromTower(job, self.base, self.train, self.answers)
        self._start, self.config, self.network = start, start.config, start.network
        self._size = settings.batch or start.batch
        self.enough_steps = max(start.fewest_steps, start.epochs * len(self.train) // self._size)

    def frozen_parameters(self) -> int:
        return self._start.frozen_parameters

    def prepare(self) -> None:
        self.train, self.val = self._start.prepare(self.train, self.val)
        self._sampler = self.sampler(self._size, self.job.settings.per_image or self._start.per_image)

    def optimizer(self) -> Optimizer:
        return self._start.optimizer(self.job.settings.learning_rate or self._start.learning_rate)

    def batch(self, step: int) -> list[Part]:
        random, start, network = self.job.random(4, step), self._start, self.network
        pictures, asked = [], []
        for numbers in self._sampler.groups(step):
            group = [self.train[number] for number in numbers]
            pictures.append(start.varied_picture(group[0].image, all(map(may_flip, group)), random))
            prompts = [network.prompt(start.varied_question(question, random)) for question in group]
            asked.append(list(zip(prompts, [network.answers[self.target(q)] for q in group], strict=True)))
        whole, processes = Part(torch.stack(pictures), asked), self.job.processes
        if processes.count > 1:
            own = np.array_split(whole.rows, processes.count)[processes.rank].tolist()
            whole.vectors.extend(chain.from_iterable(processes.exchange(_vectors(network, whole, own))))
        return [whole]

    def halves(self, part: Part) -> list[Part]:
        return [replace(part, own=half) for half in halves_of(part.rows)]

    def loss(self, part: Part) -> Tensor:
        settings = self.job.settings
        weight = CONTRASTIVE_WEIGHT if settings.contrastive_weight is None else settings.contrastive_weight
        contrastive, caption = losses(self.network, part)
        return weight * contrastive + (settings.caption_weight or CAPTION_WEIGHT) * caption

    def validation_logits(self) -> Tensor:
        return torch.cat(
            [
                self.network.logits(self._start.picture(group[0].image), [one.question for one in group])
                for group in self.job.each("Validating", self.val)
            ]
        )


def losses(network: CocaNetwork, part: Part) -> tuple[Tensor, Tensor]:
    """A part's share of the contrastive and of the captioning loss, each a mean as in open_clip."""
    rows = part.rows
    vectors, seen = network.see(part.pictures[rows])
    pairs, share = (
        torch.stack([vectors, network.text_vectors(part.texts(rows))], 1),
        len(rows) / len(part.asked),
    )
    if share < 1:
        if not part.vectors:
            part.vectors.extend(_vectors(network, part, range(len(part.asked))))
        own, pairs = pairs, torch.cat(part.vectors).to(pairs.device)
        pairs[rows] = own
    # Every part works out the whole loss. Its own vectors get their full gradient, and the scale a share.
    scale = network.coca.logit_scale.exp().clamp(max=_SHARPEST)
    whole = ClipLoss()(*pairs.unbind(1), share * scale + (1 - share) * scale.detach())
    contrastive = whole - (1 - share) * whole.detach()

    owners = [number for number, row in enumerate(rows) for _ in part.asked[row]]
    prompts, answers = zip(*(pair for row in rows for pair in part.asked[row]), strict=True)
    logits = network.token_logits(seen[owners], prompts, [answer[:-1] for answer in answers])
    caption = cross_entropy(
        logits.flatten(0, 1), padded(answers).flatten().to(logits.device), reduction="sum"
    )
    return contrastive, caption / sum(len(answer) for asked in part.asked for _, answer in asked)


@torch.no_grad()
def _vectors(network: CocaNetwork, part: Part, rows: Sequence[int]) -> list[Tensor]:
    """In pieces of (row, picture or text, feature)."""
    return [
        torch.stack(
            [network.see(part.pictures[list(few)])[0], network.text_vectors(part.texts(few))], 1
        ).cpu()
        for few in batches(rows, _CONTRASTED_AT_ONCE)
    ]
