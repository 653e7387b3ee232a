"""Places a raster by its transform, its control points or its RPCs."""

import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError
from rasterio.transform import RPCTransformer

from lookdown.core.errors import LookdownError
from lookdown.core.files import MAX_TYPED_BYTES, read_text
from lookdown.imagery.georeference import EARTH, WGS84, Floats, Georeference, Points
from lookdown.imagery.picture import Size, Unplaced
from lookdown.imagery.sidecars import projection_files

_MOST_CONTROL_POINTS = 1500
_POLAR_LATITUDE = 75


def from_dataset(dataset: Any) -> Georeference | None:
    """Of a rasterio dataset; None if it makes no claim to a place."""
    size, (points, points_crs) = (dataset.width, dataset.height), dataset.gcps
    has_transform = not dataset.transform.is_identity
    try:
        if has_transform and (crs := _crs(dataset.crs, dataset.name)):
            place = _from_transform(dataset.transform, crs, size)
        elif points and (crs := _crs(points_crs, dataset.name)):
            place = _from_control_points(np.array([(p.col, p.row, p.x, p.y) for p in points]), crs)
        elif dataset.tags(ns="RPC"):
            place = _from_rpcs(dataset, size)
        elif has_transform or points:
            raise Unplaced("It has map coordinates but no coordinate system; put a .prj file beside it.")
        else:
            return None
        _require_on_earth(place, size)
    except ProjError:
        raise Unplaced("Its coordinate system is unknown, or is not one of the Earth.") from None
    except np.linalg.LinAlgError:
        raise Unplaced("Its control points contradict each other.") from None
    return place


def flips_to_north(place: Georeference, size: Size) -> tuple[bool, bool]:
    """Whether its columns, and its rows, must be reversed to show it as a map would."""
    (a, b, _), (d, e, _), _ = place.matrix
    along_axes = not (b or d or place.warp)
    if along_axes and a > 0 > e:
        return False, False  # the usual grid, even where north is not up on it, as around a pole
    x, y = size[0] / 2, size[1] / 2
    right, below = place.to_metres(np.array([(x + 1, y), (x, y + 1)]), place.to_lonlat(x, y))
    north_is_down = bool(below[1] > 0)
    if right[0] * below[1] > right[1] * below[0]:  # a mirror image of the ground
        return not north_is_down, north_is_down
    return (along_axes and north_is_down,) * 2


def _crs(own: Any, name: str) -> CRS | None:
    if own:
        return CRS.from_wkt(own.to_wkt())
    # GDAL reads a world file, but not the .prj that goes with it.
    for path in filter(Path.is_file, projection_files(Path(name))):
        try:
            return CRS.from_user_input(read_text(path, MAX_TYPED_BYTES).strip())
        except (LookdownError, ProjError):
            raise Unplaced("The .prj file beside it holds no coordinate system that can be read.") from None
    return None


def _from_transform(transform: Any, crs: CRS, size: Size) -> Georeference:
    a, b, c, d, e, f = tuple(transform)[:6]
    if not abs(a * e - b * d) > 0:
        raise Unplaced("Its pixels have no size on the map.")
    return Georeference([a, b, c, d, e, f, 0, 0, 1], crs, middle=(a * size[0] + b * size[1]) / 2 + c)


