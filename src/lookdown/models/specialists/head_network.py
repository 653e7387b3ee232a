"""The head marks the one or two things that a question is about, and looks for each in the picture.

'How many roads', 'is there a road' and 'more roads than fields' thus all teach one estimate of roads.
"""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import torch
from torch import Tensor, nn
from torch.nn.functional import gelu
from torch.nn.utils.rnn import pad_sequence

from lookdown.models.specialists.classifier import AnswerNetwork
from lookdown.models.specialists.two_scale_encoder import Features

SUBJECTS = 2
LAYOUT_COMPONENTS = 8
_READING, _SUBJECT, _FACTORS, _AMOUNT, _HIDDEN = 32, 48, 32, 8, 64
DROPPABLE = SUBJECTS * _SUBJECT + _HIDDEN
"""The features of one member and one question that training may drop."""


class HeadConfig(msgspec.Struct):
    base: str
    text_base: str
    answers: list[str]
    words: list[str]
    things: list[str]
    """The words that only ever name what is asked about."""
    shapes: list[str]
    """The kinds of question that it knows."""
    word_size: int
    content_size: int
    layout_size: int
    components: int
    members: int = 16


class Asked(NamedTuple):
    words: Tensor
    """(question, place): 1 + the word's row in `vectors`, and 0 past the end."""
    vectors: Tensor


def asked(numbers: Sequence[Sequence[int]], vectors: Tensor) -> Asked:
    rows = pad_sequence([torch.tensor(row) + 1 for row in numbers], batch_first=True)
    return Asked(rows.to(vectors.device), vectors)


class Projection(nn.Module):
    """Standardises features and keeps their principal components."""

    mean: Tensor
    basis: Tensor

    def __init__(self, size: int, components: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("basis", torch.zeros(size, components))

    def forward(self, features: Tensor) -> Tensor:
        return (features.to(self.mean) - self.mean) @ self.basis


class _Linears(nn.Module):
    """A linear layer for each member of the ensemble, run as one product on (member, row, feature)."""

    def __init__(self, members: int, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(members, inputs, outputs) * gain / inputs**0.5)
        self.bias = nn.Parameter(torch.zeros(members, 1, outputs))

    def forward(self, rows: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, rows.expand(len(self.weight), -1, -1), self.weight)


class HeadNetwork(AnswerNetwork):
    word_vectors: Tensor
    familiar_from: Tensor
    """How like a known shape a question's must be."""

    def __init__(self, config: HeadConfig) -> None:
        super().__init__()
        self.content = Projection(config.content_size, config.components)
        self.layout = Projection(config.layout_size, LAYOUT_COMPONENTS)
        self.register_buffer("word_vectors", torch.zeros(len(config.words), config.word_size))
        self.register_buffer("familiar_from", torch.tensor(0.0))
        members, picture = config.members, config.components + 2 * LAYOUT_COMPONENTS
        self.to_reader = nn.Linear(config.word_size, 2 * _READING)
        self.reader = nn.GRU(2 * _READING, _READING, batch_first=True, bidirectional=True)
        self.marker = nn.Linear(2 * _READING, SUBJECTS)
        self.word = _Linears(members, config.word_size, _SUBJECT, 0.5)
        self.subject = _Linears(members, _SUBJECT, _SUBJECT)
        self.signs = _Linears(members, _SUBJECT, _FACTORS)
        self.factors = _Linears(members, picture, _FACTORS, 0.5)
        self.amount = _Linears(members, _SUBJECT + _FACTORS, _AMOUNT)
        self.wish = _Linears(members, 2 * _READING, 2 * _HIDDEN + _FACTORS, 0.5)
        self.weigh = _Linears(members, 3 * _AMOUNT + _FACTORS, _HIDDEN)
        self.think = _Linears(members, _HIDDEN, _HIDDEN)
        self.output = _Linears(members, _HIDDEN, len(config.answers), 0.3)

    def picture(self, features: Features) -> tuple[Tensor, Tensor]:
        return self.content(features.content), self.layout(features.layout).flatten(-2)

    def forward(
        self, pictures: Tensor, question: Asked, dropout: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Each member's logits, and those of each word belonging to each subject.

        `dropout` has a factor for each (member, question, droppable feature).
        """
        if dropout is None:
            dropout = pictures.new_ones(1, len(question.words), DROPPABLE)
        *of_subjects, of_hidden = dropout.split([_SUBJECT] * SUBJECTS + [_HIDDEN], dim=-1)
        vectors = nn.functional.pad(question.vectors - self.word_vectors.mean(0), (0, 0, 1, 0))
        vectors = vectors * vectors.shape[1] ** 0.5
        there = (question.words > 0)[..., None]
        read = self._read(self.to_reader(vectors)[question.words], there)
        marks, factors = self.marker(read), self.factors(pictures)
        bags = vectors.new_zeros(len(read), len(vectors), SUBJECTS)
        bags = bags.scatter_add(1, question.words[..., None].expand_as(marks), marks.sigmoid() * there)
        subjects = bags.permute(2, 0, 1).flatten(0, 1) @ self.word(vectors)
        subjects = gelu(self.subject(gelu(subjects) * torch.cat(of_subjects, dim=1)))
        seen = self.signs(subjects) * factors.repeat(1, SUBJECTS, 1)
        first, second = self.amount(torch.cat([subjects, seen], dim=-1)).chunk(SUBJECTS, dim=1)
        gist = read.masked_fill(~there, -1).amax(1)
        scale, shift, signs = self.wish(gist).split([_HIDDEN, _HIDDEN, _FACTORS], dim=-1)
        evidence = torch.cat([first, second, (first - second).abs(), signs * factors], dim=-1)
        hidden = gelu(self.weigh(evidence) * (1 + scale) + shift)
        return self.output(hidden + gelu(self.think(hidden * of_hidden))), marks

    def _read(self, vectors: Tensor, there: Tensor) -> Tensor:
        lengths = there.sum((1, 2)).cpu()
        packed = nn.utils.rnn.pack_padded_sequence(vectors, lengths, batch_first=True, enforce_sorted=False)
        return nn.utils.rnn.pad_packed_sequence(self.reader(packed)[0], batch_first=True)[0]

    def logits(self, pictures: Tensor, question: Asked) -> Tensor:
        """Of the members together."""
        return self(pictures, question)[0].log_softmax(-1).logsumexp(0).cpu()
