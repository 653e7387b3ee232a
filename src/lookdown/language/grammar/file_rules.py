"""Questions about the picture itself, such as its altitude, its date or its width on the ground."""

import re

from lookdown.core.filters import COMPASS, Not, all_of, any_of
from lookdown.core.queries import Compare, Fact, Query, Which
from lookdown.core.units import SIZES, Amount, for_area, is_area
from lookdown.language.categories import EVERYDAY
from lookdown.language.grammar.clause import Clause, bounded
from lookdown.language.grammar.joining import Bound
from lookdown.language.grammar.lexer import lex
from lookdown.language.grammar.phrases import Phrase
from lookdown.language.grammar.things import as_bound

_BAND = re.compile(r"(\w+) \(([^()]*\d[^()]*)\)")
_OF_THE_PICTURE = {
    "ground",
    "land",
    "code",
    "zone",
    "band",
    "model",
    "edge",
    "day",
    "earth",
    "world",
    "level",
}
_SAME_FACT = (
    {"altitude", "elevation"},
    {"position", "coordinates", "latitude", "longitude", "crs", "georeference"},
    {"date", "time", "year", "month"},
)
_DEGREES = {name: 45 * number for number, name in enumerate(COMPASS)}
_TURNED = {"right": 90, "bottom": 180, "left": 270}
_SIDES = {
    "width": re.compile(r"across|side to side|horizontal|left.*right|right.*left", re.IGNORECASE),
    "height": re.compile(r"vertical|top.*bottom|bottom.*top", re.IGNORECASE),
}


def about_the_file(clause: Clause) -> Query | None:
    phrase, context = clause.as_typed, clause.context
    if bands := _bands(phrase):
        return bands
    nouns = [token for token in phrase if token.tag == "noun" and token.value not in _OF_THE_PICTURE]
    is_of_things = phrase.has("pronoun") and context.earlier and not phrase.has("[taken craft]")
    if is_of_things or any(EVERYDAY.knows(noun.value) or noun.article or noun.plural for noun in nouns):
        return None
    if phrase.has("[untellable extreme]") or (
        phrase.has("[colour trait roof box share]") and not phrase.has("fact")
    ):
        return None
    name = _name(phrase, not (context.earlier or nouns))
    if name is None or (nouns and not phrase.has("[fact craft taken] | picture .* [dimension unit facing]")):
        return None
    places = (
        "[near side between colour trait]"
        if name in ("heading", "latitude", "longitude", "width", "height")
        else "[part near colour trait]"
    )
    odd = [token for at, token in enumerate(phrase) if token in nouns or phrase.length_of(places, at)]
    context.unread += [
        phrase.source[one.start : one.end]
        for one in odd
        if not _is_a_side(phrase.source[one.start : one.end])
    ]
    group = next((names for names in _SAME_FACT if name in names), {name})
    context.unread += [
        phrase.source[t.start : t.end] for t in phrase if t.tag == "fact" and t.value not in group
    ]
    strays = ["dimension"] * (name in ("date", "time", "position", "crs", "heading"))
    strays += ["facing"] * (name not in ("heading", "altitude", "elevation"))
    context.unread += [phrase.source[one.start : one.end] for one in phrase if one.tag in strays]
    unit = next((unit for unit in phrase.values("unit") if unit != "px" or name != "resolution"), "")
    fact = Fact(name, for_area(unit) if name == "area" else unit, phrase.value("precision"))
    query = fact if clause.is_open else _comparison(fact, phrase)
    return Not(query) if phrase.has("[not no]") and query != fact else query


def _is_a_side(words: str) -> bool:
    return any(pattern.match(words) for pattern in _SIDES.values())


def _bands(phrase: Phrase) -> Query | None:
    """'Is the altitude low (under 30 m) or high (over 30 m)?'"""
    bands = _BAND.findall(phrase.source) if phrase.value("fact") == "altitude" else []
    bounds = [lex(limits).phrase.value("bound") for _, limits in bands]
    if len(bands) < 2 or not all(bounds):
        return None
    return Which(
        tuple(name for name, _ in bands), tuple(bounded(Fact("altitude"), one) for one in bounds), "true"
    )


def _bounds(phrase: Phrase) -> list[Bound]:
    return [as_bound(token) for token in phrase if token.tag in ("bound", "amount", "moment")]


