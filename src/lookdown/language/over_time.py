"""Reads the questions that only a video can answer, as a kind and the plain count that it is about."""

import re
from typing import Literal, NamedTuple

_IN_THE_VIDEO = re.compile(
    r"\s*\b(?:in|during|throughout|over|across|of) (?:the|this) (?:whole |entire )?(?:video|clip"
    r"|footage|film|flight|recording)\b"
    r"|\s*\b(?:distinct|unique|individual|altogether)\b|(?<=many) different\b(?! (?:kinds|types"
    r"|colou?rs|classes|sorts))"
)
_AT_ONCE = re.compile(
    r"\b(?:at once|at (?:the same|a|(?:any )?one|any(?: given)?|a single) (?:time|moment|point|instant)"
    r"|simultaneous(?:ly)?"
    r"|(?:in|per) (?:a|one|any)?(?: single| one)? ?frame|at (?:the |its )?(?:peak|busiest)(?: moment)?)\b"
)
_MOST = re.compile(
    r"\b(?:what(?:'s| is| was| are| were) )?(?:at (?:the )?most,?|(?:the )?(?:max(?:imum)?|peak|(?:most"
    r"|highest|largest|greatest)(?= number| count)|most(?= .*@))"
    r"(?: (?:number|count)(?: of)?)?)"
)
_WHEN = re.compile(
    r"(?:when|(?:at )?(?:what|which) (?:times?|points?|moments?|seconds?|frames?)|how soon) (?:do|does"
    r"|did|is|are|was|were|can) (.+)"
)
_LEAVES = re.compile(r"\b(?:last|disappears?|leaves?|vanish(?:es)?|go(?:es)? out|exits?)\b")
_SEEING = re.compile(
    r"\b(?:(?:for the )?(?:first|last)(?: time)?|(?:dis)?appear(?:s|ed)?|leaves?|vanish(?:es)?|exits?"
    r"|enters?|arrives?|shows? up|(?:comes?|go(?:es)?) (?:into|in|out of)"
    r"|(?:in )?(?:the )?(?:view|sight|frame|scene|picture)|(?:be )?(?:seen|visible|spotted|present)"
    r"|(?:we|i|you) (?:first |last )?see|there|pass(?:es|ed)?(?: by| through)?)\b"
)
_MOVING = re.compile(
    r"\b(?:(?:that |which )?(?:are|were|is) )?(?:(moving|driving|move[ds]?|in motion)|(parked"
    r"|stationary|standing still))\b"
)
_PASS = re.compile(r"(?<=\w)\s+(?:(?:do |did )?(?:appear(?:s|ed)?|pass(?:es|ed)?(?: by| through)?))(?=\W*$)")


class OverTime(NamedTuple):
    kind: Literal["all", "peak", "first", "last"]
    question: str
    moving: bool | None = None
    """Whether it asks for what moves, or for what stands still."""


def read_of_video(text: str) -> OverTime:
    plain = _IN_THE_VIDEO.sub("", lowered := " ".join(text.lower().split()))
    said = _MOVING.search(plain)
    moving, plain = said and bool(said[1]), _PASS.sub("", _MOVING.sub("", plain))
    when = _WHEN.match(plain)
    if when and re.search(r"\b(?:taken|recorded|filmed|shot|made|flown|captured)\b", plain):
        return OverTime("all", text)
    marked = _AT_ONCE.sub("@", when[1] + " @" * ("most" in when[1]) if when else plain)
    if "@" in marked or (_MOST.search(marked) and re.search(r"how many|number|count", marked)):
        return OverTime("peak", _count_of(_MOST.sub("", marked).replace("@", "")), moving)
    if when:
        return OverTime("last" if _LEAVES.search(lowered) else "first", _count_of(when[1]), moving)
    return OverTime("all", text if plain == lowered else " ".join(plain.split()), moving)


def _count_of(words: str) -> str:
    words = re.sub(r"how many|\b(?:count|are|were|can|do|that)\b|[?,.]", " ", _SEEING.sub("", words))
    return f"How many {re.sub(r'^(?:an?|the|any) ', '', ' '.join(words.split())) or 'objects'}?"
