"""Which images show the same ground, going by their times, their positions and their looks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lookdown.core.errors import LookdownError
from lookdown.datasets.likeness import Likeness
from lookdown.datasets.splits.series import Name, in_natural_order, time_in, video_of
from lookdown.imagery import Picture, open_picture

_PAUSE = 60
"""Seconds between two photos that end a flight."""
_USUAL_REACH = 25.0
"""Metres that a photo shows around its position, where its height is not known."""
_EARTH_RADIUS = 6_371_000

Pair = tuple[int, int]


@dataclass
class Neighbours:
    links: dict[str, list[Pair]]
    """Positions of images that belong together, under the words for why."""
    orders: dict[str, list[int]]
    """Ways to line the images up so that neighbours are close, under their names."""


def find_neighbours(images: Sequence[str], names: Sequence[Name], likeness: Likeness) -> Neighbours:
    taken, circles = zip(*map(_time_and_circle, images), strict=True)
    times = {row: time for row, name in enumerate(names) if (time := taken[row] or time_in(name))}
    by_name = sorted(range(len(images)), key=lambda row: in_natural_order(names[row]))
    by_time = sorted((row for row in by_name if row in times), key=times.__getitem__)
    placed = [row for row in by_name if circles[row] is not None]
    spots = np.array([circles[row] for row in placed]).reshape(-1, 4)
    videos = list(map(video_of, names))
    links = {
        "frame number": [(a, b) for a, b in pairwise(by_name) if videos[a] and videos[a] == videos[b]],
        "time": [(a, b) for a, b in pairwise(by_time) if (times[b] - times[a]).total_seconds() <= _PAUSE],
        "position": [(placed[a], placed[b]) for a, b in _overlapping(spots)],
        "likeness": likeness.links(images),
    }
    orders = {"time": by_time, "file name": by_name}
    if len(placed) == len(images):
        centred = spots[:, :3] - spots[:, :3].mean(axis=0)
        axis = np.linalg.eigh(centred.T @ centred)[1][:, -1]
        along = centred @ axis * np.sign(axis[np.abs(axis).argmax()])
        orders["position"] = [placed[row] for row in np.argsort(along.round(2), kind="stable")]
    return Neighbours(
        {why: pairs for why, pairs in links.items() if pairs},
        {name: order for name, order in orders.items() if len(order) == len(images)},
    )


def _time_and_circle(image: str) -> tuple[datetime | None, list[float] | None]:
    try:
        with open_picture(Path(image)) as picture:
            found = _footprint(picture)
            taken = picture.taken
    except LookdownError:
        return None, None
    if not found or not np.isfinite(found).all():
        return taken, None
    east, north = np.radians(found[:2])
    direction = np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)
    return taken, [*(_EARTH_RADIUS * part for part in direction), found[2]]


def _footprint(picture: Picture) -> tuple[float, float, float] | None:
    """Longitude, latitude, and the metres around them that it shows. Tiles that only adjoin do not meet."""
    if place := picture.georeference:
        centre = picture.bounds.centre
        longitude, latitude = place.to_lonlat(*centre)
        return (
            float(longitude),
            float(latitude),
            0.49 * min(np.multiply(place.resolution(*centre), picture.size)),
        )
    flight = picture.flight
    if flight and flight.longitude is not None and flight.latitude is not None:
        return flight.longitude, flight.latitude, abs(flight.altitude or 0) / 2 or _USUAL_REACH
    return None


def _overlapping(circles: NDArray[np.float64]) -> Iterator[Pair]:
    """Rows of x, y, z and radius. One stands for all those at its spot, or a hover would give n² pairs."""
    from scipy.spatial import KDTree

    if not len(circles):
        return
    cells = np.round(circles / max(circles[:, 3].min() / 4, 1e-3))
    _, leaders, leader_of = np.unique(cells, axis=0, return_index=True, return_inverse=True)
    yield from ((row, leader) for row, leader in enumerate(leaders[leader_of].tolist()) if row != leader)
    centres, radii = circles[leaders, :3], circles[leaders, 3]
    tree = KDTree(centres)
    for row, centre in enumerate(centres):
        near = np.array(tree.query_ball_point(centre, 2 * radii[row], return_sorted=True))
        meeting = near[np.linalg.norm(centres[near] - centre, axis=1) < radii[row] + radii[near]]
        yield from ((int(leaders[row]), int(leaders[other])) for other in meeting if other != row)
