"""Reads the questions that compare two dates."""

import re
from typing import Literal, NamedTuple

Way = Literal["new", "gone", "changed", "more", "less", "earlier"]
_THEN = (
    r"(?:the )?(?:before|earlier|previous(?:ly)?|first|old(?:er)?|last)(?: (?:picture|image|photo|date"
    r"|survey|flight|one|time|week|month|year))?"
)
_SINCE = re.compile(
    rf"\b(?:(?:than|compared (?:to|with)|from) (?:in |there (?:was|were) )?{_THEN}|since\b[^?]*"
    rf"|between (?:the|these) (?:two )?(?:dates|pictures|images|photos|two)"
    r"|(?:after|in|by|during) the (?:flood|storm|fire|earthquake|disaster)|over time|now|in (?:the"
    r"|this) (?:picture|image|scene))\b"
)
_WAYS: dict[Way, str] = {
    "new": r"new(?:ly)?(?: built| flooded)?|(?:built|constructed)(?![- ](?:up|on))"
    r"|added|appear(?:ed)?|arrived|gained|put up|went up",
    "gone": r"gone|disappear(?:ed)?|removed|destroyed|demolished|lost|missing|vanished|cleared"
    r"|cut down|torn down|washed away|(?<=have )left|(?<=has )left|no longer there",
    "more": r"more|increased?|grown|grow|grew|risen|rise|expand(?:ed)?|additional|extra",
    "less": r"less|fewer|decreased?|shrunk|shrink|shrank|receded?|declined?",
    "changed": r"change[ds]?|different(?! \w+s\b)|differences?|happened",
    "earlier": rf"(?:in )?{_THEN}(?=\W*$)",
}
_FORMS = {
    "count": r"how many|\b(?:count|number)\b",
    "where": r"^(?:where|show|find|map|locate)\b",
    "amount": r"how (?:much|large|big)|\b(?:share|percent(?:age)?|fraction|proportion|extent|amount)\b"
    r"|what (?:is the )?(?:total )?area",
    "whether": r"^(?:is|are|was|were|ha[sd]|have|did|does|do|any(?:thing)?)\b",
}
_UNIT = re.compile(
    r"\b(?:in )?(hectares?|ha|acres?|(?:square |sq )(?:kilomet(?:re|er)s?|met(?:re|er)s?|miles?|feet|km"
    r"|m)|km2|m2)\b"
)
_FILLER = re.compile(
    r"\b(?:how|many|much|large|big|what|what's|which|where|show|find|map|locate|describe|list|me|is|are|was|were|has|have|had|been|did|does|do|there|any"
    r"|anything|something|it|or|and|by|count|number|share|percent(?:age)?|fraction|proportion|extent|amount|total|level|here|that|please)\b|[?.,!%]"
)
_ALL_GROUND = re.compile(
    r"(?:(?:of|in|the|this|areas?|ground|land|picture|image|scene|place|site|things?|parts?)(?: |$))*"
)


class Change(NamedTuple):
    way: Way
    form: str
    """count, amount, where, whether or what."""
    things: str
    """As they were typed; empty for all the ground."""
    unit: str = ""


def read_change(text: str) -> Change | None:
    """None if it is about the later picture alone."""
    plain = _SINCE.sub("", " ".join(text.lower().split()))
    found = {way: re.compile(rf"\b(?:{words})\b") for way, words in _WAYS.items()}
    ways = [way for way, pattern in found.items() if pattern.search(plain)]
    if not ways or (ways[0] in ("more", "less") and re.search(r"\bthan\b|\bmore \w+ or\b", plain)):
        return None
    form = next((form for form, words in _FORMS.items() if re.search(words, plain)), "what")
    way = "changed" if ways[:2] == ["new", "gone"] else ways[0]
    if way == "changed" and re.search(r"\b(?:number|count|amount) of\b", plain):
        way = "more"
    unit, words = _UNIT.search(plain), plain.replace("newly flooded", "water")
    for pattern in (*found.values(), _UNIT, _FILLER):
        words = pattern.sub(" ", words)
    words = " ".join(words.split())
    things = words[_ALL_GROUND.match(words).end() :]  # type: ignore[union-attr]
    return Change(way, "amount" if unit else form, things, unit[1] if unit else "")
