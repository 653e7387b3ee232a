"""Which of a detector's labels a name in a question stands for."""

import difflib
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from lookdown.core.errors import LookdownError
from lookdown.core.filters import ANYTHING, COLOURS
from lookdown.language.categories import COVER, LOOSELY, Categories
from lookdown.language.nouns import canonical, old_stem, plural, words_in

_NOT_WHAT_THEY_END_IN = {"hot dog", "teddy bear", "sea lion", "potted plant", "power plant", "cable car"}
_NOT_WHAT_THEY_END_IN |= {"baseball field", "sports field", "running track"}
_DENIALS = {"non", "not", "no", "un"}


class Meaning(NamedTuple):
    labels: frozenset[str]
    left_out: str = ""
    """Words of the name that the labels do not tell apart: a taxi is among the cars."""


class Labels:
    """With `labels` None, the detector takes any name."""

    def __init__(self, labels: Sequence[str] | None, categories: Categories) -> None:
        self._labels, self._categories = labels, categories
        self._words = {label: canonical(label).split() for label in labels or ()}
        self.meaning = cache(self._meaning)  # each step of a query asks again

    def named(self, name: str) -> frozenset[str]:
        """Those that are a `name`."""
        name = canonical(name)
        if self._labels is None:
            return frozenset({name} - {""})
        if name == ANYTHING.name:
            return frozenset(self._labels)
        if name in COVER:
            return frozenset(label for label, words in self._words.items() if words[-1:] == [name])
        found = frozenset(label for label in self._labels if self._is_a(label, name))
        stored = old_stem(plural(name))  # as a detector that 0.2.0 trained has it
        found = found or frozenset(label for label in self._labels if label == stored)
        return found or (self.named(LOOSELY[name]) if name in LOOSELY else found)

    def _meaning(self, name: str) -> Meaning:
        words = name.split()
        for start in range(len(words)):
            head = " ".join(words[start:])
            if labels := self.named(head):
                return Meaning(labels, " ".join(words[:start]))
            if wider := frozenset(label for label in self._words if self._categories.is_a(head, label)):
                return Meaning(wider - COVER, name)
        return Meaning(frozenset())

    def akin_to(self, name: str) -> list[str]:
        """Those that are of a kind with it, as cars are with trucks."""
        kinds = self._categories.broader(name)
        return [label for label in self._words if kinds & self._categories.broader(label)]

    def that_say(self, trait: str) -> frozenset[str]:
        """Such as 'flooded building' for 'flooded', but not 'non-flooded building'."""
        said = {label: words_in(label) for label in self._words}
        return frozenset(
            label for label, words in said.items() if trait in words[: -1 if trait == "orange" else None]
            and _DENIALS.isdisjoint(words[: words.index(trait)][-1:])
        )  # fmt: skip

    def by_colour(self) -> dict[str, frozenset[str]]:
        return {colour: labels for colour in COLOURS if (labels := self.that_say(colour))}

    def required(self, names: Iterable[str], detector: str) -> frozenset[str]:
        """The labels for all of `names`, or every label if there are none."""
        own, found = self._labels or (), {name: self.named(name) for name in names}
        if not found and not own:
            raise LookdownError(f"detector {detector} has no classes of its own: name what to look for")
        for name in (name for name, labels in found.items() if not labels):
            near = difflib.get_close_matches(name.lower(), own, 3, cutoff=0.75)
            hint = f"did you mean {' or '.join(near)}?" if near else f"it knows {', '.join(own)}"
            raise LookdownError(f"detector {detector} does not know {name!r}; {hint}")
        return frozenset().union(*found.values()) or frozenset(own)

    def _is_a(self, label: str, name: str) -> bool:
        words = self._words[label]
        if len(words) > 1 and (words[-1].endswith("ed") or words[-1] in COLOURS):  # 'building, flooded'
            words = [word for word in words[:-1] if word not in _DENIALS]
        starts = range(1 if " ".join(words) in _NOT_WHAT_THEY_END_IN else len(words))
        endings = (label, *(" ".join(words[start:]) for start in starts))
        return any(self._categories.is_a(ending, name) for ending in endings)
