"""Turns text into tagged tokens."""

import re
from collections.abc import Iterator
from datetime import date
from functools import lru_cache
from typing import Any, NamedTuple

from lookdown.core.notation import BOX_PATTERN, read_boxes
from lookdown.core.units import Amount
from lookdown.language.categories import EVERYDAY
from lookdown.language.grammar.joining import put_together
from lookdown.language.grammar.lexicon import FOREIGN_WORDS, PHRASES, SHORT_FORMS
from lookdown.language.grammar.phrases import Phrase, Token
from lookdown.language.grammar.spelling import is_a_slip_for, is_english, meant
from lookdown.language.nouns import canonical, plural
from lookdown.language.replies import NUMBER_WORDS

_WORD = re.compile(
    rf"(?:the (?:region|area|box) )?{BOX_PATTERN.pattern}"
    rf"|epsg\W{{0,2}}\d{{4,6}}|\d{{4}}-\d\d-\d\d|\d\d?(?::\d\d)? ?[ap]m\b|\d\d?:\d\d"
    r"|\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d*\.\d+|\d+|[^\W\d_]+(?=n't)|n't|'(?:s|re|d|m|ve)\b|w/o?"
    r"|[^\W\d_]+(?:[12\u00b2]\b)?|[<>=]=?|(?<=\d)-(?=\d)|(?<= )-(?= )|[?.!;,:%#&+@/\u00b0\u2264\u2265]"
)
_STRAY_STOP = re.compile(r"(?<=[a-z])\.(?=[a-z])")
_HOW_MANY = re.compile(r"\b[a-z]{3} [a-z]{4}\b")
_SAME_LENGTH = str.maketrans("\u2019\u2018\uff1f\u2013\u2014\u00b2\u0130", "''?--2i")
_SOMEONE = {"anyone", "anybody", "someone", "somebody", "everyone", "everybody"}
_NO_ONE = {"nobody": "person", "noone": "person", "nothing": "object"}
_ANYTHING = {"thing", "item", "detection", "anything", "something", "everything"}
_LONGEST = max(map(len, PHRASES))
_OPENINGS = {phrase[:length] for phrase in PHRASES for length in range(1, len(phrase))}
_KNOWN = {word for phrase in PHRASES for word in phrase} | NUMBER_WORDS | _SOMEONE | _ANYTHING | {*_NO_ONE}


class _Word(NamedTuple):
    text: str
    start: int
    end: int


class Lexed(NamedTuple):
    phrase: Phrase
    corrected: dict[str, str]
    is_english: bool


class _Names:
    """Of things: the everyday ones, and a detector's labels."""

    def __init__(self, labels: tuple[str, ...]) -> None:
        self.names = EVERYDAY.names | set(map(canonical, labels))
        self.first_words = {name.split()[0] for name in self.names if " " in name}
        self.words = _KNOWN | {word for name in self.names for word in f"{name} {plural(name)}".split()}
        self.spellings = tuple(sorted(self.words))


_names = lru_cache(maxsize=16)(_Names)


def lex(text: str, labels: tuple[str, ...] = ()) -> Lexed:
    names, words, corrected = _names(labels), list[_Word](), dict[str, str]()
    strange = []
    plain = _HOW_MANY.sub(_as_how_many, _STRAY_STOP.sub(" ", text).translate(_SAME_LENGTH).lower())
    for found in _WORD.finditer(plain):
        for word in SHORT_FORMS.get(found[0], (found[0],)):
            if word.isalpha() and word not in names.words:
                strange.append(word)
                if (right := meant(word, names.spellings)) != word:
                    corrected[word] = word = right
            words.append(_Word(word, *found.span()))
    said = sum(word.text.isalpha() and len(word.text) > 1 for word in words)
    foreign = 2 * len(strange) >= said and _is_foreign(strange, corrected, said)
    foreign |= len(FOREIGN_WORDS.intersection(strange)) > 1
    phrase = put_together(Phrase(text, _tokens(words, names)))
    return Lexed(phrase, corrected, not foreign or phrase.has("[count how what where there any]"))


