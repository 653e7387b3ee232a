"""Which things a question is about. Of each row of a layer, a filter says yes, no or cannot tell."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Generic, TypeVar, Union

from msgspec import Struct

from lookdown.core.boxes import Box
from lookdown.core.units import Amount

if TYPE_CHECKING:
    from lookdown.core.queries import Query

Part = TypeVar("Part", covariant=True)

COLOURS = ("white", "black", "grey", "red", "blue", "green", "yellow", "orange", "brown", "purple", "pink")
PICTURE_SIDES = {"left": (-1, 0), "right": (1, 0), "top": (0, 1), "bottom": (0, -1)}
PICTURE_SIDES |= {"top left": (-1, 1), "top right": (1, 1), "bottom left": (-1, -1), "bottom right": (1, -1)}
COMPASS = {"north": (0, 1), "north east": (1, 1), "east": (1, 0), "south east": (1, -1)}
COMPASS |= {"south": (0, -1), "south west": (-1, -1), "west": (-1, 0), "north west": (-1, 1)}
DIRECTIONS = PICTURE_SIDES | COMPASS
"""Steps to the right and upwards, or east and north."""
LIGHTS = ("red", "green", "blue", "nir", "swir1", "swir2")
"""In the order in which a user may give their bands, with 0 for one that is left unsaid."""
INDEXES = {
    "ndvi": ("nir", "red"),
    "ndwi": ("green", "nir"),
    "mndwi": ("green", "swir1"),
    "nbr": ("nir", "swir2"),
}
"""Each is the difference of its two lights over their sum."""


class Not(Struct, Generic[Part], frozen=True):
    part: Part


class And(Struct, Generic[Part], frozen=True):
    parts: tuple[Part, ...]


class Or(Struct, Generic[Part], frozen=True):
    parts: tuple[Part, ...]


class Class(Struct, frozen=True):
    name: str


class Colour(Struct, frozen=True):
    name: str


class Trait(Struct, frozen=True):
    """A state or shape, such as 'flooded', which only a detector's own labels can tell."""

    name: str


class Level(Struct, frozen=True):
    """Of one of `INDEXES`."""

    index: str
    relation: str
    value: float


class Unread(Struct, frozen=True):
    words: str


class The(Struct, frozen=True):
    """The question takes it that there is exactly one."""

    of: "Filter"


class Within(Struct, frozen=True):
    place: str | Box
    """A part of the picture, such as 'top left' or 'north', or a rectangle in pixels."""


class Near(Struct, frozen=True):
    other: "Filter"
    reach: Amount | None = None
    """From edge to edge. Without one it goes by their sizes; with 0 they touch or overlap."""


class Side(Struct, frozen=True):
    side: str
    other: "Filter"


class Between(Struct, frozen=True):
    first: "Filter"
    second: "Filter"


class Size(Struct, frozen=True):
    dimension: str
    """length, width or area."""
    relation: str
    limit: Union[Amount, "Filter"]


class Extreme(Struct, frozen=True):
    by: str
    """A side, a dimension, or the distance from the 'centre' or from `other` ('distance')."""
    among: "Filter"
    most: bool = True
    ranks: tuple[int, int] = (1, 1)
    """The first and the last that are meant."""
    other: Union["Filter", None] = None


Filter = (
    Class | Colour | Trait | Unread | The | Within | Near | Side | Between | Size | Extreme | Level
    | Not["Filter"] | And["Filter"] | Or["Filter"]
)  # fmt: skip
ANYTHING = Class("object")


# These join filters, or else queries.
Joined = TypeVar("Joined", Filter, "Query")


def all_of(parts: Iterable[Joined]) -> Joined:
    flat = tuple(dict.fromkeys(one for part in parts for one in conjuncts(part)))
    return flat[0] if len(flat) == 1 else And(flat)


def any_of(parts: Iterable[Joined]) -> Joined:
    flat = tuple(dict.fromkeys(one for p in parts for one in (p.parts if isinstance(p, Or) else (p,))))
    return flat[0] if len(flat) == 1 else Or(flat)


def conjuncts(whole: Joined) -> tuple[Joined, ...]:
    return whole.parts if isinstance(whole, And) else (whole,)


def negated(part: Joined) -> Joined:
    return part.part if isinstance(part, Not) else Not(part)


def kinds_in(things: Filter) -> list[str]:
    """The classes of the things themselves, without those that only place them."""
    match things:
        case Class(name):
            return [name]
        case The(among) | Extreme(among=among):
            return kinds_in(among)
        case Or(parts):
            return list(dict.fromkeys(name for part in parts for name in kinds_in(part)))
        case And(parts):
            return next(filter(None, map(kinds_in, parts)), [])
    return []
