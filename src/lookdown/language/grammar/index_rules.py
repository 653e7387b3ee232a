"""Questions about NDVI and its like: the mean, or how much ground lies above or below a level."""

import re

from lookdown.core.filters import INDEXES, Class, Filter, Level, Within, all_of
from lookdown.core.queries import Arithmetic, Compare, Fact, Measure, Query, Untellable
from lookdown.core.units import Amount, for_area
from lookdown.language.cover_words import kind_of_ground
from lookdown.language.grammar.clause import Clause

_INDEX = re.compile(rf"\b(?!nbr of (?!the))({'|'.join(INDEXES)})\b", re.IGNORECASE)  # 'nbr' is 'number' too
_NUMBER = r"[-\u2212]?(?:\d*\.\d+|\d+)(?![\d.]*\s*(?:%|percent|ha\b|hectare|acre))|zero"
_RELATIONS = {
    ">=": r">=|at least|no less than",
    "<=": r"<=|at most|no more than|up to",
    ">": r">|above|over|exceed\w*|(?:more|greater|higher) than|between",
    "<": r"<|below|under|(?:less|lower|smaller) than",
}
_AFTER = {">=": "or (?:more|above|higher|over)", "<=": "or (?:less|below|lower|under)"}
_SIGNS = {"positive": ">", "negative": "<"}


def index(clause: Clause) -> Query | None:
    if not (names := {name.lower() for name in _INDEX.findall(clause.text)}):
        return None
    phrase = clause.phrase.joined("count", lambda run: ("be", None) if "nbr" in run.text.lower() else None)
    if (
        len(names) > 1
        or phrase.has("[utmost where extreme not]")
        or re.search("highest|lowest|median", clause.text)
    ):
        return Untellable("wording")
    name, nouns = (
        names.pop(),
        [noun for noun in phrase.values("noun") if noun not in (*INDEXES, *_SIGNS, "index")],
    )
    ground: list[Filter] = [Class(kind) for noun in nouns if (kind := kind_of_ground(noun))]
    clause.context.unread += [noun for noun in nouns if not kind_of_ground(noun)]
    ground += [Within(token.value) for token in phrase if token.tag in ("place", "part")]
    ground = [one for one in ground if one not in (Class("land"), Class("ground"))]
    levels, mean = (
        _levels(name, clause.text.lower()),
        Measure(name, all_of(ground or [Class("ground")]), "", "mean"),
    )
    if not levels:
        return Untellable("wording") if clause.is_closed or phrase.has("[count share unit]") else mean
    if clause.is_closed:
        if "mean" not in phrase.values("summary"):
            return Untellable("wording")
        return all_of(Compare(mean, level.relation, Amount(level.value)) for level in levels)
    things, unit = all_of([*(ground or [Class("ground")]), *levels]), phrase.value("unit", "")
    if phrase.has("share") and not unit:
        whole = Measure("area", all_of(ground), "px2", "total") if ground else Fact("area", "px2")
        return Arithmetic("share", Measure("area", things, "px2", "total"), whole)
    return Measure("area", things, for_area(unit), "total")


def _levels(name: str, text: str) -> list[Level]:
    def value(said: str) -> float:
        return 0.0 if said == "zero" else float(said.replace("\u2212", "-"))

    levels = [Level(name, relation, 0.0) for word, relation in _SIGNS.items() if word in text]
    ways = "|".join(f"({words})" for words in _RELATIONS.values())
    for *said, number in re.findall(rf"(?:{ways})\s*({_NUMBER})", text):
        levels.append(
            Level(name, next(key for key, word in zip(_RELATIONS, said, strict=True) if word), value(number))
        )
    for relation, words in _AFTER.items():
        levels += [
            Level(name, relation, value(number)) for number in re.findall(rf"({_NUMBER}) {words}", text)
        ]
    return levels + [Level(name, "<", value(n)) for n in re.findall(rf"between \S+ and ({_NUMBER})", text)]
