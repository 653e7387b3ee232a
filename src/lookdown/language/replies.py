"""What a reply says, whatever its spelling: its words, its yes or no, its number."""

import re
import unicodedata
from collections.abc import Container, Sequence
from functools import lru_cache
from typing import NamedTuple

from lookdown.language.nouns import canonical

Words = tuple[str, ...]

_UNITS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
_SMALL = {word: n for n, word in enumerate(f"{_UNITS} sixteen seventeen eighteen nineteen".split())}
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_SPELT = _SMALL | {word: 10 * n for n, word in enumerate(_TENS, 2)}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1000, "million": 1_000_000}
NUMBER_WORDS = {*_SPELT, *_SCALES}
_ARTICLES = {"a", "an", "the"}
_NEGATIONS = {"no", "not", "non", "neither", "nor", "never", "without"}

_SPECIAL_TOKEN = re.compile(r"<\|[^<>]*\|>|</?s>|<(?:pad|eos|end_of_\w+)>")
_THOUSANDS = re.compile(r"(?<![\d.,])\d{1,3}(?:,\d{3})+(?!\d)")
_TOKEN = re.compile(r"(?:(?<![\w-])-)?\d+(?:\.\d+)?|[^\W\d_][^\W_]*")
_NUMBER = re.compile(r"-?\d{1,15}(?:\.\d+)?")
_NO_ANSWER = re.compile(r"\bno (?:idea|way|answer|image|information)\b|\b(?:yes|no) (?:or |and )?(?:yes|no)$")
_INEXACT = re.compile(r"\b(?:than|least|most|over|under|up to|not) -?\d|\d or (?:more|less|fewer)\b")
_NOTHING = re.compile(r"\b(?:no|none|not any)\b")


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", _SPECIAL_TOKEN.sub(" ", text)).casefold()
    text = text.replace("n't", " not").replace("n\u2019t", " not")
    return _THOUSANDS.sub(lambda number: number[0].replace(",", ""), text)


def _in_digits(tokens: list[str]) -> list[str]:
    """'two hundred and five' becomes '205', while 'two three' stays two numbers."""
    result: list[str] = []
    room = 0  # the number being spelt may still grow by less than this
    for token, following in zip(tokens, [*tokens[1:], ""], strict=False):
        if token in _SPELT:
            value = _SPELT[token]
            result.append(str(value + int(result.pop()) if 0 < value < room else value))
            room = 10 if token in _TENS else 1
        elif token in _SCALES:
            scale = _SCALES[token]
            joins = room or (result and result[-1].isdecimal() and len(result[-1]) < 4)
            so_far = int(result.pop()) if joins else 1
            result.append(str(so_far - so_far % 1000 + so_far % 1000 * scale))
            room = scale
        elif not (token == "and" and room >= 100 and following in _SPELT):
            result.append(token)
            room = 0
    return result


def written_words(text: str) -> Words:
    """Lower case, with numbers in digits and no punctuation or articles."""
    tokens = _TOKEN.findall(_plain(text))
    if not (_SPELT.keys().isdisjoint(tokens) and _SCALES.keys().isdisjoint(tokens)):
        tokens = _in_digits(tokens)
    return tuple([token for token in tokens if token not in _ARTICLES] or tokens)  # "A" can be a whole answer


@lru_cache(maxsize=65536)
def words(text: str) -> Words:
    """The `written_words`, in the singular."""
    return tuple(canonical(word) if word.isalpha() else word for word in written_words(text))


def yes_or_no(reply: str) -> str | None:
    """The reply's first word if that is yes or no, else the only one of the two that it holds."""
    said = words(reply)
    if not said or _NO_ANSWER.search(" ".join(said)):
        return None
    if said[0] in ("yes", "no"):
        return said[0]
    found = {"yes", "no"}.intersection(said)
    return found.pop() if len(found) == 1 else None


def as_number(word: str) -> float | None:
    return float(word) if _NUMBER.fullmatch(word) else None


@lru_cache(maxsize=65536)
def stated_number(reply: str) -> float | None:
    """The one number that a reply states. A bound ('more than 3') or several numbers state none."""
    said = words(reply)
    sentence = " ".join(said)
    if _INEXACT.search(sentence):
        return None
    numbers = {as_number(word) for word in said} - {None}
    if len(numbers) > 1 and re.search(r"\bone (?:of|is|that|which)\b", reply.lower()):
        numbers.discard(1)  # a pronoun, as in "12 cars, one of them red"
    if not numbers and _NOTHING.search(sentence) and not _NO_ANSWER.search(sentence):
        return 0
    return numbers.pop() if len(numbers) == 1 else None


@lru_cache(maxsize=65536)
def spelling(name: str) -> str:
    """One key for 'Parking lots', 'parking_lot' and 'parkinglot'."""
    return _joined(words(name))


def _joined(said: Words) -> str:
    # Neighbouring numbers stay apart, or "1 2" would be "12".
    return "".join(f"{word} " if word[-1].isdigit() else word for word in said)


class Mention(NamedTuple):
    name: str
    """Its `spelling`."""
    denied: bool
    """It follows a word such as 'not'."""
    hedged: bool
    """It stands beside an 'or'."""


def mentions(reply: str, names: Container[str], longest: int = 6) -> list[Mention]:
    """The `names`, given by their `spelling`, that a reply holds as whole words; the longest wins."""
    said, found, start = words(reply), [], 0
    while start < len(said):
        for end in range(min(len(said), start + longest), start, -1):
            if (name := _joined(said[start:end])) in names:
                before = said[start - 1 : start]
                denied = not _NEGATIONS.isdisjoint(before)
                found.append(Mention(name, denied, "or" in (*before, *said[end : end + 1])))
                start = end - 1
                break
        start += 1
    return found


def pick_choice(reply: str, choices: Sequence[str]) -> str | None:
    """The one choice that a reply gives, if there is one."""
    by_spelling = {spelling(choice): choice for choice in choices}
    if spelling(reply) in by_spelling:
        return by_spelling[spelling(reply)]
    if by_spelling.keys() == {"yes", "no"}:
        return by_spelling.get(yes_or_no(reply) or "")
    named = {mention.name for mention in mentions(reply, by_spelling) if not mention.denied}
    return by_spelling[named.pop()] if len(named) == 1 else None
