"""Reads what a person typed: one question or several."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from lookdown.core.filters import Unread
from lookdown.core.queries import Choose, Describe, Query, Untellable, walk
from lookdown.core.questions import IDENTIFIER_PATTERN
from lookdown.language.choices import FORMAT_REQUEST, choices_in, lists_choices
from lookdown.language.grammar.clauses import Clause
from lookdown.language.grammar.lexer import lex
from lookdown.language.grammar.phrases import Phrase
from lookdown.language.grammar.things import Context

_CUE = (
    "[count what where how describe any there share fact dimension minus ratio difference hue] | ^ [be has]"
)
_WANTS_A_LIST = re.compile(
    r"\b(?:list (?:them|every|all)|(?:name|select|give) all (?:of the following|that))\b", re.I
)
_NAMES_A_UNIT = re.compile(r"(?:please )?(?:answer|reply|respond) in (?!one\b|a \b|english)", re.IGNORECASE)


class Part(NamedTuple):
    query: Query
    text: str


class Reading(NamedTuple):
    parts: tuple[Part, ...]
    """One for each question."""
    unread: tuple[str, ...] = ()
    """Words that stand outside the queries. Those inside are `Unread` filters."""
    doubts: tuple[str, ...] = ()
    corrected: tuple[tuple[str, str], ...] = ()
    subjects: tuple[str, ...] = ()
    """The words for what is counted or compared, as they were typed."""

    @property
    def query(self) -> Query:
        """Of the first question, which is usually the only one."""
        return self.parts[0].query

    @property
    def left_over(self) -> tuple[str, ...]:
        inside = (one.words for part in self.parts for one in walk(part.query) if isinstance(one, Unread))
        return (*self.unread, *inside)


@lru_cache(maxsize=65536)
def read(text: str, labels: tuple[str, ...] = (), after: str = "") -> Reading:
    """`labels` are names of things, whatever words are in them. `after` is the question that came before."""
    text = " ".join(IDENTIFIER_PATTERN.sub("", text).split())
    if _WANTS_A_LIST.search(text) and text.count(",") > 1:
        return Reading((Part(Describe(text), text),))
    if (lists_choices(text) or re.search(r": [^:]*, [^:]*\?$", text)) and (choices := choices_in(text)):
        if lists_choices(text) or " or " not in text:
            return Reading((Part(Choose(text, choices, of_scene=True), text),))
    request = FORMAT_REQUEST.search(text)
    if request:
        text = text[: request.start()] + _NAMES_A_UNIT.sub("in ", request[0]) * bool(
            _NAMES_A_UNIT.search(request[0])
        )
    phrase, corrected, is_english = lex(text, labels)
    if not is_english:
        return Reading((Part(Untellable("language"), text),))
    context = Context()
    if after:
        _parts(lex(after, labels).phrase, context)
        context = Context(context.earlier)
    parts = _parts(phrase, context)
    notes = (tuple(dict.fromkeys(context.unread)), tuple(context.doubts), tuple(corrected.items()))
    return Reading(parts, *notes, tuple(context.subjects))


def _parts(phrase: Phrase, context: Context) -> tuple[Part, ...]:
    clauses = [clause for sentence in _sentences(phrase, context) for clause in _clauses(sentence)]
    parts: dict[Query, str] = {}
    for clause in clauses:
        text = phrase.source if len(clauses) == 1 else f"{clause.text}?"
        parts.setdefault(Clause(clause, text, context).query(), text)
    if not parts or all(isinstance(query, Describe) for query in parts):
        return (Part(Describe(phrase.source), phrase.source),)
    return tuple(Part(*part) for part in parts.items())


def _sentences(phrase: Phrase, context: Context) -> list[Phrase]:
    """Those that ask something. A scrap such as 'in feet' goes with its neighbour; other talk is unread."""
    found: list[tuple[Phrase, bool]] = []
    while phrase:
        sentence, stops, phrase = phrase.parts("[comma and]* ([^stop]*?) comma* (stop+|$) (.*)")
        found += [(sentence, "?" in stops.text or not stops)] if sentence else []
    if not any(sentence.has(_CUE) for sentence, _ in found):
        return [sentence for sentence, _ in found]
    kept, waiting = list[Phrase](), phrase
    for sentence, is_asked in found:
        is_scrap = not sentence.has("[noun craft picture untellable]")
        if (sentence.has(_CUE) and not _is_talk(sentence, is_asked, len(found))) or (
            is_asked and not is_scrap and kept
        ):
            kept.append(sentence + waiting if waiting.has("box") else waiting + sentence)
            waiting = phrase
        elif is_scrap and kept:
            kept[-1] += sentence
        elif is_scrap:
            waiting += sentence
        else:
            context.unread.append(sentence.text)
    return kept or [sentence for sentence, _ in found]


def _is_talk(sentence: Phrase, is_asked: bool, sentences: int) -> bool:
    """'There was a storm.' has the words of a question, but is none."""
    return sentences > 1 and not is_asked and not sentence.has("[count what where how describe] | ^ [be any]")


def _clauses(sentence: Phrase) -> Iterator[Phrase]:
    start = 0
    for at, token in enumerate(sentence):
        joint = sentence.length_of("[comma and]+", at)
        if not joint or at < start or at + joint == len(sentence):
            continue
        before, rest = sentence.cut(start, at), sentence.cut(at + joint)
        if _starts_anew(before, rest, sentence.cut(at, at + joint).has("and")):
            yield before
            start = at + joint
    yield sentence.cut(start)


def _starts_anew(before: Phrase, rest: Phrase, by_and: bool) -> bool:
    if not before.has(_CUE) or (
        before.has("[difference ratio between]") and not before.has("between .* and")
    ):
        return False
    if rest.has("^ count") and rest[0].value == "number" and (before + rest).has("relation"):
        return False
    if rest.has("^ [fact dimension]") and before.has("fact $ | fact [of picture unit in]* $"):
        names = {before.values("fact")[-1], rest[0].value}
        return by_and and names != {"latitude", "longitude"} and names != {"date", "time"}
    has_a_subject = before.has("[noun pronoun picture fact craft]")
    if rest.has("^ be [noun colour extreme craft]") and rest[1].article:
        return has_a_subject
    if rest.has("^ pronoun [dimension hue fact]"):
        return True
    opener = (
        "count|where|how|what (?!be [colour not trait in bound])|describe|be [there picture all pronoun any]"
    )
    asks_too = rest.has(f"^ (?:{opener} | be? there [any noun] | fact be | dimension be)")
    return (
        has_a_subject
        and asks_too
        and (by_and or rest.has("[noun pronoun picture fact]") or before.has("^ [be any]"))
    )
