"""Its defaults are those of "A Unified Framework for Efficient Remote Sensing Visual Question Answering"."""

from dataclasses import dataclass
from itertools import starmap

import torch
from PIL import Image, ImageOps
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.optim import AdamW, Optimizer

from lookdown.core.questions import Question
from lookdown.language.keywords import telling_words
from lookdown.models.runtime.hardware import at_once
from lookdown.models.runtime.mixed_precision import product_precision
from lookdown.models.specialists.adapted import AdaptedNetwork, AdapterConfig
from lookdown.train.data.questions import check_pictures, may_flip, read_view
from lookdown.train.engine.muon import Muon
from lookdown.train.engine.recipe import TrainingJob, halves_of
from lookdown.train.recipes.classifying import ClassifyingRecipe

DEFAULT_BASE = "Salesforce/blip-vqa-base"
LEARNING_RATE, BATCH, EPOCHS = 1e-4, 16, 15
_PIXELS_AT_ONCE = 4 * 384**2


@dataclass(frozen=True)
class Part:
    images: list[tuple[list[Question], bool]]
    """The questions about each, and whether it is mirrored."""
    step_size: int


class AdapterRecipe(ClassifyingRecipe):
    options = frozenset({"answers", "balance", "side", "per_image", "muon"})
    default_answers, most_validated = 21, 100
    network: AdaptedNetwork

    def __init__(self, job: TrainingJob) -> None:
        super().__init__(job)
        settings = job.settings
        self.base = settings.base or DEFAULT_BASE
        words = sorted({word for question in self.train for word in telling_words(question.question)})
        self.config = AdapterConfig(self.base, self.answers, words, settings.side)
        self.network = AdaptedNetwork(self.config, job.hardware, training=True)
        self._sampler = self.sampler(settings.batch or BATCH, settings.per_image or BATCH)
        self.enough_steps = EPOCHS * self._sampler.steps_an_epoch

    def frozen_parameters(self) -> int:
        return self.network.frozen_parameters

    def prepare(self) -> None:
        check_pictures(self.job, [self.train, *self.val], self.network.input_side)

    def optimizer(self) -> Optimizer:
        trained = [weight for weight in self.network.parameters() if weight.requires_grad]
        rate = self.job.settings.learning_rate or LEARNING_RATE
        if not self.job.settings.muon:
            return AdamW(trained, rate, fused=True)
        matrices = [weight for weight in self.network.adapters.parameters() if weight.ndim > 1]
        return Muon(trained, matrices, rate, product_precision(self.job.hardware))

    def batch(self, step: int) -> list[Part]:
        random = self.job.random(4, step)
        groups = [[self.train[number] for number in group] for group in self._sampler.groups(step)]
        images = [(group, random.random() < 0.5 and all(map(may_flip, group))) for group in groups]
        size, most = sum(map(len, groups)), max(1, at_once(_PIXELS_AT_ONCE) // self.network.side**2)
        return [Part(images[at : at + most], size) for at in range(0, len(images), most)]

    def halves(self, part: Part) -> list[Part]:
        if len(part.images) > 1:
            return [Part(half, part.step_size) for half in halves_of(part.images)]
        ((questions, mirrored),) = part.images
        return [Part([(half, mirrored)], part.step_size) for half in halves_of(questions)]

    def loss(self, part: Part) -> Tensor:
        groups = [questions for questions, _ in part.images]
        asked = [self.network.tokens([one.question for one in group]) for group in groups]
        logits = self.network(list(starmap(self._view, part.images)), asked)
        targets = torch.tensor([self.target(one) for group in groups for one in group])
        return cross_entropy(logits, targets.to(logits.device), reduction="sum") / part.step_size

    def validation_logits(self) -> Tensor:
        groups = self.job.each("Validating", self.val)
        return torch.cat([self.network.logits(self._view(one), [q.question for q in one]) for one in groups])

    def _view(self, questions: list[Question], mirrored: bool = False) -> Image.Image:
        image = read_view(questions[0].image, self.network.input_side)
        return ImageOps.mirror(image) if mirrored else image
