"""A question as it was understood. Wherever there is a `unit`, it is the one that was asked for, if any."""

from collections.abc import Iterator

from msgspec import Struct, structs

from lookdown.core.filters import And, Filter, Not, Or
from lookdown.core.units import Amount


class Count(Struct, frozen=True):
    of: Filter


class Exists(Struct, frozen=True):
    of: Filter


class Every(Struct, frozen=True):
    """There are some, and all of them meet the condition."""

    of: Filter
    condition: Filter


class Locate(Struct, frozen=True):
    of: Filter
    on_earth: bool = False


class Breakdown(Struct, frozen=True):
    of: Filter
    by: str
    """class or colour."""
    show: str = "all"
    """Or the 'counts' of each, the 'most' or 'least' common, or the 'number' of different ones."""


class Measure(Struct, frozen=True):
    dimension: str
    """length, width, area, 'size' for all three, or one of `INDEXES`."""
    of: Filter
    unit: str = ""
    summary: str = ""
    """total or mean; empty if one thing is meant."""


class Distance(Struct, frozen=True):
    first: Filter
    second: Filter
    unit: str = ""
    of_centres: bool = False


class Bearing(Struct, frozen=True):
    of: Filter
    origin: Filter


class Fact(Struct, frozen=True):
    """Something that the file itself holds."""

    name: str
    unit: str = ""
    decimals: int | None = None


class Arithmetic(Struct, frozen=True):
    operation: str
    """minus, difference (without a sign), times, ratio or share."""
    left: "Query"
    right: "Query"


class Compare(Struct, frozen=True):
    left: "Query"
    relation: str
    """<, <=, ==, >= or >."""
    right: "Query"


class Which(Struct, frozen=True):
    names: tuple[str, ...]
    options: tuple["Query", ...]
    pick: str
    """The one with the 'most' or the 'least', or all that are 'true'."""


class Untellable(Struct, frozen=True):
    """What one picture cannot tell, such as a speed or a change."""

    topic: str


class Judge(Struct, frozen=True):
    """A yes or no that only a general model can give."""

    text: str
    of_scene: bool = False


class Choose(Struct, frozen=True):
    text: str
    choices: tuple[str, ...]
    of_scene: bool = False


class Describe(Struct, frozen=True):
    text: str


Query = (
    Count | Exists | Every | Locate | Breakdown | Measure | Distance | Bearing | Fact | Amount | Arithmetic
    | Compare | Which | Untellable | Judge | Choose | Describe | Not["Query"] | And["Query"] | Or["Query"]
)  # fmt: skip


def walk(node: object) -> Iterator[object]:
    """A query or filter, and all that is inside it."""
    if isinstance(node, Struct):
        yield node
        node = structs.astuple(node)
    for part in node if isinstance(node, tuple) else ():
        yield from walk(part)


def things_in(node: object) -> Iterator[Filter]:
    """What each part of a query is about."""
    for one in walk(node):
        if isinstance(one, Count | Exists | Every | Locate | Breakdown | Measure):
            yield one.of
        elif isinstance(one, Distance | Bearing):
            yield from structs.astuple(one)[:2]


def is_yes_or_no(query: Query) -> bool:
    return isinstance(query, Exists | Every | Compare | Judge | Not | And | Or)


def kind_of(query: Query) -> str:
    """One of `KINDS`: the types of question that benchmarks and validation tell apart."""
    match query:
        case Not(part) | And((part, *_)) | Or((part, *_)):
            return kind_of(part)
        case Exists() | Compare(Count(), _, Amount()):
            return "presence"
        case Compare(Count()) | Which(options=(Count(), *_)):
            return "comparison"
    return "count" if isinstance(query, Count) else "places" if isinstance(query, Locate) else "other"


KINDS = ("count", "places", "presence", "comparison", "other")
