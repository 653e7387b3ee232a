"""Tells a slip of the fingers from a word that the grammar merely does not know."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from rapidfuzz import process
from rapidfuzz.distance import OSA

from lookdown.language.nouns import canonical

if TYPE_CHECKING:
    from spellchecker import SpellChecker


@cache
def _dictionary() -> "SpellChecker":
    from spellchecker import SpellChecker  # a tenth of a second, which most questions can do without

    return SpellChecker()


def is_english(word: str) -> bool:
    american = word.replace("our", "or").replace("tre", "ter").replace("ise", "ize")
    return bool(_dictionary().known([word, canonical(word), american]))


def is_a_slip_for(typed: str, right: str) -> bool:
    return OSA.distance(typed, right) == 1


@lru_cache(maxsize=4096)
def meant(word: str, known: Sequence[str]) -> str:
    """The one of `known` that a misspelt word stands for; else the word."""
    if len(word) < 3 or not word.isalpha():
        return word
    near = process.extract(word, known, scorer=OSA.distance, score_cutoff=1 + (len(word) > 7), limit=None)
    # In a short word, another letter makes another word. Swapped and dropped ones are slips.
    slips = [(distance, one) for one, distance, _ in near if len(word) > 4 or set(word) <= set(one)]
    if not slips or is_english(word):
        return word
    frequency = _dictionary().word_usage_frequency
    return min(slips, key=lambda s: (s[0], set(s[1]) != set(word), s[1][0] != word[0], -frequency(s[1])))[1]
