"""Turns questions into a head's input, and tells how far they are from those that it knows."""

from collections.abc import Sequence
from typing import NamedTuple

import torch

from lookdown.language.categories import Categories
from lookdown.language.keywords import TrainedWords, likeness, mentions_direction, shape_of
from lookdown.language.replies import Words
from lookdown.models.specialists.classifier import Strangeness, new_words
from lookdown.models.specialists.head_network import Asked, HeadConfig, HeadNetwork, asked
from lookdown.models.specialists.text_encoder import TextEncoder

# An encoder puts opposites as close as synonyms, so only listed ones are swapped without a doubt.
_SYNONYMS = [
    ("big", "large"),
    ("little", "small"),
    ("round", "circular"),
    ("street", "road"),
    ("woodland", "forest"),
    ("area", "region", "zone"),
]
_SAME = {word: group for group in _SYNONYMS for word in group}
_NEAR = 0.7
"""The cosine from which a new word is taken for a known one, with a doubt."""
_UNLIKE = "This question is unlike any that this model was trained on; ask a general model."


class _Reading(NamedTuple):
    words: Words
    """With synonyms replaced."""
    new: list[str]


class QuestionReader:
    def __init__(self, config: HeadConfig, network: HeadNetwork, encoder: TextEncoder) -> None:
        self._network, self._encoder, self._categories = network, encoder, Categories(_SAME)
        self._words = TrainedWords(config.words)
        self._numbers = {word: number for number, word in enumerate(config.words)}
        self._things, self._shapes = config.things, {frozenset(shape.split()) for shape in config.shapes}

    def asked(self, questions: Sequence[str]) -> Asked:
        readings, known = list(map(self._read, questions)), self._network.word_vectors
        new = sorted({word for reading in readings for word in reading.new})
        vectors = torch.cat([known, self._encoder.encode(new).to(known)])
        numbers = self._numbers | {word: len(known) + place for place, word in enumerate(new)}
        things = [self._numbers[word] for word in self._things]
        for word in new if things else ():
            cosine, nearest = (known[things] @ vectors[numbers[word]]).max(0)
            if cosine >= _NEAR and not mentions_direction(word):
                numbers[word] = things[int(nearest)]
        return asked([[numbers[word] for word in reading.words] for reading in readings], vectors)

    def likeness(self, question: str) -> float:
        """To the nearest known shape. A new word may name a thing, or be part of the shape."""
        words, new = self._read(question)
        shapes = {shape_of(words, {*self._things, *more}) for more in ((), new)}
        return 1.0 if shapes & self._shapes else max(likeness(a, b) for a in shapes for b in self._shapes)

    def strangeness(self, question: str) -> Strangeness | None:
        if self.likeness(question) + 1e-6 < self._network.familiar_from.item():
            return Strangeness(_UNLIKE, beyond=True)
        return new_words(self._read(question).new)

    def _read(self, question: str) -> _Reading:
        words = tuple(
            word if word in self._numbers else self._synonym(word) for word in self._words.read(question)
        )
        return _Reading(words, [word for word in dict.fromkeys(words) if word not in self._numbers])

    def _synonym(self, word: str) -> str:
        known = sorted(self._categories.broader(word) & self._numbers.keys())
        return next((other for other in known if self._categories.is_a(other, word)), word)
