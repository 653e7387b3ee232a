"""A question as the words that matter to a specialist."""

import re
from collections.abc import Container, Iterable
from functools import lru_cache

from lookdown.core.questions import IDENTIFIER_PATTERN, LEAVE_OUT
from lookdown.language.nouns import canonical, old_stem
from lookdown.language.replies import Words, words, written_words

MOST_WORDS = 48
_NO_THING = "-"
_GLUE = frozenset(words("is are do of to on at area place"))
_LOOKING = frozenset(
    words("see seen visible present show shown contain have include find found appear exist")
)
_LONG_LIST = re.compile(r"(?:\s(?:Choose|Options|Choices)\b[^:?]*)?:(?:[^,:]*,){3}.*")

_FORMAT_REQUEST = re.compile(
    r"(?:\s(?:Please answer|Answer)|(?<=[?.])\s+(?i:(?:please )?(?:answer|reply)))\b.*"
)
_FILLER = frozenset(
    words(
        "please kindly can could would you we i me tell know want need like wonder roughly approximately"
        " exactly about total altogether in within this that these here anywhere overall its"
        " tile map s be it given provided image imagery picture photo photograph scene shot satellite aerial"
    )
)
_DIRECTION = re.compile(
    r"\b(?:left|right|top|bottom|upper|lower|above|below|up|down|under(?:neath)?|beneath|o'?clock"
    r"|(?:north|south)?-?(?:north|south|east|west)|(?:counter|anti)?-?clockwise|horizontal|vertical|diagonal"
    r"|direction|orient|heading|facing|side|corner|where)(?:most|wards?|ern|erly|bound|hand|ly|ed|ation|s)*\b",
    re.IGNORECASE,
)


def bare(question: str) -> str:
    """Without what is added for general models: a task identifier, choices, and how to answer."""
    text = IDENTIFIER_PATTERN.sub("", question).partition(LEAVE_OUT)[0]
    return _LONG_LIST.sub("", _FORMAT_REQUEST.sub("", text))


@lru_cache(maxsize=65536)
def telling_words(question: str) -> Words:
    return _without_filler(words(bare(question)))


def _without_filler(said: Words) -> Words:
    telling = tuple("do" if word == "does" else word for word in said if word not in _FILLER)
    return (telling or said or (_NO_THING,))[:MOST_WORDS]


def in_order(learnt: Iterable[str]) -> list[str]:
    """A model's word list. The order is that of 0.2.0, so that a training which it began can go on."""
    return sorted(set(learnt), key=lambda word: (old_stem(word), word))


class TrainedWords:
    """Reads a question in a model's own spellings. One of 0.2.0 may know both 'mangrofe' and 'mangrove'."""

    def __init__(self, learnt: Iterable[str]) -> None:
        self._learnt = frozenset(learnt)
        self._spellings = {canonical(word): word for word in sorted(self._learnt) if word.isalpha()}

    def read(self, question: str) -> Words:
        """Its `telling_words`."""
        return _without_filler(tuple(map(self._spelt, written_words(bare(question)))))

    def new_in(self, question: str) -> list[str]:
        return [word for word in dict.fromkeys(self.read(question)) if word not in self._learnt]

    def _spelt(self, word: str) -> str:
        if not word.isalpha():
            return word
        new, old = canonical(word), old_stem(word)
        if old in self._learnt and (new not in self._learnt or canonical(old) == new):
            return old
        return new if new in self._learnt else self._spellings.get(new, new)


@lru_cache(maxsize=65536)
def mentions_direction(text: str) -> bool:
    """If so, turning or mirroring the picture could change the answer."""
    return bool(_DIRECTION.search(text.replace("_", " ")))


def shape_of(said: Words, things: Container[str]) -> frozenset[str]:
    """The words that make it a kind of question: 'how many large road are there' is how, many, there."""
    rest = frozenset(said) - _GLUE
    cues = frozenset("there" if word in _LOOKING else word for word in rest if word not in things)
    return (cues - {"any", "some"} or cues) | (
        {_NO_THING} if not any(word in things for word in rest) else set()
    )


def likeness(first: frozenset[str], second: frozenset[str]) -> float:
    """Of two shapes, from 0 to 1."""
    shared = len(first & second) / max(len(first | second), 1) if first != second else 1
    return shared / 2 if _NO_THING in first ^ second else shared
