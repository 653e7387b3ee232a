"""A mask as a GeoTIFF or a PNG, and as polygons."""

import json
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.affinity import translate

from lookdown.core.answers import Findings
from lookdown.core.errors import LookdownError
from lookdown.core.files import OutputKind, replacing
from lookdown.core.masks import MISSING, Mask, pieces_of, reduced
from lookdown.imagery import Picture, open_picture
from lookdown.imagery.drawing import class_colours
from lookdown.imagery.georeference import EARTH, Georeference

MASK_SUFFIXES = (".tif", ".tiff", ".png")
MASK_ENDING = ".mask.tif"
_TAG = "lookdown_classes"
_OUTLINED_SIDE, _SPECK = 6000, 12


def _is_mask(path: Path) -> bool:
    from lookdown.imagery.raster import open_dataset

    with open_dataset(path) as dataset:
        return _TAG in dataset.tags()


MASK = OutputKind("a mask that Lookdown wrote", _is_mask)


def check_mask_name(path: Path) -> None:
    if path.suffix.lower() not in MASK_SUFFIXES:
        raise LookdownError(f"{path}: end a mask's name in .tif or .png")


def save_mask(path: Path, picture: Picture, results: Iterable[Findings]) -> None:
    """On the grid of the picture's file. A GeoTIFF marks missing pixels in its mask band."""
    import rasterio
    from rasterio import shutil
    from rasterio.errors import NotGeoreferencedWarning, RasterioError

    mask = Mask.joined(result.mask for result in results) or Mask((), picture.size, ())
    settings = rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True, GDAL_PAM_ENABLED=False, GDAL_CACHEMAX=64 << 20)
    with (
        replacing(path) as draft,
        settings,
        warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
    ):
        try:
            if path.suffix.lower() == ".png":
                with rasterio.MemoryFile() as memory:
                    _write_tiff(memory.name, picture, mask, marks_missing=False)
                    shutil.copy(memory.name, draft.absolute(), driver="PNG", WRITE_METADATA_AS_TEXT="YES")
            else:
                _write_tiff(str(draft.absolute()), picture, mask, marks_missing=True)
        except RasterioError as error:
            raise OSError(str(error)) from None


def _write_tiff(name: str, picture: Picture, mask: Mask, marks_missing: bool) -> None:
    import rasterio

    (width, height), (across, down) = mask.size, picture.flips
    layout = {"tiled": True, "compress": "deflate", "bigtiff": "if_safer", "count": 1, "dtype": "uint8"}
    with rasterio.open(name, "w", "GTiff", width, height, **layout, **_placing(picture)) as out:
        colours = class_colours(mask.classes)
        out.write_colormap(1, {0: (0, 0, 0, 0)} | {n: (*colour, 255) for n, colour in enumerate(colours, 1)})
        names = {f"CLASS_{number}": label for number, label in enumerate(mask.classes, 1)}
        out.update_tags(**{_TAG: json.dumps(mask.classes)}, **names)
        out.update_tags(1, **names)
        for box in pieces_of(picture.bounds):
            numbers = mask.read(picture.stored_box(box))[:: 1 - 2 * down, :: 1 - 2 * across]
            window = ((box.y1, box.y2), (box.x1, box.x2))
            out.write(np.where(numbers == MISSING, 0, numbers), 1, window=window)
            if marks_missing:
                out.write_mask(numbers != MISSING, window=window)


def _placing(picture: Picture) -> dict[str, Any]:
    """A transform where one is exact, and else control points."""
    from rasterio import Affine
    from rasterio.control import GroundControlPoint

    if picture.georeference is None:
        return {}
    place = picture.georeference.flipped(picture.size, *picture.flips)
    crs, matrix = place.crs.to_wkt(), place.matrix / place.matrix[2, 2]
    if not (place.warp or matrix[2, :2].any()):
        return {"crs": crs, "transform": Affine(*matrix[:2].ravel())}
    columns, rows = (one.ravel() for one in np.meshgrid(*(np.linspace(0, side, 5) for side in picture.size)))
    points = zip(rows, columns, *place.to_map(columns, rows), strict=True)
    return {"crs": crs, "gcps": [GroundControlPoint(*point) for point in points]}


def cover_features(
    results: Iterable[Findings], names: Mapping[str, str] | None, places: Mapping[str, Georeference]
) -> list[dict[str, Any]]:
    """An RFC 7946 feature for each stretch of ground. A picture that cannot be placed gives one, bare."""
    made = []
    for result in (one for one in results if one.mask):
        shared = {
            "image": (names or {}).get(result.image, result.image),
            "model": result.model,
            "unsure": result.unsure,
        }
        shared |= {key: value for key in ("question", "zone") if (value := getattr(result, key, None))}
        with open_picture(result.image) as picture:
            place = places.get(result.image, picture.georeference)
        assert result.mask
        for label, shape in _polygons(result.mask) if place else ():
            assert place
            if not (placed := _on_the_map(shape, place)).is_empty:
                area = abs(EARTH.geometry_area_perimeter(placed)[0])
                properties = {"label": label, "area": round(area, 2)} | shared
                made.append(
                    {"type": "Feature", "geometry": placed.__geo_interface__, "properties": properties}
                )
        made += [{"type": "Feature", "geometry": None, "properties": shared}] * (place is None)
    return made


def _on_the_map(shape: shapely.Polygon, place: Georeference) -> shapely.Geometry:
    """Valid, and cut in two at 180 degrees. Empty if a corner is off the Earth."""
    shape = shapely.segmentize(shape, 256)
    lons, lats = place.to_lonlat(*shapely.get_coordinates(shape).T)
    if not np.isfinite(lats).all():
        return shapely.Polygon()
    points = np.column_stack([np.unwrap(lons, period=360), lats]).round(8)
    shape = shapely.make_valid(
        shapely.set_coordinates(shape, points), method="structure", keep_collapsed=False
    )
    if abs(points[:, 0]).max() > 180:
        halves = (
            translate(shape, turn).intersection(shapely.box(-180, -90, 180, 90)) for turn in (-360, 0, 360)
        )
        shape = shapely.MultiPolygon([one for half in halves for one in shapely.get_parts(half) if one.area])
    return shapely.orient_polygons(shape)


def _polygons(mask: Mask) -> Iterator[tuple[str, shapely.Polygon]]:
    """In pixels, without specks."""
    from rasterio.features import sieve

    from lookdown.imagery.outlines import outlines

    box = mask.bounds
    numbers = mask.read(box, reduced(box, _OUTLINED_SIDE))
    if numbers.size > _SPECK and min(numbers.shape) > 1:
        numbers = sieve(numbers, _SPECK, mask=numbers != MISSING)
    numbers[numbers == MISSING] = 0
    return ((mask.classes[number - 1], shape) for number, shape in outlines(numbers, box))