def _from_control_points(points: Floats, crs: CRS) -> Georeference:
    """A thin-plate spline through rows of column, row, x and y."""
    from scipy.interpolate import RBFInterpolator

    points = points[np.isfinite(points).all(1)]
    points = points[np.unique(points[:, :2], axis=0, return_index=True)[1]]
    points = points[np.random.default_rng(0).permutation(len(points))[:_MOST_CONTROL_POINTS]]
    pixels, ground = np.column_stack([points[:, :2], np.ones(len(points))]), points[:, 2:]
    too_few = Unplaced("It has fewer than three control points, or they lie on one line.")
    if len(points) < 3:
        raise too_few
    if crs.is_geographic and abs(ground[:, 1]).max() <= 90:
        ground, crs = _without_seam(ground, crs)
    if min(np.linalg.matrix_rank(one - one.mean(0)) for one in (pixels, ground)) < 2:
        raise too_few
    matrix = np.vstack([np.linalg.lstsq(pixels, ground, rcond=None)[0].T, [0, 0, 1]])
    # Fitted over pixels, which are about square on the ground, as degrees are not.
    spline, to_pixels = RBFInterpolator(pixels[:, :2], ground), np.linalg.inv(matrix)[:2].T

    def warp(xs: Floats, ys: Floats) -> Points:
        rough = np.column_stack([np.ravel(xs), np.ravel(ys), np.ones(np.size(xs))])
        east, north = spline(rough @ to_pixels).T.reshape(2, *np.shape(xs))
        return east, north

    return Georeference(matrix, crs, warp=warp, middle=ground[:, 0].mean())


def _without_seam(lonlats: Floats, crs: CRS) -> tuple[Floats, CRS]:
    """The same points, in coordinates that do not jump at 180 degrees or at a pole."""
    lons, lats = lonlats.T
    unwrapped = lons - 360 * np.round((lons - lons[0]) / 360)
    span = np.ptp(unwrapped)
    if abs(lats).min() > _POLAR_LATITUDE or (span >= 180 and abs(lats.mean()) > 60):
        polar = CRS.from_user_input(f"+proj=stere +lat_0={math.copysign(90, lats.mean())} +datum=WGS84")
        return np.column_stack(Transformer.from_crs(crs, polar, always_xy=True).transform(lons, lats)), polar
    return np.column_stack([unwrapped if 0 < span < 180 else lons, lats]), crs


def _from_rpcs(dataset: Any, size: Size) -> Georeference:
    """On level ground at the scene's mean height."""
    columns, rows = _grid(size, 21)
    try:
        rpcs = dataset.rpcs
        with (
            warnings.catch_warnings(action="ignore"),
            RPCTransformer(rpcs, RPC_PIXEL_ERROR_THRESHOLD=1e-3) as model,
        ):
            level, raised = (
                model.xy(rows, columns, rpcs.height_off + rise, offset="ul")
                for rise in (0, rpcs.height_scale / 2)
            )
    except (KeyError, TypeError, ValueError):
        raise Unplaced("Its RPCs are incomplete.") from None
    place = _from_control_points(np.column_stack([columns, rows, *level]), CRS.from_user_input(WGS84))
    # Seen at a slant, higher ground is displaced; from orbit, its scale hardly changes.
    place.error, place.scale_error = 5 + float(np.nanmedian(EARTH.inv(*level, *raised)[2])), 0.01
    return place


def _require_on_earth(place: Georeference, size: Size) -> None:
    if not (place.crs.is_geographic or place.crs.is_projected):
        raise Unplaced("Its coordinate system is a local one, which is not tied to the Earth.")
    pixels = _grid(size, 9)
    east, north = np.abs(place.to_map(*pixels))
    cell = abs(place.matrix[:2, :2]).max()
    if place.crs.is_geographic and (east.max() > 540 or north.max() > 90 + min(cell, 5)):
        raise Unplaced(
            "Its coordinate system is in degrees, but its coordinates are too large to be degrees."
        )
    if place.crs.is_projected and east.max() <= 360 and north.max() <= 90 and cell < 0.005:
        raise Unplaced("Its coordinate system is a projected one, but its coordinates look like degrees.")
    if np.isnan(place.to_lonlat(*pixels)[0]).all():
        raise Unplaced("Its coordinates lie outside the Earth in its coordinate system.")


def _grid(size: Size, count: int) -> Points:
    columns, rows = np.meshgrid(*(np.linspace(0, side, count) for side in size))
    return columns.ravel(), rows.ravel()
