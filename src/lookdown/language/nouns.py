"""The names of things: one spelling for each, its plural and its article."""

import re
import unicodedata
from functools import lru_cache

import inflection


def words_in(name: str) -> list[str]:
    """In lower case, split at punctuation and inner capitals. Accents and vowel signs stay in their word."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFC", name)).lower()
    return "".join(char if unicodedata.category(char)[0] in "LMN" else " " for char in spaced).split()


@lru_cache(maxsize=65536)
def canonical(name: str) -> str:
    """One spelling for a class name: 'OtherVehicles' and 'other-vehicle' are both 'other vehicle'."""
    words = words_in(name)
    if words and not words[-1].endswith(
        ("us", "sis", "nis", "ris", "ss", "ia", "ta")
    ):  # these only look plural
        words[-1] = inflection.singularize(words[-1])
    return " ".join(words)


@lru_cache(maxsize=65536)
def plural(name: str) -> str:
    name = canonical(name)
    return name if name.endswith(("craft", "livestock")) else inflection.pluralize(name)


def with_article(name: str) -> str:
    return f"{'an' if name[0] in 'aeiou' and name != 'uav' else 'a'} {name}"
