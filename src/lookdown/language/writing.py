"""Writes a query as a plain question, which reads back as the same query."""

import calendar
from collections.abc import Sequence
from datetime import date

from lookdown.core.boxes import Box
from lookdown.core.filters import (
    COMPASS,
    And,
    Between,
    Class,
    Colour,
    Extreme,
    Filter,
    Level,
    Near,
    Not,
    Or,
    Side,
    Size,
    The,
    Trait,
    Unread,
    Within,
    all_of,
    conjuncts,
    kinds_in,
)
from lookdown.core.notation import write_exact_boxes
from lookdown.core.queries import (
    Arithmetic,
    Bearing,
    Breakdown,
    Choose,
    Compare,
    Count,
    Describe,
    Distance,
    Every,
    Exists,
    Fact,
    Judge,
    Locate,
    Measure,
    Query,
    Untellable,
    Which,
    walk,
)
from lookdown.core.units import Amount
from lookdown.language.categories import COVER
from lookdown.language.nouns import plural, with_article

_RELATIONS = {"<": "less than", "<=": "at most", "==": "exactly", ">=": "at least", ">": "more than"}
_COMPARATIVES = {
    "length": ("shorter", "longer"),
    "width": ("narrower", "wider"),
    "area": ("smaller", "larger"),
}
_SUPERLATIVES = {
    "length": ("shortest", "longest"),
    "width": ("narrowest", "widest"),
    "area": ("smallest", "largest"),
    "distance": ("nearest", "farthest"),
    "centre": ("nearest to the centre", "farthest from the centre"),
}
_ORDINALS = ("", "", "second ", "third ", "fourth ", "fifth ")
FACTS = {
    "altitude": "altitude above the ground",
    "elevation": "height above sea level",
    "crs": "coordinate system",
    "camera": "camera model",
    **{side: f"{side} of the picture" for side in ("area", "width", "height", "length", "size")},
}
_UNTELLABLE = {
    "height": "a height or a depth",
    "motion": "a speed or a heading",
    "change": "another time",
    "records": "something that is not to be seen",
    "inside": "what is under a roof",
    "between": "a distance",
    "wording": "a number or a place",
}


def write(query: Query) -> str:
    if isinstance(query, Untellable):
        topic = _UNTELLABLE.get(query.topic)
        return f"A question about {topic}." if topic else "A question that is not in English."
    if isinstance(query, Judge | Choose | Describe):
        return query.text
    text = _question(query)
    return f"{text[0].upper()}{text[1:]}?"


def question_for_a_model(query: Exists | Every) -> str:
    return f"{write(query)[:-1]} in this image?"


def _question(query: Query) -> str:
    match query:
        case Count(things):
            counted, conditions = _subject_and_conditions(things)
            said = " and ".join(map(condition_in_words, conditions))
            return f"how many {things_in_words(counted)} are {said or 'there'}"
        case Locate(things, on_earth):
            opening = "what are the coordinates of" if on_earth else f"where {_is(things)}"
            return f"{opening} {things_in_words(things, 'the')}"
        case Every(things, condition):
            subject = things_in_words(things, "the")
            return (
                f"{_is(things)} {'' if _is_one(things) else 'all '}{subject} {condition_in_words(condition)}"
            )
        case Not(Every(The() as thing, condition)):
            return _question(Every(thing, Not(condition)))
        case Breakdown(things, by, show):
            word, of = "colour" if by == "colour" else "kind", things_in_words(things)
            if show == "counts":
                return f"how many {of} of each {word} are there"
            if show == "all":
                return f"what {word} {_is(things)} {things_in_words(things, 'the')}"
            return (
                f"how many {word}s of {of} are there"
                if show == "number"
                else f"what is the {show} common {word} of {of}"
            )
        case Bearing(things, origin):
            return "in which direction is " + " from ".join(
                things_in_words(t, "the") for t in (things, origin)
            )
        case Which(_, (Every(thing), *_), "true"):
            each = (condition_in_words(one.condition) for one in query.options if isinstance(one, Every))
            return f"{_is(thing)} {things_in_words(thing, 'the')} {' or '.join(each)}"
        case Which(names, _, "true"):
            return f"is it {' or '.join(names)}"
        case Which(_, options, pick):
            return (
                f"which is {'greater' if pick == 'most' else 'less'}: {' or '.join(map(_quantity, options))}"
            )
        case Compare(Count(), _, Amount()) | Exists() | Not(Exists()):
            return f"{_is_there(query)} {_claim(query)}"
        case Compare(left, relation, right):
            in_time = {
                "<": "before",
                ">": "after",
                "==": "in",
                ">=": "no earlier than",
                "<=": "no later than",
            }
            said = (
                in_time[relation]
                if left == Fact("date")
                else _RELATIONS[relation].replace("exactly", "equal to")
            )
            return f"is {_quantity(left)} {said} {_quantity(right)}"
        case And(parts) | Or(parts):
            joint = " and " if isinstance(query, And) else " or "
            if all(claims := list(map(_claim, parts))):
                return f"{_is_there(parts[0])} {joint.join(claims)}"
            return f",{joint}".join(map(_question, parts))
        case Not(part):
            return f"the opposite of: {_question(part)}"
        case Judge(text):
            return text.rstrip("?")
    unit = getattr(query, "unit", "")
    return f"what is {_quantity(query)}{f' in {unit_in_words(unit)}' * bool(unit)}"


