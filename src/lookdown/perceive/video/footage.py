"""The distinct objects of a video, each with its best view, its path and its place on the ground."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from statistics import fmean

import numpy as np
from PIL import Image

from lookdown.core.boxes import Box, Detection
from lookdown.imagery import Picture
from lookdown.imagery.camera_placing import MAX_TILT, from_flight
from lookdown.imagery.georeference import Georeference
from lookdown.imagery.picture import Size, Unplaced, Window
from lookdown.imagery.video.decoding import Video
from lookdown.models.protocols import Detector, Look
from lookdown.perceive.alignment.layout import Layout
from lookdown.perceive.alignment.neighbours import Pair, in_one_sweep, most_alike
from lookdown.perceive.alignment.places import Shot
from lookdown.perceive.alignment.ties import SIDE, Keypoints, Tie, projected, tie
from lookdown.perceive.identities import DOUBTFUL, identify
from lookdown.perceive.looks import joined, planned
from lookdown.perceive.thresholds import WEAK, Thresholds
from lookdown.perceive.tile_runner import Viewing
from lookdown.perceive.tiling import Scan, scan
from lookdown.perceive.video.tracks import Track
from lookdown.perceive.video.watching import KeyFrame, Watching

_FLOW_HOLDS = 3
"""Over so many key frames, the optical flow has not drifted."""
_LEVEL = 0.025
"""How unevenly the ground may move across a frame, as a share of its motion."""


@dataclass(frozen=True)
class Footage:
    scan: Scan
    """A detection for each object."""
    places: dict[float, Georeference | None]
    """Of the key frames, by their times."""
    moving: frozenset[int]
    """The ids."""
    doubts: tuple[str, ...]


def watch(viewing: Viewing, detector: Detector, labels: tuple[str, ...], min_score: float) -> Footage:
    video, thresholds, scans = viewing.picture, Thresholds(detector), list[Scan]()
    assert isinstance(video, Video)
    looks: list[Look] = []

    def detect(frame: Picture) -> list[Detection]:
        nonlocal looks
        plan = looks or planned(frame, detector, labels)
        seen = joined(
            detector, [(one, scan(Viewing(frame, viewing.region), detector, one, min_score)) for one in plan]
        )
        if any(
            map(thresholds.counts, seen.detections)
        ):  # so the scale is right, and need not be sought again
            looks = plan
        scans.append(replace(seen, detections=[]))
        return seen.detections

    with tempfile.TemporaryDirectory() as scratch:
        watching = Watching(video, detect, Path(scratch))
        watching.run(viewing.progress)
        keys, layout = watching.key_frames, _laid_out(watching.key_frames, video.size)
    found, tracks = [one for key in keys for one in key.found], watching.tracks
    moving = np.zeros(len(found), bool)
    moving[[row for track in tracks if track.has_moved for row in track.rows]] = True
    known = [pair for track in tracks for pair in pairwise(track.rows)]
    seen = identify(layout, [key.found for key in keys], [viewing.region] * len(keys), known, moving)
    by_identity = defaultdict(list)
    for track in tracks:
        by_identity[int(seen.identities[track.rows[0]]) + 1].append(track)
    places, objects = (
        {key.time: place.georeference for key, place in zip(keys, layout.places, strict=True)},
        [],
    )
    for identity, own in by_identity.items():
        rows = [row for track in own for row in track.rows]
        best = _best([found[row] for row in [row for row in rows if seen.whole[row]] or rows])
        if len(rows) * DOUBTFUL <= len(rows) + sum(track.misses for track in own):
            best = replace(best, score=min(best.score, (1 + WEAK) / 2 * thresholds.of(best.label)))
        place = places[best.time or 0]
        ground = tuple(map(tuple, np.transpose(place.outline(best.box)).round(8).tolist())) if place else ()
        objects.append(replace(best, id=identity, ground=ground, path=_path(own, watching.scale)))
    is_broken = len({place.block for place in layout.places}) > 1
    doubts = [
        video.damage,
        "The ground was lost in places, so what is seen again may count twice." * is_broken,
    ]
    whole = replace(
        max(scans, key=lambda one: (one.lower_bound, one.strangeness)),
        detections=sorted(objects, key=lambda one: -one.score),
    )
    return Footage(
        whole, places, frozenset((seen.identities[moving] + 1).tolist()), tuple(filter(None, doubts))
    )


def _best(views: Sequence[Detection]) -> Detection:
    """With the commonest label, and the mean score, since the highest would rise with the number of looks."""
    label = Counter(one.label for one in sorted(views, key=lambda one: -one.score)).most_common(1)[0][0]
    return replace(
        max(views, key=lambda one: one.score), label=label, score=fmean(one.score for one in views)
    )


def _path(tracks: Sequence[Track], scale: float) -> bytes:
    rows = np.concatenate([track.path for track in tracks]).reshape(-1, 5) / [1, *[scale] * 4]
    return rows[np.unique(rows[:, 0], return_index=True)[1]].astype(np.float32).tobytes()


def _laid_out(keys: Sequence[KeyFrame], size: Size) -> Layout:
    """The flow ties each key frame to the next, and keypoints tie those that return to a spot."""
    flown = {(at - 1, at): tied for at, key in enumerate(keys) if (tied := _of_flow([key], size))}

    @lru_cache(300)
    def keypoints(number: int) -> Keypoints:
        with Image.open(keys[number].view) as view:
            view.thumbnail((SIDE, SIDE))
            return Keypoints.of(Window(view, None), size)

    def between(first: int, second: int) -> Tie | None:
        by_flow = _of_flow(keys[first + 1 : second + 1], size) if second - first <= _FLOW_HOLDS else None
        return by_flow or tie(keypoints(first), keypoints(second))

    def find_ties(pairs: set[Pair]) -> dict[Pair, Tie]:
        ties = {pair: between(*pair) for pair in in_one_sweep(pairs, len(keys))}
        return {pair: one for pair, one in ties.items() if one}

    likely, numbers = set(pairwise(range(len(keys)))), range(len(keys))
    if after_a_cut := [second for first, second in sorted(likely) if (first, second) not in flown]:
        likely |= most_alike(numbers, after_a_cut, keypoints)
    looks_down = _looks_down(list(flown.values()), size)
    return Layout.of([_shot(key, size, looks_down) for key in keys], likely, find_ties)


def _of_flow(keys: Sequence[KeyFrame], size: Size) -> Tie | None:
    """From the key frame before these to the last of them."""
    matrix = np.eye(3)
    for key in keys:
        if key.motion is None:
            return None
        matrix = key.motion @ matrix
    grid = np.stack(np.meshgrid(*(np.linspace(0, side, 8) for side in size)), -1).reshape(-1, 2)
    moved = projected(matrix, grid)
    shared = np.array([Box(-1, -1, size[0] + 1, size[1] + 1).contains(*point) for point in moved])
    return Tie(grid[shared], moved[shared], matrix) if shared.sum() > 8 else None


def _looks_down(ties: Sequence[Tie], size: Size) -> bool:
    """Seen at a slant, near ground moves faster than far ground. Seen from above, all moves alike."""
    uneven = moved = 0.0
    for one in ties:
        here, there = (points @ [1, 1j] - complex(*size) / 2 for points in (one.first, one.second))
        turn, shift = np.polyfit(here, there, 1)
        uneven, moved = uneven + np.std(there - turn * here - shift), moved + abs(shift)
    return bool(uneven < _LEVEL * moved)


def _shot(key: KeyFrame, size: Size, looks_down: bool) -> Shot:
    """Without a heading or a height, the track of the positions gives the direction and the scale."""
    flight = key.flight
    if not flight or flight.longitude is None or flight.latitude is None:
        return Shot(size)
    try:
        return Shot(size, from_flight(flight, size), (flight.longitude, flight.latitude))
    except Unplaced:
        is_below = looks_down if flight.pitch is None else abs(flight.pitch + 90) <= MAX_TILT
        return Shot(size, None, (flight.longitude, flight.latitude) if is_below else None)
