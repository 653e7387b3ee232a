"""Reads questions about the picture itself, such as its altitude, date or width on the ground."""

import re

from lookdown.core.filters import COMPASS, Not, all_of, any_of
from lookdown.core.queries import Compare, Fact, Query, Which
from lookdown.core.units import SIZES, Amount, for_area, is_area
from lookdown.language.categories import EVERYDAY
from lookdown.language.grammar.lexer import Bound, lex
from lookdown.language.grammar.phrases import Phrase
from lookdown.language.grammar.things import Context

_BAND = re.compile(r"(\w+) \(([^()]*\d[^()]*)\)")
_OF_THE_PICTURE = {"ground", "land", "code", "zone", "band", "model", "edge", "day", "earth", "world"}
_DEGREES = {name: 45 * number for number, name in enumerate(COMPASS)}


def about_the_file(clause: Phrase, context: Context) -> Query | None:
    bands = _BAND.findall(clause.text)
    nouns = [token for token in clause if token.tag == "noun" and token.value not in _OF_THE_PICTURE]
    if len(bands) > 1 and clause.has("fact") and clause.value("fact") == "altitude":
        bounds = [lex(limits).phrase.value("bound") for _, limits in bands]
        if all(bounds):
            options = tuple(_compared(Fact("altitude"), bound) for bound in bounds)
            return Which(tuple(name for name, _ in bands), options, "true")
    if any(EVERYDAY.knows(noun.value) or noun.article or noun.plural for noun in nouns):
        return None
    if clause.has("[colour trait roof box share] | [of cover] noun") and not clause.has("fact"):
        return None
    if (clause.has("pronoun") and context.earlier and not clause.has("[taken craft]")) or clause.has(
        "extreme"
    ):
        return None
    if (name := _name(clause, context.earlier is None and not nouns)) is None:
        return None
    if nouns and not clause.has("[fact craft taken]"):
        return None
    context.unread += [clause.source[noun.start : noun.end] for noun in nouns]
    unit = next((unit for unit in clause.values("unit") if unit != "px" or name != "resolution"), "")
    fact = Fact(name, for_area(unit) if name == "area" else unit, clause.value("precision"))
    query = _comparison(fact, clause)
    return Not(query) if clause.has("not") and query != fact else query


def _name(clause: Phrase, nothing_else: bool) -> str | None:
    facts, units = clause.values("fact"), clause.values("unit")
    bound = clause.value("bound") or Bound((("==", clause.value("amount", Amount(0))),))
    unit, dimension = bound.limits[0][1].unit, clause.value("dimension") or bound.dimension
    if clause.has("epsg"):
        return "crs"
    if clause.has("hemisphere"):
        return "longitude" if clause.value("place") in ("east", "west") else "latitude"
    if {"latitude", "longitude"} <= {*facts} or facts[:1] == ["coordinates"] == facts[-1:]:
        return "position"
    if facts:
        return next((one for one in ("elevation", "crs", "date") if one in facts), facts[-1])
    is_year = not unit and 1900 <= bound.limits[0][1].value <= 2200 and clause.has("[taken picture]")
    if clause.has("[period moment]") or unit in ("hour", "day") or is_year:
        return "date"
    of_the_picture = clause.has("[picture pronoun]") or nothing_else
    pixel = any(one.article for one in clause if one.value == "px") or clause.has("each unit")
    if "px" in units and (pixel or len(units) > 1 or clause.has("[bound amount] [each unit]")):
        return "resolution"
    if clause.has("facing") or clause.has(
        "^ be? (?:place be? in? place | be* where be place) [picture of]* $"
    ):
        return "heading"
    if clause.has("where") and clause.has("[picture taken craft pronoun]") and not clause.has("dimension"):
        return "position"
    if clause.has("[craft taken]") and (dimension == "height" or (unit in SIZES and not dimension)):
        return "altitude"
    if not of_the_picture:
        return None
    if dimension == "height" and not (clause.has("picture") or units):
        return "altitude"
    if any(map(is_area, [*units, unit])) or dimension == "area" or (clause.has("cover") and not dimension):
        return "area"
    if dimension in ("width", "height", "length", "size") or (units and clause.has("count")):
        across = "width" if "across" in clause.text.lower() else "size"
        return dimension if dimension in ("width", "height", "length") else across
    return None


def _comparison(fact: Fact, clause: Phrase) -> Query:
    if code := clause.value("epsg"):
        return Compare(fact, "==", Amount(code, "epsg"))
    places = [place for place in clause.values("place") if place in COMPASS]
    if clause.has("hemisphere") and len(places) == 1:
        return Compare(fact, ">" if places[0] in ("north", "east") else "<", Amount(0, "degrees"))
    if fact.name == "heading" and places and clause.has("^ be | ^ place"):
        turned = {"right": 90, "bottom": 180, "left": 270}
        turn = sum(turned.get(place, 0) for place in clause.values("place"))
        return any_of(Compare(fact, "==", Amount((_DEGREES[one] - turn) % 360, "degrees")) for one in places)
    bounds = [*clause.values("bound")]
    bounds += [Bound((("==", amount),)) for amount in (*clause.values("amount"), *clause.values("moment"))]
    if fact.name in ("date", "time", "year", "month"):
        return _when(fact, clause, bounds)
    if not bounds:
        return fact
    if fact.name == "resolution" and bounds[0].dimension == "height":  # a higher resolution is a finer one
        bounds = [Bound(tuple(("<" if rel == ">" else ">", to) for rel, to in bounds[0].limits))]
    name = "area" if fact.name == "size" else fact.name
    return all_of(_compared(Fact(name), bound) for bound in bounds)


def _when(fact: Fact, clause: Phrase, bounds: list[Bound]) -> Query:
    """'After June 2023' is compared as one number of months, and a day of a month as a day."""
    limits = [limit for bound in bounds for limit in bound.limits]
    years = [(rel, Amount(to.value, to.unit or "year")) for rel, to in limits if to.unit or to.value > 31]
    days = [to.value for _, to in limits if not to.unit and to.value <= 31]
    relation = clause.value("comparative", ("", ""))[1] or next((rel for rel, _ in limits), "==")
    periods = clause.values("period")
    if len(periods) > 1 or (days and not periods):
        return fact
    for unit, first, last in periods:
        if unit == "month":
            year = next((to.value for _, to in years if to.unit == "year"), 0)
            stamp = (year * 100 + first) * (100 if days else 1) + sum(days[:1])
            unit = "year-" * bool(year) + "month" + "-day" * bool(days)
            return Compare(Fact("date"), relation, Amount(stamp, unit))
        hours = {"<": [("<", first)], ">": [(">=", last)]}.get(
            relation, [(">=", first), ("<", max(last, 13))]
        )
        years += [(rel, Amount(hour, unit)) for rel, hour in hours]
    return all_of(Compare(Fact("date"), rel, to) for rel, to in years) if years else fact


def _compared(fact: Fact, bound: Bound) -> Query:
    return all_of(Compare(fact, relation, limit) for relation, limit in bound.limits)