def _as_how_many(pair: re.Match[str]) -> str:
    """A slip in these two often makes another word, which no dictionary would catch."""
    return "how many" if is_a_slip_for(pair[0], "how many") else pair[0]


def _is_foreign(strange: list[str], corrected: dict[str, str], said: int) -> bool:
    unknown = [word for word in strange if len(word) > 1 and not is_english(word)]
    beyond_repair = [word for word in unknown if word not in corrected]
    if not all(map(str.isascii, strange)):
        return len(unknown) > 1 or len(strange) >= said
    return bool(beyond_repair) and said > 1 and (len(unknown) > 1 or len(strange) == said > 2)


def _tokens(words: list[_Word], names: _Names) -> Iterator[Token]:
    texts, at, article, start = tuple(word.text for word in words), 0, "", None
    while at < len(words):
        length, tag, value = _longest(texts, at, names)
        first, last = words[at], words[at + length - 1]
        at, start = at + length, first.start if start is None else start
        if tag == "article" or (tag == "this" and _names_a_thing(texts, at, names)):
            article = value or "this"
            continue
        if first.text in _SOMEONE or first.text in _NO_ONE:
            yield Token(
                "no" if first.text in _NO_ONE else "all" if "every" in first.text else "any",
                None,
                start,
                last.end,
            )
            value = _NO_ONE.get(first.text, "person")
        if tag == "this":
            tag, value = ("picture", None) if first.text == "this" else ("pronoun", "same")
        if tag != "filler":
            is_plural = tag in ("noun", "dimension") and canonical(last.text) != last.text
            yield Token(tag, value, start, last.end, article, is_plural)
            article = ""
        start = start if article else None


def _names_a_thing(texts: tuple[str, ...], at: int, names: _Names) -> bool:
    """After 'this': a noun follows, as it does not in 'is this a farm' and 'when was this taken'."""
    following = _longest(texts, at, names)[1] if at < len(texts) else ""
    return following in ("noun", "picture", "craft", "colour", "extreme", "amount")


def _longest(texts: tuple[str, ...], at: int, names: _Names) -> tuple[int, str, Any]:
    best = (1, *_single(texts[at]))
    for length in range(2, min(_LONGEST, len(texts) - at) + 1):
        if texts[at : at + length - 1] not in _OPENINGS:
            break
        if known := PHRASES.get(texts[at : at + length]):
            best = (length, *known)
    if texts[at] in names.first_words:
        for length in range(min(5, len(texts) - at), max(best[0] - 1, 1), -1):
            said = texts[at : at + length]
            if all(map(str.isalnum, said)) and (name := canonical(" ".join(said))) in names.names:
                return length, "noun", name
    return best


def _single(word: str) -> tuple[str, Any]:
    if known := PHRASES.get((word,)):
        return known
    if word in NUMBER_WORDS:
        return "amount", None
    if word[-1] == "}":
        return "box", read_boxes(word)[0]
    if found := re.fullmatch(r"epsg\W*(\d+)", word):
        return "epsg", int(found[1])
    if not (word[0].isdigit() or word[0] == "."):
        return "noun", "object" if canonical(word) in _ANYTHING else word
    if clock := re.fullmatch(r"(\d+)(?::(\d+))? ?(?:([ap])m|(?<=:\d\d))", word):
        hour = int(clock[1]) % 12 + 12 * (clock[3] == "p") if clock[3] else int(clock[1])
        return "moment", Amount(hour + int(clock[2] or 0) / 60, "hour")
    try:
        if "-" in word:
            return "moment", Amount(date.fromisoformat(word).toordinal(), "day")
        return "amount", float(word.replace(",", ""))
    except ValueError:
        return "noun", word
