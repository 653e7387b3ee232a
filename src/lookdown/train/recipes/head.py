from collections import Counter
from dataclasses import dataclass
from itertools import starmap

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, one_hot
from torch.nn.utils.rnn import pad_sequence
from torch.optim import AdamW, Optimizer

from lookdown.core.questions import Question
from lookdown.language.keywords import in_order, mentions_direction, shape_of
from lookdown.language.rewording import Wording, rewordings
from lookdown.models.specialists.head import picture_rows
from lookdown.models.specialists.head_network import DROPPABLE, SUBJECTS, HeadConfig, HeadNetwork, asked
from lookdown.models.specialists.question_reader import QuestionReader
from lookdown.models.specialists.text_encoder import TextEncoder
from lookdown.models.specialists.two_scale_encoder import TwoScaleEncoder
from lookdown.train.data.picture_features import EncodedPictures, components_for, features_of
from lookdown.train.data.questions import may_flip
from lookdown.train.engine.recipe import TrainingJob, halves_of
from lookdown.train.recipes.classifying import ClassifyingRecipe

DEFAULT_BASE, DEFAULT_TEXT_BASE = "facebook/dinov2-small", "sentence-transformers/all-MiniLM-L6-v2"
LEARNING_RATE, BATCH, EPOCHS = 3e-3, 256, 24
_FEWEST_STEPS = 400
_REWORDED = 0.5
"""The share of questions that are put in other words."""
_NOISE, _DROPOUT = 0.7, 0.1
_MOST_SHAPES = 2000
_FAMILIAR = 0.6


@dataclass(frozen=True)
class Part:
    questions: list[tuple[Question, int]]
    """Each with the seed of its view, wording, noise and dropout."""
    step_size: int


