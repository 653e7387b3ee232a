"""Turns text into tagged tokens, with numbers, limits and places put together."""

import re
from collections.abc import Iterator
from datetime import date
from functools import lru_cache
from typing import Any, NamedTuple

from lookdown.core.filters import DIRECTIONS
from lookdown.core.notation import BOX_PATTERN, read_boxes
from lookdown.core.units import Amount
from lookdown.language.categories import EVERYDAY
from lookdown.language.grammar.lexicon import FOREIGN_WORDS, PHRASES, SHORT_FORMS
from lookdown.language.grammar.phrases import Phrase, Token
from lookdown.language.grammar.spelling import is_a_slip_for, is_english, meant
from lookdown.language.nouns import canonical, plural
from lookdown.language.replies import NUMBER_WORDS, stated_number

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
_ANYTHING = {"thing", "item", "anything", "something", "everything"}
_LONGEST = max(map(len, PHRASES))
_OPENINGS = {phrase[:length] for phrase in PHRASES for length in range(1, len(phrase))}
_KNOWN = {word for phrase in PHRASES for word in phrase} | NUMBER_WORDS | _SOMEONE | _ANYTHING | {*_NO_ONE}


class Bound(NamedTuple):
    limits: tuple[tuple[str, Amount], ...]
    """Each a relation and what it holds with."""
    dimension: str = ""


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
    phrase = _put_together(Phrase(text, _tokens(words, names)))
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


def _put_together(phrase: Phrase) -> Phrase:
    for pattern, join in _JOINS:
        phrase = phrase.joined(pattern, join)
    return phrase


def _number(run: Phrase) -> tuple[str, Any] | None:
    number = run[0].value if len(run) == 1 and run[0].value is not None else stated_number(run.text)
    return ("noun", run.text) if number is None else ("amount", Amount(number))


def _one(run: Phrase) -> tuple[str, Any] | None:
    return ("pronoun", "like") if run.text.lower() == "one" else None


def _measure(run: Phrase) -> tuple[str, Any] | None:
    if run[0].tag == "unit":  # 'a hectare', but 'the yard' is a place
        counted = run[0].article == "a" and run[0].value != "px"
        is_place = run[0].article and run.text.lower().endswith("yard")
        return ("noun", "yard") if is_place else ("amount", Amount(1, run[0].value)) if counted else None
    return "amount", Amount(0.5 if run[0].tag == "half" else run[0].value.value, run.value("unit", "%"))


def _place(run: Phrase) -> tuple[str, Any] | None:
    sides = sorted(" ".join(run.values("place")).split(), key=lambda side: side not in _UP_AND_DOWN)
    name = " ".join(dict.fromkeys(sides))
    if name != "centre" and name not in DIRECTIONS:
        return "noun", run.text.lower()
    return "place" if run[-1].tag == "place" else "part", name


def _range(run: Phrase) -> tuple[str, Any] | None:
    low, high = (token.value for token in run if token.tag in ("amount", "moment"))
    if run.has("comma") and "-" not in run.text:
        return None
    return "bound", Bound(((">=", Amount(low.value, low.unit or high.unit)), ("<=", high)))


def _limit(run: Phrase) -> tuple[str, Any] | None:
    amount = run.value("amount") or run.value("moment")
    if run.value("hedge") == "~" and len(run) == 2:
        low, high = (Amount(round(amount.value * share, 6), amount.unit) for share in (0.85, 1.15))
        return "bound", Bound(((">=", low), ("<=", high)))
    sides = {"top": ">", "bottom": "<"}
    dimension, relation = run.value("comparative") or ("distance" if run.has("within") else "", "")
    relation = relation or run.value("relation") or run.value("or_more") or sides.get(run.value("side"))
    return "bound", Bound(((relation or ("<=" if dimension else "=="), amount),), dimension)


def _sized(run: Phrase) -> tuple[str, Any] | None:
    limits = tuple(limit for bound in run.values("bound") for limit in bound.limits)
    limits = limits or (("==", run.value("amount")),)
    if not limits[-1][1].unit:
        return None
    said = [bound.dimension for bound in run.values("bound") if bound.dimension]
    named = run.value("dimension") or run.value("adjective")
    if run.has("bound .* bound") and (len(set(said)) > 1 or limits[0][0][0] == limits[-1][0][0]):
        return None
    return "bound", Bound(limits, named or next(iter(said), ""))


def _towards(run: Phrase) -> tuple[str, Any] | None:
    """'Furthest north' and 'closest to the north' are both the northernmost."""
    (by, most), place = run[0].value, run[-1].value
    return ("extreme", (place, most or place != "centre")) if by == "distance" else None


def _further(run: Phrase) -> tuple[str, Any] | None:
    """'Further north than' and 'higher up than'."""
    dimension, relation = run[0].value
    if dimension == "height" and run.has("facing"):
        return "side", "top"
    return (
        ("side", run.value("place"))
        if (dimension, relation) == ("distance", ">") and run.has("place")
        else None
    )


def _of_the_middle(run: Phrase) -> tuple[str, Any] | None:
    """'Left of centre' is the left half."""
    side = run.value("side") or run.value("place")
    return ("part", side) if run.values("place")[-1] == "centre" else None


