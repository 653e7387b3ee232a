"""Puts neighbouring tokens together, and settles the words that can mean two things."""

from collections.abc import Callable
from typing import Any, NamedTuple

from lookdown.core.filters import DIRECTIONS
from lookdown.core.units import Amount
from lookdown.language.grammar.phrases import Phrase
from lookdown.language.replies import stated_number

Joined = tuple[str, Any] | None
Join = Callable[[Phrase], Joined]
_UP_AND_DOWN = ("top", "bottom", "north", "south")


class Bound(NamedTuple):
    limits: tuple[tuple[str, Amount], ...]
    """Each a relation and what it holds with."""
    dimension: str = ""


def put_together(phrase: Phrase) -> Phrase:
    for pattern, join in _JOINS:
        phrase = phrase.joined(pattern, join)
    return phrase


def _as(tag: str, value: Any = None, if_typed: tuple[str, ...] = ()) -> Join:
    return lambda run: None if if_typed and run.text.lower() not in if_typed else (tag, value)


def _retag(tag: str, at: int = 0) -> Join:
    return lambda run: (tag, run[at].value)


def _number(run: Phrase) -> Joined:
    number = run[0].value if len(run) == 1 and run[0].value is not None else stated_number(run.text)
    return ("noun", run.text) if number is None else ("amount", Amount(number))


def _measure(run: Phrase) -> Joined:
    if run[0].tag == "unit":  # 'a hectare', but 'the yard' is a place
        counted = run[0].article == "a" and run[0].value != "px"
        is_place = run[0].article and run.text.lower().endswith("yard")
        return ("noun", "yard") if is_place else ("amount", Amount(1, run[0].value)) if counted else None
    return "amount", Amount(0.5 if run[0].tag == "half" else run[0].value.value, run.value("unit", "%"))


def _place(run: Phrase) -> Joined:
    sides = sorted(" ".join(run.values("place")).split(), key=lambda side: side not in _UP_AND_DOWN)
    name = " ".join(dict.fromkeys(sides))
    if name != "centre" and name not in DIRECTIONS:
        return "noun", run.text.lower()
    return "place" if run[-1].tag == "place" else "part", name


def _range(run: Phrase) -> Joined:
    low, high = (token.value for token in run if token.tag in ("amount", "moment"))
    if run.has("comma") and "-" not in run.text:
        return None
    return "bound", Bound(((">=", Amount(low.value, low.unit or high.unit)), ("<=", high)))


def _limit(run: Phrase) -> Joined:
    amount = run.value("amount") or run.value("moment")
    if run.value("hedge") == "~" and len(run) == 2:
        low, high = (Amount(round(amount.value * share, 6), amount.unit) for share in (0.85, 1.15))
        return "bound", Bound(((">=", low), ("<=", high)))
    sides = {"top": ">", "bottom": "<"}
    dimension, relation = run.value("comparative") or ("distance" if run.has("within") else "", "")
    relation = relation or run.value("relation") or run.value("or_more") or sides.get(run.value("side"))
    return "bound", Bound(((relation or ("<=" if dimension else "=="), amount),), dimension)


def _sized(run: Phrase) -> Joined:
    limits = tuple(limit for bound in run.values("bound") for limit in bound.limits)
    limits = limits or ((run.value("or_more", "=="), run.value("amount")),)
    if not limits[-1][1].unit:
        return None
    said = [bound.dimension for bound in run.values("bound") if bound.dimension]
    named = run.value("dimension") or run.value("adjective")
    if run.has("bound .* bound") and (len(set(said)) > 1 or limits[0][0][0] == limits[-1][0][0]):
        return None
    return "bound", Bound(limits, named or next(iter(said), ""))


def _towards(run: Phrase) -> Joined:
    """'Furthest north' and 'closest to the north' are both the northernmost."""
    (by, most), place = run[0].value, run[-1].value
    return ("extreme", (place, most or place != "centre")) if by == "distance" else None


def _further(run: Phrase) -> Joined:
    """'Further north than'."""
    return ("side", run.value("place")) if run[0].value == ("distance", ">") else None


def _of_the_middle(run: Phrase) -> Joined:
    """'Left of centre' is the left half."""
    side = run.value("side") or run.value("place")
    return ("part", side) if run.values("place")[-1] == "centre" else None


def _with_the_most(run: Phrase) -> Joined:
    by, said = run.value("dimension"), run[1].value
    most = said[1] if run[1].tag == "extreme" else said in (True, "most")
    return ("extreme", ("area" if by == "size" else by, most)) if by not in ("height", "distance") else None


def _of_two(run: Phrase) -> Joined:
    """'The bigger pool' is the biggest."""
    dimension, relation = run[0].value
    by = {"size": "area", "length": "length", "width": "width"}.get(dimension)
    return ("extreme", (by, relation == ">")) if by else None


