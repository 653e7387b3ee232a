"""A question as the words that matter to a specialist."""

import re
from collections.abc import Container
from functools import lru_cache

from lookdown.core.questions import IDENTIFIER_PATTERN, LEAVE_OUT
from lookdown.language.replies import Words, words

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
        " exactly about total altogether in within this that these here anywhere overall"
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
    said = words(bare(question))
    return (tuple(word for word in said if word not in _FILLER) or said or (_NO_THING,))[:MOST_WORDS]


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
