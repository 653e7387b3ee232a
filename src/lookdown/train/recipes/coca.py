"""CoCa's two losses, as in section 3.3.1 of "Co-LLaVA", with its authors' weights."""

from dataclasses import dataclass, replace

import torch
from open_clip import ClipLoss
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.optim import Optimizer

from lookdown.core.errors import LookdownError
from lookdown.models.coca_checkpoints import find_checkpoint
from lookdown.models.coca_network import CocaNetwork, Tokens, padded
from lookdown.train.questions import may_flip
from lookdown.train.recipe import Job, halves_of
from lookdown.train.recipes.classifying import ClassifyingRecipe
from lookdown.train.recipes.coca_starts import FromCheckpoint, FromTower, Start

DEFAULT_BASE = "facebook/dinov2-small"
CONTRASTIVE_WEIGHT, CAPTION_WEIGHT = 1.0, 4.0
_SHARPEST = 100
"""CLIP's limit on the inverse of the temperature."""


@dataclass(frozen=True)
class Part:
    pictures: Tensor
    """No two are of the same image."""
    asked: list[list[tuple[Tokens, Tokens]]]
    """Each picture's prompts and their answers."""
    contrasts: bool = True
    """Only a part with all the pictures of its step can."""
    caption_share: float = 1.0
    """Its share of the step's answer tokens, or 0 if it only contrasts."""


class CocaRecipe(ClassifyingRecipe):
    options = frozenset({"answers", "balance", "side", "per_image", "contrastive_weight", "caption_weight"})
    default_answers, most_validated = 100, 100
    network: CocaNetwork

    def __init__(self, job: Job) -> None:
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
        self.train = self._start.prepare(self.train, self.val)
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
        return [Part(torch.stack(pictures), asked)]

    def halves(self, part: Part) -> list[Part]:
        if part.contrasts:
            return (
                [replace(part, caption_share=0), replace(part, contrasts=False)]
                if part.caption_share
                else [part]
            )
        tokens = [sum(len(answer) for _, answer in own) for own in part.asked]
        return [
            Part(
                part.pictures[rows],
                [part.asked[row] for row in rows],
                contrasts=False,
                caption_share=part.caption_share * sum(tokens[row] for row in rows) / sum(tokens),
            )
            for rows in halves_of(list(range(len(tokens))))
        ]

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
    """The part's share of the contrastive and of the captioning loss, each a mean as in open_clip."""
    vectors, seen = network.see(part.pictures)
    contrastive = caption = vectors.new_zeros(())
    if part.contrasts:
        # A second text about a picture would count as a wrong match for it. The questions come shuffled.
        texts = network.text_vectors([prompt + answer for (prompt, answer), *_ in part.asked])
        contrastive = ClipLoss()(vectors, texts, network.coca.logit_scale.exp().clamp(max=_SHARPEST))
    if part.caption_share:
        owners = [number for number, own in enumerate(part.asked) for _ in own]
        prompts, answers = zip(*(pair for own in part.asked for pair in own), strict=True)
        logits = network.token_logits(seen[owners], prompts, [answer[:-1] for answer in answers])
        caption = cross_entropy(logits.flatten(0, 1), padded(answers).flatten().to(logits.device))
    return contrastive, part.caption_share * caption
