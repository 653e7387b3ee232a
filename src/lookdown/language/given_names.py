"""Reads a question in which some words are a name, whatever they would mean otherwise.

Examples marked as 'white cars' or 'new buildings' are those things already: no colour or date is asked.
"""

import re
from collections.abc import Sequence
from string import ascii_lowercase
from typing import Any

from msgspec import Struct, structs

from lookdown.core.filters import And, Class, Colour, Trait
from lookdown.core.queries import Count, Fact, Measure, walk
from lookdown.language.nouns import canonical, plural
from lookdown.language.reading import Reading, read
from lookdown.language.writing import things_in_words

_WORD = re.compile(r"[^\W_]+")
_COUNTED = re.compile(
    r"\b(?:how many|count(?: all)?(?: of)?(?: the)?|number of) (?!of\b|the\b)(.+?)"
    r"(?= (?:are|is|were|was|can|could|do|does|did|have|there|here|in|on|at|to|near|next|within|between"
    r"|along|beside|by|inside|per|that|which|like|(?:[\w-]+ ){1,2}(?:than|of the))\b|[?.!,;]|$)",
    re.IGNORECASE,
)
_NO_NAME = re.compile(r"\b(?:more|fewer|less|than|many|(?:kind|type|sort)s? of)\b")
_LIKE_THESE = re.compile(r" (?:(?:that )?look )?like (?:these|those|this|the examples?)\b", re.IGNORECASE)


def name_asked_for(text: str) -> str:
    """What the question calls its things, with their colours and states; '' if it is not about one kind."""
    reading, counted = read(text), _COUNTED.search(text)
    if counted and not _NO_NAME.search(name := canonical(counted[1])):
        named = read_with_names(text, [name])
        units = [one.unit for one in walk(reading.parts) if isinstance(one, Fact | Measure)]
        if isinstance(named.query, Count) and not any(units) and not (units and named.left_over):
            return name
    for one in walk(reading.parts):
        if isinstance(one, And) and any(isinstance(part, Class) for part in one.parts):
            own = tuple(part for part in one.parts if isinstance(part, Class | Colour | Trait))
            return canonical(things_in_words(And(own), "bare"))
    return ""


def read_with_names(text: str, names: Sequence[str], after: str = "") -> Reading:
    """`names` are canonical. Each is swapped for a made-up noun, and back once the question is read."""
    longest_first = sorted(filter(None, names), key=len, reverse=True)
    nouns = (f"zq{first}{second}k" for first in ascii_lowercase for second in ascii_lowercase)
    stand_ins = dict(zip(nouns, longest_first, strict=False))
    text = _LIKE_THESE.sub("", text)
    for noun, name in stand_ins.items():
        text, after = _swapped(text, name, noun), _swapped(after, name, noun)
    return _restored(read(text, tuple(stand_ins), after), stand_ins)


def _swapped(text: str, name: str, noun: str) -> str:
    words = list(_WORD.finditer(text))
    for at, first in enumerate(words):
        for last in words[at : at + len(name.split())]:
            if canonical(said := text[first.start() : last.end()]) == name:
                is_plural = _WORD.findall(said.lower()) != name.split() or plural(name) == name
                rest = _swapped(text[last.end() :], name, noun)
                return text[: first.start()] + noun + "s" * is_plural + rest
    return text


def _restored(node: Any, names: dict[str, str]) -> Any:
    if isinstance(node, str):
        for noun, name in names.items():
            node = node.replace(f"{noun}s", plural(name)).replace(noun, name)
        return node
    if not isinstance(node, Struct | tuple):
        return node
    parts = [_restored(part, names) for part in (structs.astuple(node) if isinstance(node, Struct) else node)]
    return tuple(parts) if type(node) is tuple else type(node)(*parts)