def _with_the_most(run: Phrase) -> tuple[str, Any] | None:
    by, said = run.value("dimension"), run[1].value
    most = said[1] if run[1].tag == "extreme" else said in (True, "most")
    return ("extreme", ("area" if by == "size" else by, most)) if by not in ("height", "distance") else None


def _of_two(run: Phrase) -> tuple[str, Any] | None:
    """'The bigger pool' is the biggest."""
    dimension, relation = run[0].value
    by = {"size": "area", "length": "length", "width": "width"}.get(dimension)
    return ("extreme", (by, relation == ">")) if by else None


def _as_a_word(run: Phrase) -> tuple[str, Any]:
    if run.text.lower().startswith("measure"):
        return "measures", None
    return "trait", run.text.lower()


def _nothing(_: Phrase) -> tuple[str, Any]:
    return "filler", None


_UP_AND_DOWN = ("top", "bottom", "north", "south")
_JOINS: list[tuple[str, Any]] = [
    ("(?<=[colour extreme trait adjective each place noun]) amount (?!unit|amount)", _one),
    (
        "(?<=noun) request | (?<=noun [be that not]) request"
        " | posture (?![relation comparative in near side place part between within to bound box])",
        _as_a_word,
    ),
    ("be (?=amount)", lambda run: ("period", ("month", 5, 6)) if run.text.lower() == "may" else None),
    ("(?<=noun) roof | (?<!colour) (?<!in) roof (?=[dimension hue] .* noun)", _nothing),
    (
        "(?<!colour) roof (?=dimension|hue)",
        lambda run: ("noun", "building") if "roof" in run.text.lower() else _nothing(run),
    ),
    ("(?<=noun) whose", lambda run: ("has", None)),
    ("whose", lambda run: ("untellable", "records")),
    ("^ place comma", lambda run: _nothing(run) if run.text.lower() == "right," else None),
    (
        "hedge (?=stop|$)",
        lambda run: ("there", None) if run.value("hedge") == "~" and run.text[0] == "a" else None,
    ),
    ("[request posture] | measures (?=[relation comparative hedge amount between])", _nothing),
    ("measures", lambda run: ("dimension", "length")),
    (
        "facing (?=in|place) | (?<=colour) hue",
        lambda run: None if run[0].tag == "facing" and run.text.lower() != "up" else _nothing(run),
    ),
    ("^ taken (?=[place part])", _nothing),
    ("(?<=all noun) but (?!no|not)", lambda run: ("except", None)),
    ("(?<=[noun be]) (?:of|has)? hue (?=except|be? not? colour)", _nothing),
    ("but", lambda run: ("and", None)),
    (
        "relation (?=stop|$|what|count stop)",
        lambda run: ("count", "many") if run.text.lower() in ("=", "equals") else None,
    ),
    ("both (?![^stop]* and)", lambda run: ("all", None)),
    ("both", _nothing),
    ("amount+", _number),
    ("amount (?:unit|share) | half of? unit | unit", _measure),
    (
        "[in within] (?:amount radius | radius of amount)",
        lambda run: ("bound", Bound((("<=", run.value("amount")),), "distance")),
    ),
    (
        "(?<=amount) in (?=stop|$)",
        lambda run: ("adjective", "width") if run.text.lower() == "across" else None,
    ),
    ("place{1,2} (?:half|(?<=place) picture (?=of picture))?", _place),
    ("(?<=amount) plus (?!amount)", lambda run: ("or_more", ">=")),
    ("plus", lambda run: ("and", None)),
    ("comparative to? [place facing] (?:in picture)? than", _further),
    ("(?:side | to? place of) place (?:of picture)?", _of_the_middle),
    (
        "dimension and dimension",
        lambda run: ("dimension", "size") if {*run.values("dimension")} == {"length", "width"} else None,
    ),
    ("has [utmost extreme commonest] dimension", _with_the_most),
    ("(?<!what) half (?=of|noun)", lambda run: ("amount", Amount(50 if run[0].value == "half" else 25, "%"))),
    ("extreme to? (?:place|part) (?!of? noun)", _towards),
    ("between [amount moment] and [amount moment] | from? amount [to comma] amount", _range),
    ("(?:relation|comparative|side|within) [than to]? hedge? [amount moment] (?!times)", _limit),
    ("[hedge only] amount | amount or_more", _limit),
    ("or_more", lambda run: ("or", None)),
    ("comparative (?=noun|pronoun|stop|$)", _of_two),
    ("bound and bound", _sized),
    ("[bound amount] (?:adjective|in dimension)", _sized),
    ("half (?=relation)", lambda run: ("times", 0.5)),
    ("amount times", lambda run: ("times", run[0].value.value)),
    ("hedge (?=noun)", lambda run: ("near", "near") if run.text.lower() == "around" else None),
    ("hedge", _nothing),
    ("(?<=unit) adjective", lambda run: ("dimension", run[0].value)),
    ("adjective", lambda run: ("trait", run.text.lower().split()[-1])),
    ("each (?=noun|picture)", lambda run: ("near", "near") if run.text.lower() == "by" else None),
    ("[in within of] box", lambda run: ("box", run[-1].value)),
    ("[in within] all? picture", _nothing),
    ("roof", lambda run: None if run[0].article != "the" else ("noun", "roof")),
]