class HeadRecipe(ClassifyingRecipe):
    options = frozenset({"answers", "balance", "text_base"})
    default_minutes = 15.0
    default_answers, most_validated = 500, 300
    network: HeadNetwork
    config: HeadConfig

    def __init__(self, job: TrainingJob) -> None:
        super().__init__(job)
        self.base, text_base = (
            job.settings.base or DEFAULT_BASE,
            job.settings.text_base or DEFAULT_TEXT_BASE,
        )
        self._images, self._text = TwoScaleEncoder(self.base, job.hardware), TextEncoder(text_base)
        sample = features_of(self._images, self.train[0].image)
        self.config = HeadConfig(
            self.base,
            text_base,
            self.answers,
            *_language(self.train),
            word_size=self._text.size,
            content_size=len(sample.content),
            layout_size=sample.layout.shape[-1],
            components=components_for(self.train),
        )
        self.network = HeadNetwork(self.config).to(job.hardware.device)
        self._reader = QuestionReader(self.config, self.network, self._text)
        self._word_numbers = {word: number for number, word in enumerate(self.config.words)}
        self.enough_steps = max(_FEWEST_STEPS, EPOCHS * len(self.train) // (job.settings.batch or BATCH))

    def frozen_parameters(self) -> int:
        return self._images.parameters + self._text.parameters

    def prepare(self) -> None:
        network, encoded = self.network, EncodedPictures(self.job, self._images, self.train, self.val)
        encoded.fit(network.content, network.layout)
        (self._content, self._layout), self._views_of = network.picture(encoded.features), encoded.views_of
        self.train = [question for question in self.train if question.image in self._views_of]
        self.val = encoded.val
        self._sampler = self.sampler(self.job.settings.batch or BATCH, per_image=1)

        network.word_vectors.copy_(self._text.encode(self.config.words))
        # Where questions are freely worded, few are close to one of training, and that is no cause for doubt.
        likeness = [self._reader.likeness(one.question) for group in self.val for one in group]
        network.familiar_from.fill_(min(_FAMILIAR, np.quantile(likeness, 0.02, method="lower").item()))

    def optimizer(self) -> Optimizer:
        rate = self.job.settings.learning_rate or LEARNING_RATE
        return AdamW(self.network.parameters(), rate, betas=(0.9, 0.98), weight_decay=0.1, fused=True)

    def batch(self, step: int) -> list[Part]:
        questions = [self.train[number] for group in self._sampler.groups(step) for number in group]
        seeds = self.job.random(4, step).integers(2**32, size=len(questions)).tolist()
        return [Part(list(zip(questions, seeds, strict=True)), len(questions))]

    def halves(self, part: Part) -> list[Part]:
        return [Part(half, part.step_size) for half in halves_of(part.questions)]

    def _varied(self, question: Question, seed: int) -> tuple[int, Wording, Tensor, Tensor]:
        """A view of its picture, a wording, and for each member noise and the chances of its dropout."""
        random, members = torch.Generator().manual_seed(seed), self.config.members
        turn, reword, pattern, wording = torch.rand(4, generator=random).tolist()
        own, ways = self._views_of[question.image], rewordings(question.question, question.task)
        return (
            own[int(turn * len(own))] if may_flip(question) else own[0],
            ways.another(pattern, wording) if ways.frames and reword < _REWORDED else ways.original,
            torch.randn(members, self._content.shape[1] + self._layout.shape[1], generator=random),
            torch.rand(members, DROPPABLE, generator=random),
        )

    def _pictures(self, views: list[int], questions: list[Question]) -> Tensor:
        directed = [mentions_direction(question.question) for question in questions]
        return picture_rows(self._content[views], self._layout[views], directed)

    def loss(self, part: Part) -> Tensor:
        network, device = self.network, self._content.device
        questions = [question for question, _ in part.questions]
        views, wordings, noises, chances = zip(*starmap(self._varied, part.questions), strict=True)
        pictures = self._pictures(list(views), questions)
        # A few hundred pictures are soon known by heart. Noise leaves what holds for similar ones too.
        pictures = pictures + _NOISE * torch.stack(noises, dim=1).to(device) * (pictures != 0)
        dropout = (torch.stack(chances, dim=1).to(device) >= _DROPOUT) / (1 - _DROPOUT)
        numbers = [[self._word_numbers[word] for word in wording.words] for wording in wordings]
        logits, marks = network(pictures, asked(numbers, network.word_vectors), dropout)
        targets = torch.tensor(list(map(self.target, questions)), device=device).repeat(len(logits))
        rows = [torch.tensor(one.roles or [-1] * len(one.words)) for one in wordings]
        roles = pad_sequence(rows, batch_first=True, padding_value=-1).to(device)
        wanted = one_hot(roles[roles >= 0], SUBJECTS + 1)[:, 1:].float()
        marking = binary_cross_entropy_with_logits(marks[roles >= 0], wanted, reduction="sum")
        answering = cross_entropy(logits.flatten(0, 1), targets, reduction="sum") / len(logits)
        return (answering + 0.1 * marking) / part.step_size

    def validation_logits(self) -> Tensor:
        return torch.cat(
            [
                self.network.logits(
                    self._pictures([view] * len(group), group),
                    self._reader.asked([q.question for q in group]),
                )
                for view, group in enumerate(self.val)
            ]
        )


def _language(questions: list[Question]) -> tuple[list[str], list[str], list[str]]:
    """The words, things and shapes of the questions, and of their rewordings."""
    ways = [rewordings(question.question, question.task) for question in questions]
    an_example_of = {id(one.frames): one for one in ways if one.frames}
    wordings = Counter(one.original for one in ways)
    wordings.update({other: len(ways) for one in an_example_of.values() for other in one.every()})
    roles = {pair for one in wordings if one.roles for pair in zip(one.words, one.roles, strict=True)}
    things = {word for word, role in roles if role} - {word for word, role in roles if not role}
    shapes = Counter[str]()
    for wording, count in wordings.items():
        shapes[" ".join(sorted(shape_of(wording.words, things)))] += count
    words = in_order(word for one in wordings for word in one.words)
    return words, sorted(things), [shape for shape, _ in shapes.most_common(_MOST_SHAPES)]
