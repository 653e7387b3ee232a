"""Tells the queries that are about the ground from those about objects."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from lookdown.answer.cover import measures
from lookdown.answer.cover.amounts import EVERYWHERE
from lookdown.answer.cover.marks import is_stuff
from lookdown.answer.measuring.corrections import Person
from lookdown.answer.measuring.logic import negation
from lookdown.answer.measuring.selection import can_find
from lookdown.answer.measuring.sources import Sources
from lookdown.answer.verdicts import Verdict
from lookdown.core.filters import (
    ANYTHING,
    INDEXES,
    And,
    Class,
    Filter,
    Level,
    Not,
    Or,
    The,
    Trait,
    Within,
    all_of,
    conjuncts,
    kinds_in,
)
from lookdown.core.queries import (
    Arithmetic,
    Count,
    Distance,
    Every,
    Exists,
    Fact,
    Locate,
    Measure,
    Query,
    walk,
)
from lookdown.language.categories import COVER
from lookdown.language.cover_words import ALL_GROUND, WET, is_counted

_WHOLES = {"river", "sea", *ALL_GROUND}


def plan(query: Query, sources: Sources) -> Callable[[], Verdict] | None:
    """What answers the query, if it is about the ground."""
    is_ground = partial(_is_ground, sources)
    match query:
        case Measure(name, things) if name in INDEXES:
            return partial(measures.mean_index, sources, name, things)
        case Arithmetic("share", Measure("area", part, _, "total"), Fact("area")) if is_ground(part):
            places: list[Filter] = [one for one in conjuncts(part) if isinstance(one, Within)]
            return partial(measures.share, sources, part, all_of(places or [EVERYWHERE]))
        case Arithmetic("share", Measure("area", part), Measure("area", whole)) if is_ground(part) and (
            {*conjuncts(whole)} < {*conjuncts(part)}
        ):
            return partial(measures.share, sources, part, whole)
        case Arithmetic("share", Count(part), Count(whole)) if is_ground(part) and not _are_things(part):
            return partial(measures.share, sources, part, whole)
        case Measure("area" | "size" as dimension, things, unit, summary) if is_ground(things) and (
            (dimension, summary) == ("area", "total") or not _are_things(things)
        ):
            return partial(measures.area, sources, things, unit)
        case Locate(things, on_earth) if (
            is_ground(things) and not _are_things(things) and not can_find(sources, things)
        ):
            return partial(measures.where, sources, things, on_earth)
        case Exists(things) if is_ground(things) and sources.prefers_segmenter and not _are_things(things):
            return partial(measures.exists, sources, things)
        case Every(things, Trait(state)) if (
            state in WET and kinds_in(things) == ["road"] and is_ground(things)
        ):
            return partial(measures.road_is_flooded, sources, isinstance(things, The))
        case Every(things, Not(Trait(state))) if (
            state in WET and kinds_in(things) == ["road"] and is_ground(things)
        ):
            return lambda: negation(measures.road_is_flooded(sources, anywhere=True))
        case Distance(first, second, unit, False):
            for things, other in ((first, second), (second, first)):
                if is_ground(other) and not can_find(sources, other) and can_find(sources, things):
                    return partial(measures.distance, sources, things, other, unit)
    return None


def with_patches(query: Query, sources: Sources) -> Sources | None:
    """For a query about lakes, say, or buildings that no detector finds: stretches of ground stand in."""
    if sources.patches or not isinstance(query, Count | Measure | Locate | Exists | Every):
        return None
    names = kinds_in(query.of)
    if (
        len(names) != 1
        or not is_counted(names[0])
        or can_find(sources, query.of)
        or not sources.is_cover(names[0])
    ):
        return None
    is_joined = any(isinstance(one, Trait) and one.name in WET for one in walk(query))
    if isinstance(query, Exists | Every) and not (is_joined or sources.prefers_segmenter):
        return None
    return replace(
        sources, patches=names[0], person=Person(tuple(names), sources.ground(Class(names[0])).model)
    )


def _is_ground(sources: Sources, things: Filter) -> bool:
    nodes = list(walk(things))
    if not all(isinstance(one, Class | Trait | Level | Within | The | And | Or | Not) for one in nodes):
        return False
    names = [one.name for one in nodes if isinstance(one, Class | Trait) and one.name not in ALL_GROUND]
    if not names:
        return any(isinstance(one, Level) for one in nodes)
    if all(map(sources.is_cover, names)):
        return True
    # No box can stand in for what is not counted, so the answer is that no segmenter knows it.
    return any(name in COVER and not sources.labels.meaning(name).labels for name in kinds_in(things))


def _are_things(things: Filter) -> bool:
    """As lakes and houses are. 'The road' and 'the river' are all of that ground."""
    names = kinds_in(things)
    return names == [ANYTHING.name] or not all(is_stuff(name) or name in _WHOLES for name in names)