def _name(phrase: Phrase, nothing_else: bool) -> str | None:
    facts, units = phrase.values("fact"), phrase.values("unit")
    bound = next(iter(_bounds(phrase)), Bound((("==", Amount(0)),)))
    amount, dimension = bound.limits[0][1], phrase.value("dimension") or bound.dimension
    if phrase.has("epsg"):
        return "crs"
    if phrase.has("hemisphere"):
        return "longitude" if phrase.value("place") in ("east", "west") else "latitude"
    if {"latitude", "longitude"} <= {*facts} or {*facts} - {"position"} == {"coordinates"}:
        return "position"
    if facts:
        return next(
            (one for one in ("elevation", "crs", "date", "latitude", "longitude") if one in facts), facts[-1]
        )
    is_year = not amount.unit and 1900 <= amount.value <= 2200 and phrase.has("[taken picture]")
    if phrase.has("[period moment]") or amount.unit in ("hour", "day") or is_year:
        return "date"
    if units == ["px"] and "dimensions" in phrase.text.lower():
        return "size"
    one_pixel = Amount(1, "px") in phrase.values("amount") or any(
        t.article for t in phrase if t.value == "px"
    )
    if one_pixel or ("px" in units and (len(units) > 1 or phrase.has("each unit | [bound amount] unit"))):
        return "resolution"
    if phrase.has("facing | ^ be? place be? in place | ^ where be place | ^ what half be place"):
        return "heading"
    if phrase.has("where") and phrase.has("[picture taken craft pronoun]") and not dimension:
        return "position"
    if phrase.has("[craft taken]") and (dimension == "height" or (amount.unit in SIZES and not dimension)):
        return "altitude"
    if not (nothing_else or phrase.has("[picture pronoun]")):
        return None
    if dimension == "height" and not (phrase.has("picture") or units):
        return "altitude"
    return _extent(phrase, dimension, [unit for unit in (*units, amount.unit) if unit])


def _extent(phrase: Phrase, dimension: str, units: list[str]) -> str | None:
    said = next((side for side, pattern in _SIDES.items() if pattern.search(phrase.text)), "size")
    is_cover = phrase.has("cover") and not (dimension or units)
    if (
        any(map(is_area, units))
        or "area" in (dimension, *phrase.values("dimension"))
        or (is_cover and said == "size")
    ):
        return "area"
    if not (dimension or is_cover or (units and phrase.has("[count cover]"))):
        return None
    return dimension if dimension in ("width", "height") or (dimension, said) == ("length", "size") else said


def _comparison(fact: Fact, phrase: Phrase) -> Query:
    if code := phrase.value("epsg"):
        return Compare(fact, "==", Amount(code, "epsg"))
    places = [token.value for token in phrase if token.tag in ("place", "part")]
    points = [place for place in places if place in COMPASS]
    if phrase.has("hemisphere") and len(points) == 1:
        return Compare(fact, ">" if points[0] in ("north", "east") else "<", Amount(0, "degrees"))
    if fact.name == "heading" and len(points) == 1 and not phrase.has("^ facing"):
        turn = sum(_TURNED.get(place, 0) for place in places)
        return Compare(fact, "==", Amount((_DEGREES[points[0]] - turn) % 360, "degrees"))
    bounds = [bound for bound in _bounds(phrase) if bound.limits != (("==", Amount(1, "px")),)]
    if fact.name in ("date", "time", "year", "month"):
        return _when(fact, phrase, bounds)
    if not bounds or fact.name in ("crs", "position"):
        return fact
    if or_better := phrase.parts(".* or (comparative)"):  # '10 cm a pixel or better'
        return Compare(Fact(fact.name), f"{or_better[0][0].value[1]}=", bounds[0].limits[0][1])
    if fact.name == "resolution" and bounds[0].dimension == "height":  # a higher resolution is a finer one
        bounds = [Bound(tuple(("<" if rel == ">" else ">", to) for rel, to in bounds[0].limits))]
    each = [bounded(Fact("area" if fact.name == "size" else fact.name), bound) for bound in bounds]
    return any_of(each) if phrase.has("or") else all_of(each)


def _when(fact: Fact, phrase: Phrase, bounds: list[Bound]) -> Query:
    """A year, month and day are compared as one number, so that 'after June 2023' takes in January 2024."""
    limits = [limit for bound in bounds for limit in bound.limits]
    times = [(rel, Amount(to.value, to.unit or "year")) for rel, to in limits if to.unit or to.value > 31]
    days = [to.value for _, to in limits if not to.unit and to.value <= 31]
    relation = phrase.value("comparative", ("", ""))[1] or next((rel for rel, _ in limits), "==")
    periods = phrase.values("period")
    if len(periods) > 1 or (days and not periods):
        return fact
    for unit, first, last in periods:
        if unit == "month":
            year = next((to.value for _, to in times if to.unit == "year"), 0)
            stamp = (year * 100 + first) * (100 if days else 1) + sum(days[:1])
            return Compare(
                Fact("date"), relation, Amount(stamp, "year-" * bool(year) + "month" + "-day" * bool(days))
            )
        hours = {"<": [("<", first)], ">": [(">=", last)]}.get(
            relation, [(">=", first), ("<", max(last, first + 1))]
        )
        times += [(rel, Amount(hour, unit)) for rel, hour in hours]
    return bounded(Fact("date"), Bound(tuple(times))) if times else fact
