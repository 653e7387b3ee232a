"""The one rule by which a reply is matched to a true answer."""

import re
from collections import ChainMap
from collections.abc import Iterable
from typing import Any

from lookdown.core.bands import RSVQA_AREA_BINS, RSVQA_COUNT_BINS, rsvqa_bin
from lookdown.language.categories import Categories
from lookdown.language.replies import as_number, mentions, spelling, stated_number, words, yes_or_no

RULE = "lookdown-1"
RULE_IN_WORDS = (
    "Case, punctuation, articles and plurals are ignored, and spelt numbers are read as digits. "
    "A yes or no is the reply's first word, or else the only one of the two that it holds. "
    "A number must be the only one that the reply states, and is binned if the true answer is an RSVQA bin. "
    "Any other answer must stand in the reply as whole words, not denied and with no rival answer beside it; "
    "a broader name from the category dictionary will do, and a narrower one will not."
)
_METRIC_UNITS = {"m", "m2", "meter", "metre"}
_OTHER_UNITS = {"ft", "foot", "feet", "km", "kilometer", "kilometre", "mile", "cm", "yard"}
# The bin for zero needs no entry, being a plain number.
_BINS = {spelling(label): bins for bins in (RSVQA_COUNT_BINS, RSVQA_AREA_BINS) for label in bins[1:]}
_LIST_SEPARATOR = re.compile(r"[,;\n]|\.\s")


def true_number(truth: str) -> float | None:
    """The value of a true answer that is a number, in metres or with no unit."""
    said = words(truth)
    return as_number(said[0]) if said and _METRIC_UNITS.issuperset(said[1:]) else None


def measured(reply: str) -> float | None:
    """The number that a reply states, unless it is in a unit that true answers do not use."""
    return stated_number(reply) if _OTHER_UNITS.isdisjoint(words(reply)) else None


def listed_names(text: str) -> list[str]:
    return [part.strip() for part in _LIST_SEPARATOR.split(text) if words(part)]


def _binned(reply: str, bins: tuple[str, ...]) -> str | None:
    if (number := measured(reply)) is not None:
        return spelling(rsvqa_bin(number, bins)) if number >= 0 else None
    labels = {found.name for found in mentions(reply, _BINS) if not found.denied}
    return labels.pop() if len(labels) == 1 else None


class Judge:
    """Judges replies to one type of question. `answers` are its true answers, and so each other's rivals."""

    def __init__(self, answers: Iterable[str], categories: Categories) -> None:
        self._names = {spelling(answer): answer for answer in answers}
        self._categories = categories

    def accepts(self, reply: str, truth: str, question: str = "", decimals: int | None = None) -> bool:
        """With `decimals`, a number in the reply is first rounded to that many."""
        wanted = spelling(truth)
        if not wanted:  # an answer such as "+" has no words
            return bool(truth.strip()) and reply.strip() == truth.strip()
        if spelling(reply) == wanted:
            return True
        if wanted in ("yes", "no"):
            return yes_or_no(reply) == wanted
        if wanted in _BINS:
            return _binned(reply, _BINS[wanted]) == wanted
        if (number := true_number(truth)) is not None:
            given = measured(reply)
            slack = 0 if decimals is None else 0.5 * 10**-decimals
            return given is not None and (given == number or -slack - 1e-9 <= given - number < slack - 1e-9)
        if "," in truth and {*map(spelling, listed_names(truth))} == {*map(spelling, listed_names(reply))}:
            return True
        return self._names_it(reply, truth, question)

    def _names_it(self, reply: str, truth: str, question: str) -> bool:
        wanted = spelling(truth)
        allowed = {spelling(name): name for name in self._categories.broader(truth)} | {wanted: truth}
        known = ChainMap[str, Any](allowed, self._names)
        longest = max(6, len(words(truth)))
        asked = {found.name for found in mentions(question, known, longest)}
        if wanted in asked and "or" in words(question):  # "Tree or vegetation?" sets the two apart
            allowed = {name: text for name, text in allowed.items() if name == wanted or name not in asked}
        said = [found for found in mentions(reply, known, longest) if not found.denied]
        right = [allowed[found.name] for found in said if found.name in allowed and not found.hedged]
        # "The car is red" repeats the question's car. Where the question offers the answers, none is an echo.
        echoes = set() if wanted in asked else asked
        if not right or any(found.name not in allowed and found.name not in echoes for found in said):
            return False
        return any(self._categories.is_a(name, truth) for name in right) or not self._names_a_sibling(
            reply, truth, right
        )

    def _names_a_sibling(self, reply: str, truth: str, kinds: list[str]) -> bool:
        """'The vehicle is a truck' is not right for a car."""
        is_a = self._categories.is_a
        return any(is_a(word, kind) and not is_a(truth, word) for word in words(reply) for kind in kinds)

    def classes_in(self, reply: str, truths: Iterable[str]) -> set[str]:
        """The classes that a list names, by `spelling`. An item that names none stands for itself."""
        stands_for: dict[str, set[str]] = {}
        for truth in truths:
            for name in {*map(spelling, self._categories.broader(truth))} - self._names.keys():
                stands_for.setdefault(name, set()).add(spelling(truth))
        classes: set[str] = set()
        for item in listed_names(reply):
            found = mentions(item, ChainMap[str, Any](stands_for, self._names))
            for name in [one.name for one in found if not one.denied] if found else [spelling(item)]:
                classes |= stands_for.get(name, {name})
        return classes
