"""Runs a detector over a picture of any size, a tile at a time."""

import math
from collections.abc import Mapping, MutableMapping
from dataclasses import dataclass, field, replace
from itertools import compress, product
from statistics import fmean

import numpy as np
import shapely

from lookdown.core.boxes import Box, Detection, corners, intersections
from lookdown.imagery import Picture
from lookdown.imagery.picture import Window
from lookdown.models.protocols import Detector, DetectorTraits, Look, detector_traits
from lookdown.perceive.merging import View, merge
from lookdown.perceive.thresholds import Thresholds
from lookdown.perceive.tile_runner import Viewing

OVERLAP = DetectorTraits.overlap
STRETCH = 1.1
"""A tile may be this much larger than the detector's, if that saves a row or column."""
ZOOM_STEP = 4
ZOOMS = (1, ZOOM_STEP, ZOOM_STEP**2)
MAX_ENLARGEMENT = 4
SMALLEST_TILE = 96
_REACH = 48
"""Tiles this near a region may hold the best view of a thing on its edge."""

Spot = tuple[Box, int]
"""A tile, and the zoom from which it is seen."""
Sights = MutableMapping[tuple["_Looking", Spot], "_Sight"]


@dataclass(frozen=True, slots=True)
class Scan:
    detections: list[Detection]
    """Best first."""
    lower_bound: bool
    """The detector ran out of boxes even in the smallest tiles."""
    strangeness: float = 0
    """The mean over the tiles seen in full detail. Over 1, the picture is unlike what the detector learnt."""
    seen_by: Mapping[str, tuple[Detector, ...]] = field(default_factory=dict)
    """For each label, the detectors that looked for it."""


def tiles(region: Box, side: float, overlap: float) -> list[Box]:
    """Equal tiles that cover the region, as few and then as small as can be."""
    rows, columns = _spans(region.y1, region.y2, side, overlap), _spans(region.x1, region.x2, side, overlap)
    return [Box(x1, y1, x2, y2) for (y1, y2), (x1, x2) in product(rows, columns)]


def _spans(start: float, end: float, side: float, overlap: float) -> list[tuple[float, float]]:
    if end - start <= side * STRETCH:
        return [(start, end)]
    count = math.ceil((end - start - overlap) / (side - overlap))
    step = (end - start - overlap) / count
    return [
        (math.floor(start + n * step), min(end, math.ceil(start + (n + 1) * step + overlap)))
        for n in range(count)
    ]


