"""Reads a phrase such as 'red cars on the left' as detector labels and filters on their boxes."""

import difflib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lookdown.core.boxes import Box
from lookdown.core.errors import LookdownError
from lookdown.language.categories import Categories
from lookdown.language.nouns import canonical

COLOURS = ("white", "black", "grey", "red", "blue", "green", "yellow", "orange", "brown")
_COLOUR_NAMES = {colour: colour for colour in COLOURS} | {"gray": "grey", "silver": "grey"}
EXTREMES: dict[str, Callable[[Box], float]] = {
    "leftmost": lambda box: -box.centre[0],
    "rightmost": lambda box: box.centre[0],
    "topmost": lambda box: -box.centre[1],
    "bottommost": lambda box: box.centre[1],
    "largest": lambda box: box.area,
    "biggest": lambda box: box.area,
    "smallest": lambda box: -box.area,
}
_SIDES = {
    "left": Box(0, 0, 0.5, 1),
    "right": Box(0.5, 0, 1, 1),
    **dict.fromkeys(("top", "upper"), Box(0, 0, 1, 0.5)),
    **dict.fromkeys(("bottom", "lower"), Box(0, 0.5, 1, 1)),
    **dict.fromkeys(("centre", "center", "middle"), Box(0.25, 0.25, 0.75, 0.75)),
}
# Only at the end: in 'on the left of the bus' and 'in the left lane' it is no part of the picture.
_POSITION = re.compile(
    r" (?:on|in|at|to|towards?) the ((?:top|upper|bottom|lower)(?:[ -](?:left|right))?"
    r"|left|right|centre|center|middle)(?:[ -]hand)?(?: (?:side|half|part|corner|quarter))?$"
)
_FILLER = re.compile(
    r"\b(?:(?:is|are) there|there (?:is|are)|(?:can|do) (?:you|i|we) (?:see|count|find|spot)"
    r"|you (?:can )?see|can be (?:seen|found|counted)|does (?:it|(?:the|this) \w+) (?:contain|show|have)"
    r"|in (?:total|all|sight)|visible|present|shown|located|appears?|exists?|here"
    r"|altogether|anywhere|at all)\b"
)
_DETERMINERS = re.compile(r"^(?:(?:an?|any|some|all|of|the|every|each|these|those|total) )+")
_AFTER_THE_NOUN = re.compile(
    r" (?=(?:is|are|was|were|has|have|do|does|can|that|which|who|with|without|in|on|at|by|to|of|from|near"
    r"|next|beside|behind|under|over|above|below|between|along|around|inside|outside|within|close|not"
    r"|but|except|excluding|other than|per|for)\b)"
)
_COPULA = re.compile(r"^(?:(?:that|which|who) )?(?:is|are)\b ?")
_SOMEONE = re.compile(r"\b(?:any|some)(?:one|body)\b")
_NOT_A_THING = re.compile(
    r"\b(?:kinds?|types?|sorts?|classes|colou?rs?|rows?|lanes?|times|percent|metres?|meters?)\b"
)


@dataclass(frozen=True, slots=True)
class Kind:
    name: str
    labels: frozenset[str]
    colour: str | None = None
    extreme: str | None = None


@dataclass(frozen=True, slots=True)
class Subject:
    kinds: tuple[Kind, ...]
    part: Box | None
    """Of the picture, as fractions of its sides."""
    unhandled: tuple[str, ...]
    """The words that no filter stands for."""
    needs_all: bool
    """It says 'and', not 'or'."""

    @property
    def labels(self) -> frozenset[str]:
        return frozenset().union(*(kind.labels for kind in self.kinds))

    @property
    def name(self) -> str:
        return " or ".join(dict.fromkeys(kind.name for kind in self.kinds))


class Vocabulary:
    """The names that a detector's labels answer to. With `labels` None, it takes any name."""

    def __init__(self, labels: Sequence[str] | None, categories: Categories) -> None:
        self._labels, self._categories = labels, categories

    def labels_for(self, name: str) -> frozenset[str]:
        if self._labels is None:
            return frozenset({canonical(name)} - {""})
        return frozenset(label for label in self._labels if self._categories.is_a(label, name))

    def require(self, names: Sequence[str], detector: str) -> frozenset[str]:
        """The labels for all of `names`, or every label if there are none."""
        own = self._labels or ()
        if not names and not own:
            raise LookdownError(f"detector {detector} has no classes of its own: name what to look for")
        for name in names:
            if not self.labels_for(name):
                near = difflib.get_close_matches(name.lower(), own, 3, cutoff=0.75)
                hint = f"did you mean {' or '.join(near)}?" if near else f"it knows {', '.join(own)}"
                raise LookdownError(f"detector {detector} does not know {name!r}; {hint}")
        return frozenset().union(*map(self.labels_for, names)) or frozenset(own)

    def subject(self, phrase: str) -> Subject | None:
        """None if the detector does not know what is asked about."""
        text, part = " ".join(_FILLER.sub("", _SOMEONE.sub("person", phrase)).split()), None
        if position := _POSITION.search(text):
            text, part = text[: position.start()], _part(position[1])
        nouns, *after = _AFTER_THE_NOUN.split(_DETERMINERS.sub("", text), maxsplit=1)
        rest = _COPULA.sub("", "".join(after))
        said_after = [rest] if rest in _COLOUR_NAMES else []
        kinds, unhandled = [], [rest] if rest and not said_after else []
        if position and unhandled and not re.fullmatch(r"\w+(?:ed|ing)", rest):
            # In 'cars near the bus on the left' and 'cars not on the left', the cars may be anywhere.
            part, unhandled = None, [rest + position[0]]
        for noun in re.split(r",? (?:and|or) |, ", nouns):
            found = self._kind([*said_after, *_DETERMINERS.sub("", noun).split()])
            if found is None:
                return None
            kinds.append(found[0])
            unhandled += found[1]
        return Subject(tuple(kinds), part, tuple(unhandled), " and " in nouns)

    def _kind(self, words: list[str]) -> tuple[Kind, list[str]] | None:
        colour = next((word for word in words[:-1] if word in _COLOUR_NAMES), None)
        extreme = next((word for word in words[:-1] if word in EXTREMES), None)
        words = [word for word in words if word not in (colour, extreme)]
        if not words or words[-1] in _COLOUR_NAMES or _NOT_A_THING.search(" ".join(words)):
            return None
        # The class ends the phrase, or only a participle follows it: a car park is no car.
        ends = [len(words), len(words) - 1] if words[-1].endswith(("ing", "ed")) else [len(words)]
        for end in ends:
            for start in range(end):
                name, left_over = " ".join(words[start:end]), words[:start] + words[end:]
                labels = self.labels_for(name)
                if not labels:  # a taxi is among the cars, but cannot be told from the others
                    labels = frozenset(n for n in self._labels or () if self._categories.is_a(name, n))
                    left_over.append(name)
                if labels:
                    return Kind(canonical(name), labels, _COLOUR_NAMES.get(colour or ""), extreme), left_over
        return None


def _part(words: str) -> Box | None:
    first, *second = (_SIDES[word] for word in re.split("[ -]", words))
    return first.within(second[0]) if second else first