def _subject_and_conditions(things: Filter) -> tuple[Filter, list[Filter]]:
    parts = conjuncts(things)
    if not isinstance(parts[0], Class):
        return things, []
    said: list[Filter] = [part for part in parts[1:] if not isinstance(part, Colour)]
    return all_of(part for part in parts if part not in said), said


def _is_there(claim: Query) -> str:
    is_cover = any(isinstance(one, Class) and one.name in COVER for one in walk(claim))
    return "is there" if isinstance(claim, Exists) or is_cover else "are there"


def _claim(query: Query) -> str:
    match query:
        case Exists(things):
            return things_in_words(things, "a")
        case Not(Exists(things)):
            return f"no {things_in_words(things)}"
        case Compare(Count(things), relation, Amount() as amount):
            name = things_in_words(things, "bare" if amount.value == 1 else "plural")
            return f"{_RELATIONS[relation].replace('less', 'fewer')} {_amount(amount)} {name}"
    return ""


def _quantity(query: Query) -> str:
    match query:
        case Count(things):
            return f"the number of {things_in_words(things)}"
        case Measure(dimension, things, _, summary):
            return f"the {f'{summary} ' * bool(summary)}{dimension} of {things_in_words(things, 'the')}"
        case Distance(first, second, _, of_centres):
            ends = (things_in_words(one, "the") for one in (first, second))
            return f"the {'centre to centre ' * of_centres}distance from {' to '.join(ends)}"
        case Fact(name):
            return f"the {FACTS.get(name, name)}"
        case Arithmetic("times", left, right):
            return f"{_quantity(left)} times {_quantity(right)}"
        case Arithmetic("minus", left, right):
            return f"{_quantity(left)} minus {_quantity(right)}"
        case Arithmetic("difference", left, right):
            return f"the difference between {_quantity(left)} and {_quantity(right)}"
        case Arithmetic("ratio", left, right):
            per = f" in {unit_in_words(right.unit)}" if isinstance(right, Fact) else ""
            return f"the ratio of {_quantity(left)} to {_quantity(right)}{per}"
        case Arithmetic("share", Count(part), Count(whole)):
            return f"the share of {things_in_words(part)} among {things_in_words(whole)}"
        case Arithmetic("share", Measure(of=part), Measure(of=whole)):
            return f"the share of {things_in_words(whole, 'the')} covered by {things_in_words(part)}"
        case Arithmetic("share", Measure(of=things)):
            return f"the share of the picture covered by {things_in_words(things)}"
        case Amount():
            return _amount(query)
    return _question(query)


def unit_in_words(unit: str) -> str:
    return {"in": "inches", "in2": "square inches", "nmi": "nautical miles"}.get(unit, unit)


