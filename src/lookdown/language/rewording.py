"""Other ways to ask for the same count, presence, comparison or class, with the subjects marked."""

import re
from functools import lru_cache
from typing import NamedTuple

from lookdown.core.queries import Compare, Count, Exists, Query
from lookdown.language.alternatives import expanded
from lookdown.language.keywords import MOST_WORDS, telling_words
from lookdown.language.reading import read
from lookdown.language.replies import Words

# Questions are read without articles, plurals and courtesies, so these need no grammar. Brackets hold
# alternatives, and A and B are the subjects.
_NUMBER = "(number|amount|count|quantity)"
_THERE = "(is there|are there|(does|) (contain|have|show|include)|(do|) (see|find|spot))"
_SEEN = "(present|visible|shown|seen|found|there)"
_OF_B = f"({_NUMBER} of|of|) B"


def _comparisons(more: str, greater: str, *others: str) -> list[str]:
    return [
        f"({_THERE}|) {more} A (than|compared to) B",
        f"is {_NUMBER} of A ({greater}|{more}) than {_OF_B}",
        f"{_THERE} {greater} {_NUMBER} of A than (of|) B",
        f"are {more} A {_SEEN} than B",
        *others,
    ]


_MORE = _comparisons(
    "more",
    "(greater|larger|higher|bigger)",
    "(do|) A outnumber B",
    "are A more (numerous|common|frequent) than B",
    f"does {_NUMBER} of A exceed {_OF_B}",
)
_FEWER = _comparisons(
    "(less|fewer)",
    "(smaller|lower)",
    "are A outnumbered by B",
    "are A (less (numerous|common|frequent)|rarer) than B",
)
_EQUAL = [
    f"is {_NUMBER} of A (equal to|same as) {_OF_B}",
    f"{_THERE} (just|) as many A as B",
    f"{_THERE} (same|equal) {_NUMBER} of A (and|as) B",
    f"does {_NUMBER} of A (match|equal) {_OF_B}",
    f"are {_NUMBER} of A and B (same|equal)",
    "are A and B (equal number|equally (numerous|common))",
]
_COUNT = [
    f"(|count|estimate) how many A (|there are|appear|exist|(are|) {_SEEN})",
    f"how many A {_THERE}",
    f"(what is|give|estimate|report|state|determine|find|) {_NUMBER} of A (|{_SEEN})",
    f"what {_NUMBER} of A {_THERE}",
    "((count|tally) (all|) A|what is A count)",
]
_PRESENCE = [
    f"{_THERE} (|any|some|at least 1|any sign of) A",
    f"(is|are|) (any|) A {_SEEN}",
    "((do|) (any|) A (appear|exist)|any A)",
    f"(check|) (if|whether) (there (is|are) (any|) A|A (is|are) {_SEEN})",
]
_SCENE = [
    "(what|which) (kind|type|sort|class|category) (of (|place|area|land|land use)|) (is|is shown|does show)",
    "(classify|what (is|does show|is shown|is land (cover|use)))",
]
Frames = list[list[Words]]
"""For each pattern, the wordings that it stands for."""


def _frames(patterns: list[str], swapped: bool = False) -> Frames:
    names = {"A": "B", "B": "A"} if swapped else {"A": "A", "B": "B"}
    return [
        sorted({tuple(names.get(w) or telling_words(w)[0] for w in text.split()) for text in expanded(one)})
        for one in patterns
    ]


_FRAMES = {
    "count": _frames(_COUNT),
    "presence": _frames(_PRESENCE),
    ">": _frames(_MORE) + _frames(_FEWER, swapped=True),
    "<": _frames(_FEWER) + _frames(_MORE, swapped=True),
    "==": _frames(_EQUAL) + _frames(_EQUAL, swapped=True),
}
_SCENE_FRAMES = _frames(_SCENE)
_AROUND_A_SUBJECT = re.compile(
    r"^(?:any|some) |(?: (?:is|are|there|do|doe|see|seen|visible|present|shown|appear|contain|have|show))+$"
)


def form_of(query: Query) -> str:
    """'count', 'presence', or the relation between two counts; else empty."""
    if isinstance(query, Compare) and isinstance(query.left, Count) and isinstance(query.right, Count):
        return query.relation
    return "count" if isinstance(query, Count) else "presence" if isinstance(query, Exists) else ""


class Wording(NamedTuple):
    words: Words
    roles: tuple[int, ...] | None
    """For each word: 1 in the subject that comes first, 2 in the second, else 0. None if not known."""


class Rewordings:
    def __init__(self, question: str, task: str) -> None:
        said, reading = telling_words(question), read(question)
        self._subjects = [
            tuple(_AROUND_A_SUBJECT.sub("", " ".join(telling_words(phrase))).split())
            for phrase in reading.subjects
        ]
        frames = _FRAMES.get(form_of(reading.query), []) if len(reading.parts) == 1 else []
        self.original = Wording(said, _roles(said, self._subjects) if frames else None)
        self.frames = frames if self.original.roles else []
        if task == "classification":
            self.frames = _SCENE_FRAMES

    def another(self, pattern: float, wording: float) -> Wording:
        """Picked by two numbers from 0 up to 1."""
        frames = self.frames[int(pattern * len(self.frames))]
        return self._in_frame(frames[int(wording * len(frames))])

    def every(self) -> list[Wording]:
        return [self._in_frame(frame) for frames in self.frames for frame in frames]

    def _in_frame(self, frame: Words) -> Wording:
        subjects, words, roles = dict(zip("AB", self._subjects, strict=False)), list[str](), list[int]()
        for word in frame:
            part = subjects.get(word, (word,))
            roles += [max(roles, default=0) + 1 if word in subjects else 0] * len(part)
            words += part
        return Wording(tuple(words[:MOST_WORDS]), tuple(roles[:MOST_WORDS]))


@lru_cache(maxsize=2**18)
def rewordings(question: str, task: str = "vqa") -> Rewordings:
    return Rewordings(question, task)


def _roles(said: Words, subjects: list[Words]) -> tuple[int, ...] | None:
    roles, start = [0] * len(said), 0
    for role, subject in enumerate(subjects, 1):
        places = (at for at in range(start, len(said)) if said[at : at + len(subject)] == subject)
        if not subject or (at := next(places, None)) is None:
            return None
        start = at + len(subject)
        roles[at:start] = [role] * len(subject)
    return tuple(roles)
