"""Lays pictures out on the ground, by the ties between them and by their tags."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import shapely
from scipy.sparse.csgraph import connected_components

from lookdown.imagery.georeference import EARTH, Floats, in_space
from lookdown.perceive.alignment.adjustment import adjust
from lookdown.perceive.alignment.neighbours import Pair, graph, in_reach
from lookdown.perceive.alignment.places import LonLat, Place, Shot
from lookdown.perceive.alignment.ties import Tie, as_complex, projected

EXACT = -1
"""The block of the maps."""
_MOST_TIED, _MOST_NEIGHBOURS = 8, 40
TieFinder = Callable[[set[Pair]], Mapping[Pair, Tie]]


@dataclass(frozen=True)
class Layout:
    places: Sequence[Place]
    ties: Mapping[Pair, Tie]
    contradicted: Sequence[int] = ()
    """The pictures whose heading or position was set aside."""

    @classmethod
    def of(cls, shots: Sequence[Shot], likely: set[Pair], find_ties: TieFinder) -> Self:
        """Ties are sought between the `likely` pairs, and then between those that turn out to be close."""
        movable = {number for number, shot in enumerate(shots) if not shot.is_map}
        tried = likely | _near_by_tags(shots, movable, _MOST_TIED)
        ties = {pair: one for pair, one in find_ties(tried).items() if not _is_overlay(shots, pair, one)}
        layout = cls._laid_out(shots, ties)
        close = {pair for pair in layout._close(movable, _MOST_TIED) - tried if layout.share(*pair) > 0.3}
        more = {pair: one for pair, one in find_ties(close).items() if not _is_overlay(shots, pair, one)}
        return cls._laid_out(shots, ties | more) if more else layout

    @classmethod
    def _laid_out(cls, shots: Sequence[Shot], ties: Mapping[Pair, Tie]) -> Self:
        near = _near_by_tags(shots, range(len(shots)), _MOST_NEIGHBOURS)
        blocks = connected_components(graph(ties, len(shots)))[1]
        sites = connected_components(graph([*ties, *near], len(shots)))[1]
        origins, positions = {}, np.full(len(shots), np.nan, complex)
        for site, members in _grouped(sites).items():
            if placed := [one for one in members if shots[one].position]:
                origins[site], positions[placed] = _on_a_plane([shots[one].position for one in placed])
        ties_of = defaultdict(list)
        for pair in ties:
            ties_of[blocks[pair[0]]].append(pair)
        places, contradicted = dict[int, Place](), list[int]()
        for block, members in _grouped(blocks).items():
            own, site = [shots[one] for one in members], sites[members[0]]
            turns, middles, on_earth = np.ones(1, complex), positions[members], bool(own[0].georeference)
            if pairs := ties_of.get(block):
                row = {one: number for number, one in enumerate(members)}
                points = {(row[a], row[b]): _points(shots[a], shots[b], ties[a, b]) for a, b in pairs}
                errors, oriented = np.array([(one.error, bool(one.georeference)) for one in own]).T
                adjusted = adjust(points, middles, errors, oriented > 0)
                turns, middles, on_earth = adjusted.turns, adjusted.middles, adjusted.on_earth
                contradicted += np.compress(adjusted.contradicted, members).tolist()
            for one, shot, turn, middle in zip(members, own, turns, np.nan_to_num(middles), strict=True):
                moved = np.array(
                    [[turn.real, -turn.imag, middle.real], [turn.imag, turn.real, middle.imag], [0, 0, 1]]
                )
                if not on_earth:
                    places[one] = Place(shot, len(shots) + block, block, None, moved @ shot.matrix)
                elif shot.is_map:
                    places[one] = Place(shot, site, block if shot.error else EXACT, origins[site], None)
                else:
                    places[one] = Place(shot, site, block, origins[site], moved @ shot.matrix)
        return cls([places[one] for one in range(len(shots))], ties, sorted(contradicted))

    def share(self, first: int, second: int) -> float:
        """Of the smaller one's ground, that both show."""
        one, other = self.places[first].footprint, self.places[second].footprint
        return float(one.intersection(other).area / min(one.area, other.area))

    @cached_property
    def neighbours(self) -> list[list[int]]:
        """For each picture, those that share ground or an edge with it, or may do so."""
        pairs = np.array(sorted(self._close(range(len(self.places)), _MOST_NEIGHBOURS)), int).reshape(-1, 2)
        footprints = np.array([place.footprint for place in self.places], dtype=object)
        slack = np.array([place.shot.error * bool(place.origin) + place.pixel for place in self.places])
        meet = shapely.dwithin(footprints[pairs[:, 0]], footprints[pairs[:, 1]], slack[pairs].max(1))
        rows = graph({*map(tuple, pairs[meet].tolist()), *self.ties}, len(self.places))
        return [part.tolist() for part in np.split(rows.indices, rows.indptr[1:-1])]

    def _close(self, numbers: Iterable[int], most: int) -> set[Pair]:
        by_site, pairs = defaultdict(list), set[Pair]()
        for one in numbers:
            by_site[self.places[one].site].append(one)
        for members in (members for members in by_site.values() if members[1:]):
            west, south, east, north = shapely.bounds([self.places[one].footprint for one in members]).T
            centres = np.column_stack([west + east, south + north]) / 2
            pairs |= in_reach(members, centres, 0.55 * np.hypot(east - west, north - south), most)
        return pairs


def _grouped(labels: Iterable[int]) -> dict[int, list[int]]:
    groups = defaultdict(list)
    for number, label in enumerate(labels):
        groups[label].append(number)
    return groups


def _near_by_tags(shots: Sequence[Shot], numbers: Iterable[int], most: int) -> set[Pair]:
    placed = [one for one in sorted(numbers) if shots[one].georeference]
    centres = in_space(*np.reshape([shots[one].position for one in placed], (-1, 2)).T)
    return in_reach(placed, centres, 1.02 * np.array([shots[one].reach for one in placed]), most)


def _on_a_plane(positions: list) -> tuple[LonLat, np.ndarray]:
    """An origin in their midst, and each one's metres from it."""
    origin, (lons, lats) = sorted(positions)[len(positions) // 2], np.transpose(positions)
    bearings, _, metres = EARTH.inv(np.full(len(lons), origin[0]), np.full(len(lons), origin[1]), lons, lats)
    return origin, metres * np.exp(1j * np.radians(90 - bearings))


def _points(first: Shot, second: Shot, tie: Tie) -> tuple[np.ndarray, np.ndarray]:
    return as_complex(projected(first.matrix, tie.first)), as_complex(projected(second.matrix, tie.second))


def _is_overlay(shots: Sequence[Shot], pair: Pair, tie: Tie) -> bool:
    """What stays in its place while the camera moves is a logo or the drone's own leg, not the ground."""
    first, second = (shots[one] for one in pair)
    moved: Floats = np.hypot(*(tie.second - tie.first).T)
    if not (first.position and second.position) or np.median(moved) > 0.002 * max(first.size):
        return False
    return bool(EARTH.inv(*first.position, *second.position)[2] > 4 * first.error)
