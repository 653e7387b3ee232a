"""What a question wants, read from its wording."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from lookdown.language.replies import stated_number


class Wants(Enum):
    COUNT = auto()
    PLACES = auto()
    PRESENCE = auto()
    COMPARISON = auto()
    OTHER = auto()


@dataclass(frozen=True, slots=True)
class Intent:
    wants: Wants
    subjects: tuple[str, ...] = ()
    """The words for what is counted: one phrase, or two for a comparison."""
    relation: str = ""
    """Between the first count and the second, or `number`: <, <=, ==, >= or >; or 'which' is larger."""
    number: int = 0

    @property
    def asks_if_any(self) -> bool:
        return self.wants is Wants.PRESENCE and (self.relation, self.number) == (">=", 1)


_PICTURE = r"(?:image|picture|photo(?:graph)?|scene|view|frame|area|region|(?:ortho)?mosaic|tile|shot|map)"
THE_PICTURE = rf"(?:the|this|that) (?:(?:whole|entire|given|aerial|satellite|drone|uav|thermal) )*{_PICTURE}"
_IN_THE_PICTURE = re.compile(rf" ?\b(?:in|on|of|within|from|across|inside) {THE_PICTURE}\b,?")
_POLITE = re.compile(
    r"^(?:(?:please|(?:can|could|would|will) you(?! (?:see|spot|find any)\b)|i(?: want| need|'d like) to know"
    r"|(?:tell|show) me(?= (?:how|where|what|if|whether)\b)|roughly|about|approximately|exactly),? )+"
)
_FORMAT_REQUEST = re.compile(r"(?<=[?.]) (?:please )?(?:answer|reply|respond)\b.*")
_NUMBER_OF = r"(?:the )?(?:total )?(?:number|amount|count|quantity) of"
_THERE = (
    r"(?:(?:is|are) there|(?:do|can) (?:you|we) (?:see|spot|find)"
    rf"|does (?:{THE_PICTURE}|it) (?:contain|show|have|include))"
)
_RELATIONS = {
    **dict.fromkeys(("more", "greater", "larger", "higher", "more than", "over"), ">"),
    **dict.fromkeys(("fewer", "less", "smaller", "lower", "fewer than", "less than", "under"), "<"),
    **dict.fromkeys(("as many", "equal", "exactly"), "=="),
    "at least": ">=",
    "at most": "<=",
}
_BOUND = (
    r"(?:(?P<relation>(?:more|fewer|less) than|over|under|at least|at most|exactly) )?"
    r"(?P<number>\d{1,9}|zero|one|two|three|four|five|six|seven|eight|nine|ten|twenty|fifty)"
)
_GIVE = r"(?:what is|what's|give|give me|provide|state|report|count|estimate|tell me)"
_FIND = r"(?:where(?: is| are|'s| can i (?:find|see))?|find|locate|detect|mark|show(?: me)?)"
_COMPARED = r"(?P<relation>greater|larger|higher|more|less|smaller|lower|equal) (?:than|to)"
_PATTERNS = [
    (wants, re.compile(pattern))
    for wants, pattern in [
        (Wants.COUNT, r"how many (?P<a>.+)"),
        (Wants.COUNT, rf"(?:{_GIVE} )?{_NUMBER_OF} (?P<a>.+)"),
        (Wants.COUNT, r"count (?:how many )?(?P<a>.+)"),
        (Wants.PLACES, rf"{_FIND} (?P<a>.+)"),
        (Wants.PRESENCE, rf"{_THERE} {_BOUND} (?!or )(?P<a>.+)"),
        (Wants.COMPARISON, rf"{_THERE} (?P<relation>more|fewer|less) (?P<a>.+?) than (?P<b>.+)"),
        (Wants.COMPARISON, rf"{_THERE} (?P<relation>as many) (?P<a>.+?) as (?P<b>.+)"),
        (Wants.COMPARISON, rf"{_THERE} more (?P<a>.+?) or (?:more )?(?P<b>.+)"),
        (Wants.COMPARISON, rf"is {_NUMBER_OF} (?P<a>.+?) {_COMPARED} (?:{_NUMBER_OF}|that of) (?P<b>.+)"),
        (Wants.PRESENCE, rf"(?:{_THERE}|any) (?!(?:no|not|only|more|fewer|less|many)\b)(?P<a>.+)"),
        (Wants.PRESENCE, r"(?:is|are) (?P<a>(?:an?|any) .+?|any(?:one|body)) (?:present|visible)"),
    ]
]


def plain(question: str) -> str:
    """Lower case, without courtesies, closing marks and 'in this image'."""
    text = _FORMAT_REQUEST.sub("", " ".join(question.lower().replace("\u2019", "'").split()))
    text = _IN_THE_PICTURE.sub("", text).strip(" ?.!\uff1f")
    return _POLITE.sub("", text).removesuffix("please").strip(" ,")


def intent_of(question: str) -> Intent:
    text = plain(question)
    for wants, pattern in _PATTERNS:
        if match := pattern.fullmatch(text):
            parts = match.groupdict()
            subjects = tuple(parts[key] for key in "ab" if key in parts)
            if wants is Wants.PRESENCE:
                number = int(stated_number(parts.get("number", "1")) or 0)
                relation = _RELATIONS.get(parts.get("relation") or "", ">=" if number == 1 else "==")
                return Intent(wants, subjects, relation, number)
            relation = _RELATIONS.get(parts.get("relation", ""), "which") if len(subjects) == 2 else ""
            return Intent(wants, subjects, relation)
    return Intent(Wants.OTHER)