def _amount(amount: Amount) -> str:
    value, unit = amount.value, amount.unit
    if unit == "day":
        return date.fromordinal(int(value)).isoformat()
    if unit == "hour":
        return f"{int(value)}:{round(value % 1 * 60):02}"
    if "month" in unit:
        year, rest = divmod(int(value) * (1 if "day" in unit else 100), 10_000)
        return " ".join(str(part) for part in (rest % 100, calendar.month_name[rest // 100], year) if part)
    number = f"{value:.10g}"
    return {"epsg": f"EPSG:{number}", "year": number, "%": f"{number}%"}.get(
        unit, f"{number} {unit_in_words(unit)}".strip()
    )


def _is_one(things: Filter) -> bool:
    return isinstance(things, The) or (isinstance(things, Extreme) and things.ranks[0] == things.ranks[1])


def _is(things: Filter) -> str:
    return "is" if _is_one(things) else "are"


def things_in_words(things: Filter, form: str = "plural") -> str:
    """`form` is 'plural', 'a', 'the', or 'bare' for a singular without an article."""
    match things:
        case The(thing):
            return f"the {things_in_words(thing, 'bare')}"
        case Or(parts):
            return (" or " if form in ("a", "bare") else " and ").join(
                things_in_words(p, form) for p in parts
            )
        case Extreme(by, among, most, (first, last), other):
            rank = f"{last} " if first < last else _ORDINALS[min(first, 5)]
            word = _SUPERLATIVES[by][most] if by in _SUPERLATIVES else f"{by}{'ern' * (by in COMPASS)}most"
            name = things_in_words(among, "plural" if first < last else "bare")
            if other:
                return f"the {name} {rank}{word} {'from' if most else 'to'} {things_in_words(other, 'a')}"
            word = f"farthest to the {by}" if " " in by else word
            return f"the {name} {rank}{word}" if " " in word else f"the {rank}{word} {name}"
    head, *rest = sorted(conjuncts(things), key=lambda part: not kinds_in(part))
    before = [part for part in rest if isinstance(part, Colour | Trait)]
    after = [part for part in rest if part not in before]
    is_plural = form in ("plural", "the")
    if isinstance(head, Class):
        name = plural(head.name) if is_plural and head.name not in COVER else head.name
        text = " ".join([*map(condition_in_words, before), name])
        text = (
            f"the {text}"
            if form == "the"
            else with_article(text)
            if form == "a" and name not in COVER
            else text
        )
    else:
        text, after = (things_in_words(head, form), rest) if kinds_in(head) else ("things", [head, *rest])
    if len(after) == 1 and isinstance(after[0], Within | Near | Side | Between | Unread | Level):
        return f"{text} {condition_in_words(after[0])}"
    said = " and ".join(map(condition_in_words, after))
    return f"{text} that {'are' if is_plural else 'is'} {said}" if after else text


def condition_in_words(condition: Filter) -> str:
    match condition:
        case Colour(words) | Trait(words) | Unread(words):
            return words
        case Level(index, relation, value):
            return f"with an {index.upper()} of {_RELATIONS[relation]} {value:g}"
        case Not(Or(parts)):
            return f"neither {' nor '.join(map(condition_in_words, parts))}"
        case Not(part):
            return f"not {condition_in_words(part)}"
        case And(parts) | Or(parts) if not kinds_in(condition):
            return (" and " if isinstance(condition, And) else " or ").join(map(condition_in_words, parts))
        case Within(Box() as box):
            return f"in {write_exact_boxes([box])}"
        case Within(str() as place):
            return f"in the {place}" + ("" if place == "centre" else " quarter" if " " in place else " half")
        case Near(other, reach):
            how = "near" if reach is None else f"within {_amount(reach)} of" if reach.value else "on"
            return f"{how} {things_in_words(other, 'a')}"
        case Side(side, other):
            how = {"top": "above", "bottom": "below"}.get(side, f"to the {side} of")
            return f"{how} {things_in_words(other, 'a')}"
        case Between(first, second):
            return f"between {things_in_words(first, 'a')} and {things_in_words(second, 'a')}"
        case Size(dimension, relation, Amount() as limit):
            return f"{_RELATIONS[relation]} {_amount(limit)} in {dimension}"
        case Size(dimension, relation, other) if not isinstance(other, Amount):
            return f"{_COMPARATIVES[dimension]['>' in relation]} than {things_in_words(other, 'a')}"
    return things_in_words(condition, "a")


def some_names(names: Sequence[str], most: int = 3) -> str:
    """The first few, and how many more."""
    shown = list(dict.fromkeys(names))
    if len(shown) > most:
        return f"{', '.join(shown[:most])} and {len(shown) - most:,} more"
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
