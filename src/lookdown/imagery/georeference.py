import copy
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image
from pyproj import CRS, Geod, Transformer

from lookdown.core.boxes import Box

Floats = NDArray[np.float64]
Points = tuple[Floats, Floats]
WGS84 = "EPSG:4326"
EARTH = Geod(ellps="WGS84")
_LIMB_HALVINGS = 7
_LOCAL = "+proj=aeqd +datum=WGS84 +units=m"


class Georeference:
    """Maps pixels to the ground: by a 3 x 3 matrix, and then any `warp`, into a coordinate system."""

    def __init__(
        self,
        matrix: ArrayLike,
        crs: Any,
        error: float = 0.0,
        scale_error: float = 0.0,
        *,
        warp: Callable[[Floats, Floats], Points] | None = None,
        middle: float = 0.0,
    ) -> None:
        self.matrix: Floats = np.reshape(np.asarray(matrix, dtype=np.float64), (3, 3))
        self.crs = CRS.from_user_input(crs)
        self.error = error
        """Metres by which two pictures may disagree about one spot; 0 for a map product."""
        self.scale_error = scale_error
        """The share by which a length may be off; 0 for a map product."""
        self.warp = warp
        """For control points: from where the matrix puts a pixel, to where it belongs."""
        self._middle = middle
        """The picture's own longitude, if its coordinates are degrees: they may run past 180."""

    @cached_property
    def _to_wgs84(self) -> Transformer:
        return _to_wgs84(self.crs.srs)

    @cached_property
    def _in_degrees(self) -> bool:
        return self.crs.is_geographic and self.crs.axis_info[0].unit_name.lower().startswith("degree")

    @cached_property
    def _has_margins(self) -> bool:
        """Beside such a map of the world, PROJ goes round the globe again."""
        return "sinusoidal" in str(getattr(self.crs.coordinate_operation, "method_name", "")).lower()

    def flipped(self, size: tuple[int, int], across: bool, down: bool) -> Self:
        """For the picture with its columns, or its rows, in the opposite order."""
        other = copy.copy(self)
        flip = [[1 - 2 * across, 0, size[0] * across], [0, 1 - 2 * down, size[1] * down], [0, 0, 1]]
        other.matrix = self.matrix @ flip
        return other

    def to_map(self, xs: ArrayLike, ys: ArrayLike) -> Points:
        """Into the coordinates of `crs`."""
        points = _apply(self.matrix, xs, ys)
        return self.warp(*points) if self.warp else points

    def to_lonlat(self, xs: ArrayLike, ys: ArrayLike) -> Points:
        """NaN where a pixel shows no ground, as around a satellite's view of the whole disk."""
        east, north = self.to_map(xs, ys)
        if self._in_degrees:
            north = np.clip(north, -90, 90)  # a global grid may overhang the poles by half a cell
        lons, lats = self._to_wgs84.transform(east, north)
        with np.errstate(invalid="ignore"):
            return lons - 360 * np.round(lons / 360), lats + 0 * np.asarray(lons)

    def to_pixels(self, xs: ArrayLike, ys: ArrayLike, crs: Any = WGS84) -> Points:
        if crs == WGS84:
            east, north = self._to_wgs84.transform(xs, ys, direction="INVERSE")
        else:
            east, north = Transformer.from_crs(crs, self.crs, always_xy=True).transform(xs, ys)
        if self._in_degrees:
            east = east - 360 * np.round((np.asarray(east) - self._middle) / 360)
        x, y = _apply(np.linalg.inv(self.matrix).astype(np.float64), east, north)
        for _ in range(20 if self.warp else 0):  # Newton's method, so that it undoes `to_map` exactly
            here, right, below = (np.array(self.to_map(x + a, y + b)) for a, b in ((0, 0), (1, 0), (0, 1)))
            (a, d), (b, e), (u, v) = right - here, below - here, (east - here[0], north - here[1])
            dx, dy = (e * u - b * v) / (a * e - b * d), (a * v - d * u) / (a * e - b * d)
            x, y = x + dx, y + dy
            if not (np.hypot(dx, dy) > 1e-4).any():
                break
        return x, y

    def to_metres(self, points: Floats, origin: Points) -> Floats:
        """From rows of pixels to rows of metres east and true north of `origin`."""
        lons, lats = self.to_lonlat(*points.T)
        lon, lat = (np.full(len(points), one) for one in origin)
        bearings, _, metres = EARTH.inv(lon, lat, lons, lats)
        return np.column_stack([np.sin(np.radians(bearings)), np.cos(np.radians(bearings))]) * metres[:, None]

    def outline(self, box: Box) -> Points:
        """The corners in longitude and latitude."""
        return self.to_lonlat([box.x1, box.x1, box.x2, box.x2], [box.y1, box.y2, box.y2, box.y1])

    def resolution(self, x: float, y: float) -> tuple[float, float]:
        """Metres a pixel, across and down. Measured on the ground, as map units can be far from metres."""
        lons, lats = self.to_lonlat([x + 1, x, x], [y, y, y + 1])
        across, down = EARTH.line_lengths(lons, lats)
        return float(across), float(down)

    def area(self, box: Box, valid: NDArray[np.bool_] | None = None) -> float:
        """Square metres of ground. `valid` spans the box, at any size, and marks what counts."""
        # A sum of small cells, since an outline says nothing of a whole globe, or of a disk within it.
        local = valid is None and max(self.resolution(*box.centre)) * max(box.width, box.height) < 50_000
        count = 4 if local else 128
        size = np.array([box.width, box.height]) / count
        starts = np.stack(np.meshgrid(range(count), range(count)), -1).reshape(-1, 2) * size + box[:2]
        shares = np.ones(len(starts))
        if valid is not None:
            mask = Image.fromarray(valid.astype(np.float32))
            shares = np.asarray(mask.resize((count, count), Image.Resampling.BOX)).ravel()
        total, square = 0.0, np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
        for _ in range(_LIMB_HALVINGS + 1):
            corners = self._in_space(starts[:, None] + square * size)
            diagonals = corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1]
            total += np.nansum(shares * np.linalg.norm(np.cross(*diagonals), axis=1)) / 2
            on_earth = np.isfinite(corners[..., 0])
            on_limb = on_earth.any(1) & ~on_earth.all(1) & (shares > 0)
            if not on_limb.any():
                break
            size = size / 2
            starts = (starts[on_limb, None] + square * size).reshape(-1, 2)
            shares = np.ones(len(starts))
        return float(total)

    def _in_space(self, pixels: Floats) -> Floats:
        xs, ys = pixels[..., 0], pixels[..., 1]
        lons, lats = self.to_lonlat(xs, ys)
        if self._has_margins:
            lats = np.where(abs(self.to_pixels(lons, lats)[0] - xs) < 0.5, lats, np.nan)
        return in_space(lons, lats)


