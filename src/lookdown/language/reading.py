"""Reads what a person typed: one question or several."""

import re
from functools import lru_cache
from typing import NamedTuple

from lookdown.core.filters import INDEXES, Near, Unread, kinds_in
from lookdown.core.queries import Choose, Describe, Measure, Query, Untellable, things_in, walk
from lookdown.core.questions import IDENTIFIER_PATTERN
from lookdown.language.categories import EVERYDAY
from lookdown.language.choices import FORMAT_REQUEST, asks_for_the_scene, listed_choices
from lookdown.language.cover_words import respelt
from lookdown.language.grammar import index_rules, quantity_rules, thing_rules
from lookdown.language.grammar.clause import Clause
from lookdown.language.grammar.file_rules import about_the_file
from lookdown.language.grammar.lexer import lex
from lookdown.language.grammar.phrases import Phrase
from lookdown.language.grammar.splitting import questions_in, stray_words
from lookdown.language.grammar.things import INSIDE, Context
from lookdown.language.nouns import canonical

_RULES = (
    index_rules.index,
    thing_rules.description,
    thing_rules.follow_up,
    about_the_file,
    thing_rules.untellable,
    quantity_rules.density,
    quantity_rules.arithmetic,
    quantity_rules.share,
    quantity_rules.which_has_more,
    quantity_rules.which_is_larger,
    quantity_rules.bounded_quantity,
    quantity_rules.comparison,
    thing_rules.breakdown,
    quantity_rules.distance,
    quantity_rules.measure,
    quantity_rules.count,
    thing_rules.location,
    thing_rules.choice,
    thing_rules.identity,
    thing_rules.yes_or_no,
    thing_rules.bare,
)
"""The first that fits makes the query."""
_MOST_TOKENS = 48
"""In one question. The rules would take long over more, and nobody means that many conditions."""
_MEASURED = ("length", "width", "area", "size", *INDEXES)
_ROOFED = ("building", "tent", "shelter", "vehicle", "airplane")
_WANTS_A_LIST = re.compile(
    r"\b(?:list (?:them|every|all)|all (?:of the following|that (?:are|apply)))\b", re.I
)
_IN_A_UNIT = re.compile(r" in (?!one\b|a\b|english)\w.*", re.IGNORECASE)
_ASKS = re.compile(r"\s*(?:is|are|was|were|do|does|can|has|have|any)\b", re.IGNORECASE)
_TAG = re.compile(
    r"([^.?!]+)(?:, (?:right|correct|yes|no|true"
    r"|(?:is|are|do|does|did|was|were)(?:n'?t)? (?:there|it|they|we)(?: not)?)"
    r"|[,.:?]? (?:true or false|yes or no|y/n|is that (?:so|right|true|correct)))\s*(?:\?|$)",
    re.IGNORECASE,
)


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
        return (*self.unread, *(one.words for one in walk(self.parts) if isinstance(one, Unread)))


@lru_cache(maxsize=65536)
def read(text: str, labels: tuple[str, ...] = (), after: str = "") -> Reading:
    """`labels` are names of things, whatever words are in them. `after` is the question that came before."""
    text = " ".join(IDENTIFIER_PATTERN.sub("", text).split())
    if _WANTS_A_LIST.search(text) and re.search(r"[:,].*,|from:", text):
        return Reading((Part(Describe(text), text),))
    if choices := listed_choices(text):
        return Reading((Part(Choose(text, choices, asks_for_the_scene(text)), text),))
    phrase, corrected, is_english = lex(respelt(_as_a_plain_question(text)), labels)
    if not is_english:
        return Reading((Part(Untellable("language"), text),))
    context = Context()
    if after:
        _parts(lex(_as_a_plain_question(after), labels).phrase, context)
        context = Context(context.earlier, context.last)
    parts = _parts(phrase, context)
    if phrase.has("^ describe [^stop]* stop? $") or all(isinstance(part.query, Describe) for part in parts):
        return Reading((Part(Describe(text), text),))
    notes = (tuple(dict.fromkeys(context.unread)), tuple(context.doubts), tuple(corrected.items()))
    return Reading(parts, *notes, tuple(context.subjects))


def _as_a_plain_question(text: str) -> str:
    """Without a tag such as ', right?', nor a request for a form of answer, unless that names a unit."""
    text = FORMAT_REQUEST.sub(lambda request: "".join(_IN_A_UNIT.findall(request[0])), text)
    return _TAG.sub(
        lambda said: f" {'' if _ASKS.match(said[1]) else 'is it true that '}{said[1].strip()}?", text
    ).strip()


def _parts(phrase: Phrase, context: Context) -> tuple[Part, ...]:
    questions, parts = questions_in(phrase, context.unread), dict[Query, str]()
    for question in questions:
        text = phrase.source if len(questions) == 1 else f"{question.text}?"
        is_read = len(question) <= _MOST_TOKENS
        context.last = _best_query(question, text, context) if is_read else _not_read(question, text)
        parts.setdefault(context.last, text)
    return tuple(Part(*part) for part in parts.items())


def _best_query(question: Phrase, text: str, context: Context) -> Query:
    """If stray words were taken for the thing that is asked about, it is read again without them."""
    if strays := stray_words(question):
        trial = _query(Clause(question, text, Context(context.earlier, context.last)))
        heads = {name.split()[-1] for things in things_in(trial) for name in kinds_in(things) if name}
        if not heads.isdisjoint(map(canonical, strays.values("noun"))):
            context.unread += [question.source[one.start : one.end] for one in strays]
            question = Phrase(question.source, [one for one in question if one not in strays.tokens])
    return _query(Clause(question, text, context))


def _query(clause: Clause) -> Query:
    context = clause.context
    notes, earlier = (context.unread, context.doubts, context.subjects), context.earlier
    lengths = [len(each) for each in notes]
    for rule in _RULES:
        if (query := rule(clause)) is not None:
            if any(isinstance(one, Measure) and one.dimension not in _MEASURED for one in walk(query)):
                return Untellable("wording")
            return Untellable("inside") if any(map(_is_under_a_roof, walk(query))) else query
        for each, length in zip(notes, lengths, strict=True):  # a rule that does not fit leaves no trace
            del each[length:]
        context.earlier = earlier
    return _not_read(clause.phrase, clause.text)


def _not_read(phrase: Phrase, text: str) -> Query:
    """A request for a number or a place never goes to free text."""
    wants_a_figure = phrase.has("[count unit share dimension ratio difference minus summary where]")
    is_written = phrase.has("^ what count be | describe")
    return Untellable("wording") if wants_a_figure and not is_written else Describe(text)


def _is_under_a_roof(condition: object) -> bool:
    names = kinds_in(condition.other) if isinstance(condition, Near) and condition.reach == INSIDE else []
    return any(EVERYDAY.is_a(name, roofed) for name in names for roofed in _ROOFED)