def scan(
    viewing: Viewing, detector: Detector, look: Look, min_score: float, known: Sights | None = None
) -> Scan:
    """Look at full detail, and then from further off for what is too large for a tile.

    A region or zone is seen in the whole picture's tiles, so that both give the same boxes there.
    """
    picture, member, known = viewing.picture, look.detector_of(detector), {} if known is None else known
    base, traits = look.reduction or _reduction(picture, member), detector_traits(member)
    asked = viewing.zone or shapely.box(*viewing.region)
    spots = _spots(picture.bounds, member, base)
    near = shapely.dwithin(shapely.box(*corners([tile for tile, _ in spots]).T), asked, _REACH * base)
    spots = list(compress(spots, near))
    looking = _Looking(look.labels, min_score, base, look.member)
    seen, finer = _Sight(), corners([])
    ready = {spot: known[looking, spot] for spot in spots if (looking, spot) in known}
    with viewing.run_tiles(
        picture, detector, looking, [one for one in spots if one not in ready], _Sight
    ) as see:
        for done, spot in enumerate(spots):
            tile, zoom = spot
            if zoom > spots[max(done - 1, 0)][1]:
                finer = corners([view.box for view in seen.views if view.zoom == zoom // ZOOM_STEP])
            if zoom == 1 or intersections(corners([tile]), finer).any():  # else all of it was blank
                known[looking, spot] = sight = ready.get(spot) or see(spot)
                seen.add(sight)
            viewing.progress("Scanning", done + 1, len(spots))
    if not seen.saw_data or (viewing.zone is None and viewing.region != picture.bounds):
        picture.require_data(viewing.region)
    found = merge(seen.views, picture.bounds, Thresholds(member).counts, traits.same_object)
    # Nudged, so that a centre on the edge between two zones is in one of them.
    inside = shapely.contains_xy(asked, np.reshape([one.box.centre for one in found], (-1, 2)) + 1e-4)
    return Scan(
        list(compress(found, inside)), seen.lower_bound, look.strangeness or fmean(seen.strangeness or [0])
    )


def _spots(region: Box, detector: Detector, base: float) -> list[Spot]:
    spots, traits = [], detector_traits(detector)
    for zoom in ZOOMS if traits.multi_scale else ZOOMS[:1]:
        side = detector.tile_side * base * zoom
        grid = tiles(region, side, side * traits.overlap)
        spots += [(tile, zoom) for tile in grid]
        if len(grid) == 1:
            break
    return spots


def _reduction(picture: Picture, detector: Detector) -> float:
    """How many of the picture's pixels make one of the size that the detector was trained at."""
    wanted = detector_traits(detector).ground_resolution
    if not wanted or not picture.resolution:
        return 1
    ratio = wanted / picture.resolution
    return 1 if 0.8 < ratio < 1.25 else max(ratio, 1 / MAX_ENLARGEMENT)


@dataclass(slots=True)
class _Sight:
    views: list[View] = field(default_factory=list)
    lower_bound: bool = False
    saw_data: bool = False
    strangeness: list[float] = field(default_factory=list)

    def add(self, other: "_Sight") -> None:
        self.views += other.views
        self.lower_bound |= other.lower_bound
        self.saw_data |= other.saw_data
        self.strangeness += other.strangeness


@dataclass(frozen=True, slots=True)
class _Looking:
    labels: tuple[str, ...]
    min_score: float
    base: float
    member: str

    def __call__(self, picture: Picture, detector: Detector, spot: Spot) -> _Sight:
        return self._sight(picture, Look(self.labels, self.member).detector_of(detector), spot)

    def _sight(self, picture: Picture, detector: Detector, spot: Spot) -> _Sight:
        tile, zoom = spot
        longest = max(tile.width, tile.height)
        side = round(longest / self.base) if zoom == 1 else detector.tile_side
        window = picture.read(tile, max(1, side), enlarge=zoom == 1)
        sight = _Sight(saw_data=window.valid_share > 0)
        if window.blank:
            return sight
        result = detector.detect(window.image, self.labels, self.min_score)
        if result.saturated and zoom == 1:
            if longest > SMALLEST_TILE:
                for part in tiles(tile, longest * 0.61, longest * OVERLAP):
                    sight.add(self._sight(picture, detector, (part, zoom)))
                return sight
            sight.lower_bound = True
        sight.strangeness = [result.strangeness] * (zoom == 1)
        # What fits in the overlap of the finer tiles was seen whole there, and better.
        smallest = 0 if zoom == 1 else detector.tile_side * self.base * zoom / ZOOM_STEP * OVERLAP / 2
        placed = (_place(found, window, tile) for found in result.detections)
        kept = [found for found in placed if found and max(found.box.width, found.box.height) >= smallest]
        sight.views.append(View(tile, zoom, longest / max(window.image.size), kept))
        return sight


def _place(found: Detection, window: Window, tile: Box) -> Detection | None:
    """From the window's pixels to the picture's; None for a box on no data."""
    width, height = window.image.size
    box = found.box.within(Box(0, 0, width, height))
    if box is None:
        return None
    if window.valid is not None:
        under = window.valid[int(box.y1) : math.ceil(box.y2), int(box.x1) : math.ceil(box.x2)]
        if under.mean() < 0.5:
            return None
    across, down = tile.width / width, tile.height / height
    placed = Box(
        tile.x1 + box.x1 * across, tile.y1 + box.y1 * down, tile.x1 + box.x2 * across, tile.y1 + box.y2 * down
    )
    outline = tuple((tile.x1 + x * across, tile.y1 + y * down) for x, y in found.outline)
    return replace(found, box=placed, outline=outline)