def _as_a_word(run: Phrase) -> Joined:
    if run.text.lower().startswith("measure"):
        return "measures", None
    return "trait", run.text.lower()


def _roof(run: Phrase) -> Joined:
    return ("noun", "building") if "roof" in run.text.lower() else ("filler", None)


def _both_sides(run: Phrase) -> Joined:
    return ("dimension", "size") if {*run.values("dimension")} == {"length", "width"} else None


def _radius(run: Phrase) -> Joined:
    return "bound", Bound((("<=", run.value("amount")),), "distance")


_NOTHING = _as("filler")
_PLACING = "[relation comparative in near side place part between within to bound box]"
# In order: later ones build on earlier ones.
_JOINS: list[tuple[str, Join]] = [
    # 'the red one'
    (
        "(?<=[colour extreme trait adjective each place noun]) amount (?!unit|amount)",
        _as("pronoun", "like", ("one",)),
    ),
    # 'people who need help' and 'people lying', but not 'I need' and 'boats lying near it'
    (f"(?<=noun) request | (?<=noun [be that not]) request | posture (?!{_PLACING})", _as_a_word),
    ("[request posture] | measures (?=[relation comparative hedge amount between])", _NOTHING),
    ("measures", _as("dimension", "length")),
    # 'tree crowns', 'the roof of the house', 'roof area'
    ("(?<=noun) roof | (?<![colour in]) roof (?=[dimension hue] .* noun) | (?<=[be of]) roof of", _NOTHING),
    ("(?<!colour) roof (?=dimension|hue)", _roof),
    # 'of yellow colour', 'of a colour other than blue'
    ("(?<=colour) hue", _NOTHING),
    ("(?<=[noun be]) [of has where any]? hue (?=except | [be relation]? not? colour) relation?", _NOTHING),
    # Words with two meanings
    ("be (?=amount)", _as("period", ("month", 5, 6), ("may",))),
    ("(?<=noun) count (?=noun)", _as("and", if_typed=("n",))),
    ("(?<=noun) whose", _as("has")),
    ("whose", _as("untellable", "records")),
    ("^ place comma", _as("filler", if_typed=("right,",))),
    ("hedge (?=stop|$)", _as("there", if_typed=("about", "around"))),
    ("facing (?=in|place)", _as("filler", if_typed=("up",))),
    ("^ taken (?=[place part])", _NOTHING),
    ("(?<=all noun) but (?!no|not)", _as("except")),
    ("but", _as("and")),
    ("relation (?=stop|$|what|count stop)", _as("count", "many", ("=", "equals"))),
    ("both (?![^stop]* and)", _as("all")),
    ("both", _NOTHING),
    # Amounts
    ("amount+", _number),
    ("amount (?:unit|share) | half of? unit | unit", _measure),
    ("[in within] (?:amount radius | radius of amount)", _radius),
    ("(?<=amount) in (?=stop|$)", _as("adjective", "width", ("across",))),
    ("(?<=amount) plus (?!amount)", _as("or_more", ">=")),
    ("plus", _as("and")),
    # Places
    ("place{1,2} half?", _place),
    ("comparative to? place than", _further),
    ("(?:side | to? place of) place (?:of picture)?", _of_the_middle),
    ("extreme to? [place part] (?!of? noun)", _towards),
    ("(?<=[noun be]) [has cover] (?=part)", _as("in", "in")),
    ("(?<=part) of dimension", _as("filler", if_typed=("of the area",))),
    # Sizes and limits
    ("dimension and dimension", _both_sides),
    ("has [utmost extreme commonest] dimension", _with_the_most),
    ("(?<!what) half (?=of|noun)", lambda run: ("amount", Amount(50 if run[0].value == "half" else 25, "%"))),
    ("between [amount moment] and [amount moment] | from? amount [to comma] amount", _range),
    ("[relation comparative side within] [than to]? hedge? [amount moment] (?!times)", _limit),
    ("[hedge only] amount | amount or_more", _limit),
    ("amount (?:adjective|in dimension) or_more", _sized),
    ("or_more", _as("or")),
    ("comparative (?=noun|pronoun|stop|$)", _of_two),
    ("bound and bound", _sized),
    ("[bound amount] (?:adjective|in dimension)", _sized),
    ("half (?=relation)", _as("times", 0.5)),
    ("amount times", lambda run: ("times", run[0].value.value)),
    ("(?<=unit) adjective", _retag("dimension")),
    # What is left of the words above
    ("adjective", lambda run: ("trait", run.text.lower().split()[-1])),
    ("hedge (?=noun)", _as("near", "near", ("around",))),
    ("hedge", _NOTHING),
    ("each (?=noun|picture)", _as("near", "near", ("by",))),
    ("[in within of] box", _retag("box", -1)),
    ("[in within] all? picture", _NOTHING),
    ("roof", _as("noun", "roof", ("the roof",))),
]