def in_space(lons: Floats, lats: Floats) -> Floats:
    """Metres from the Earth's centre, along three axes."""
    lons, lats = np.radians(lons), np.radians(lats)
    radius = EARTH.a / np.sqrt(1 - EARTH.es * np.sin(lats) ** 2)
    axes = np.cos(lats) * np.cos(lons), np.cos(lats) * np.sin(lons), (1 - EARTH.es) * np.sin(lats)
    return np.stack(axes, -1) * radius[..., None]


def local_crs(longitude: float, latitude: float) -> str:
    """Metres east and north of a spot."""
    return f"{_LOCAL} +lon_0={longitude} +lat_0={latitude}"


@lru_cache(maxsize=64)
def _to_wgs84(crs: str) -> Transformer:
    if crs.startswith(_LOCAL):  # each photo has its own, and PROJ would search its database for 9 ms
        inverse = crs.removesuffix(" +type=crs")
        return Transformer.from_pipeline(
            f"+proj=pipeline +step +inv {inverse} +step +proj=unitconvert +xy_out=deg +xy_in=rad"
        )
    return Transformer.from_crs(crs, WGS84, always_xy=True)


def _apply(matrix: Floats, xs: ArrayLike, ys: ArrayLike) -> Points:
    x, y, w = (a * np.asarray(xs) + b * np.asarray(ys) + c for a, b, c in matrix)
    return x / w, y / w
