"""A run of tagged words, which is matched by regular expressions over the names of the tags."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

from lookdown.language.grammar.lexicon import TAGS

_LETTERS = {tag: chr(0x100 + number) for number, tag in enumerate(TAGS)}


class Token(NamedTuple):
    tag: str
    value: Any
    start: int
    end: int
    article: str = ""
    """'the' or 'a', if one came before it."""
    plural: bool = False


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    letters = re.sub(r"(?<!\w)[a-z_]+", lambda tag: _LETTERS[tag[0]], pattern)
    return re.compile(letters.replace(" ", ""))


class Phrase:
    __slots__ = ("_letters", "source", "tokens")

    def __init__(self, source: str, tokens: Iterable[Token]) -> None:
        self.source, self.tokens = source, tuple(tokens)
        self._letters = "".join([_LETTERS[token.tag] for token in self.tokens])

    def __len__(self) -> int:
        return len(self.tokens)

    def __iter__(self) -> Iterator[Token]:
        return iter(self.tokens)

    def __getitem__(self, index: int) -> Token:
        return self.tokens[index]

    def __add__(self, other: "Phrase") -> "Phrase":
        return Phrase(self.source, self.tokens + other.tokens)

    @property
    def text(self) -> str:
        """As it was typed."""
        return self.source[self[0].start : self[-1].end] if self else ""

    def cut(self, start: int, end: int | None = None) -> "Phrase":
        return Phrase(self.source, self.tokens[start:end])

    def has(self, pattern: str) -> bool:
        return bool(_compiled(pattern).search(self._letters))

    def length_of(self, pattern: str, at: int = 0) -> int:
        """How many tokens from `at` on match."""
        found = _compiled(pattern).match(self._letters, at)
        return found.end() - at if found else 0

    def parts(self, pattern: str) -> list["Phrase"]:
        """The groups of a pattern that matches the whole; none if it does not."""
        found = _compiled(pattern).fullmatch(self._letters)
        return [self.cut(*found.span(n + 1)) for n in range(found.re.groups)] if found else []

    def values(self, tag: str) -> list[Any]:
        return [token.value for token in self.tokens if token.tag == tag]

    def value(self, tag: str, default: Any = None) -> Any:
        return next(iter(self.values(tag)), default)

    def without(self, *tags: str) -> "Phrase":
        return Phrase(self.source, [token for token in self.tokens if token.tag not in tags])

    def joined(self, pattern: str, join: Callable[["Phrase"], tuple[str, Any] | None]) -> "Phrase":
        """Each match as one token, with the tag and value that `join` gives. A filler is dropped."""
        tokens = None
        for found in reversed(list(_compiled(pattern).finditer(self._letters))):
            run = self.cut(*found.span())
            if made := join(run):
                tokens = tokens or list(self.tokens)
                token = Token(*made, run[0].start, run[-1].end, run[0].article, run[-1].plural)
                tokens[found.start() : found.end()] = [token] * (token.tag != "filler")
        return self if tokens is None else Phrase(self.source, tokens)
