import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pyproj import CRS, Geod, Transformer

from lookdown.core.boxes import Box
from lookdown.imagery.flight import Flight

Points = tuple[NDArray[np.float64], NDArray[np.float64]]
WGS84 = "EPSG:4326"
EARTH = Geod(ellps="WGS84")
MAX_TILT = 15
"""Degrees from straight down. Beyond it, taking the ground as flat misplaces too much."""


class Georeference:
    """Maps pixels to the ground by a 3 x 3 matrix into a coordinate system."""

    def __init__(self, matrix: ArrayLike, crs: Any, error: float = 0.0) -> None:
        self.matrix: NDArray[np.float64] = np.reshape(np.asarray(matrix, dtype=np.float64), (3, 3))
        self.crs = CRS.from_user_input(crs)
        self.error = error
        """Metres by which two pictures may disagree about one spot; 0 for a map product."""

    @cached_property
    def _to_wgs84(self) -> Transformer:
        return Transformer.from_crs(self.crs, WGS84, always_xy=True)

    def to_lonlat(self, xs: ArrayLike, ys: ArrayLike) -> Points:
        return self._to_wgs84.transform(*_apply(self.matrix, xs, ys))

    def to_pixels(self, xs: ArrayLike, ys: ArrayLike, crs: Any = WGS84) -> Points:
        if crs == WGS84:
            ground = self._to_wgs84.transform(xs, ys, direction="INVERSE")
        else:
            ground = Transformer.from_crs(crs, self.crs, always_xy=True).transform(xs, ys)
        return _apply(np.linalg.inv(self.matrix).astype(np.float64), *ground)

    def to_metres(self, points: NDArray[np.float64], origin: Points) -> NDArray[np.float64]:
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

    def area(self, box: Box) -> float:
        """Square metres."""
        # Many points an edge, since a straight edge in pixels is a curve on the globe.
        xs, ys = np.linspace(box.x1, box.x2, 64), np.linspace(box.y1, box.y2, 64)
        x1, y1, x2, y2 = (np.full(64, value) for value in box)
        ring = self.to_lonlat(np.r_[xs, x2, xs[::-1], x1], np.r_[y1, ys, y2, ys[::-1]])
        return abs(EARTH.polygon_area_perimeter(*ring)[0])


def from_dataset(dataset: Any) -> Georeference | None:
    """From a rasterio dataset's transform, or else its ground control points."""
    from rasterio.transform import from_gcps

    transform, crs = dataset.transform, dataset.crs
    points, points_crs = dataset.gcps
    if not crs and len(points) >= 3:
        transform, crs = from_gcps(points), points_crs
    on_earth = crs and (crs.is_geographic or crs.is_projected)
    if not on_earth or transform.is_identity or transform.is_degenerate:
        return None
    return Georeference([*tuple(transform)[:6], 0, 0, 1], crs.to_wkt())


def from_flight(flight: Flight, size: tuple[int, int]) -> Georeference | None:
    """Project a downward photo onto flat ground at the height of the take-off point."""
    height, focal = flight.altitude, flight.focal_pixels
    if flight.longitude is None or flight.yaw is None or flight.pitch is None or not focal:
        return None
    if height is None or height <= 0 or abs(flight.pitch + 90) > MAX_TILT:
        return None
    # Pixel to a ray (forward, right, down) of the camera, turned to (north, east, down), cut with the ground.
    to_ray = np.array([[0, 0, focal], [1, 0, -size[0] / 2], [0, 1, -size[1] / 2]])
    attitude = _turn(flight.yaw, 0, 1) @ _turn(flight.pitch, 2, 0) @ _turn(flight.roll or 0, 1, 2)
    to_ground = np.array([[0, height, 0], [height, 0, 0], [0, 0, 1]])
    local = f"+proj=aeqd +lon_0={flight.longitude} +lat_0={flight.latitude} +datum=WGS84 +units=m"
    return Georeference(to_ground @ attitude @ to_ray, local, error=2 + 0.03 * height)


def _turn(degrees: float, axis: int, towards: int) -> NDArray[np.float64]:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    matrix = np.eye(3)
    matrix[np.ix_([axis, towards], [axis, towards])] = [[cos, -sin], [sin, cos]]
    return matrix


def _apply(matrix: NDArray[np.float64], xs: ArrayLike, ys: ArrayLike) -> Points:
    x, y, w = (a * np.asarray(xs) + b * np.asarray(ys) + c for a, b, c in matrix)
    return x / w, y / w
