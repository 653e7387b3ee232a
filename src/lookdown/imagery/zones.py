"""Polygons on the map that questions are asked of, one at a time."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely
from PIL import Image

from lookdown.core.boxes import Box
from lookdown.core.errors import LookdownError, PictureError, first_line
from lookdown.imagery.picture import Picture, Size, Window

MAX_ZONES = 10_000
NAME_FIELDS = ("name", "zone", "title", "label", "id")
_POINTS_AN_EDGE = 32


class Zone(NamedTuple):
    name: str | int
    """Its number in the file, from 1, if it has no name."""
    wkb: bytes
    crs: str

    def on(self, picture: Picture) -> shapely.Geometry:
        """In the picture's pixels."""
        if not (georeference := picture.georeference):
            raise PictureError(f"{picture.name}: --within needs a picture that can be placed on the map")
        shape = shapely.from_wkb(self.wkb)
        shape = shapely.segmentize(shape, shape.length / _POINTS_AN_EDGE)  # a straight edge may curve here
        xs, ys = shapely.get_coordinates(shape).T
        points = np.column_stack(georeference.to_pixels(xs, ys, self.crs))
        if not np.isfinite(points).all():  # the other side of the globe
            return shapely.Polygon()
        return shapely.make_valid(shapely.set_coordinates(shape, points))


def read_zones(path: Path) -> tuple[Zone, ...]:
    """The polygons of every layer, in their order."""
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    if not path.exists():
        raise LookdownError(f"{path}: no such file")
    zones: list[Zone] = []
    try:
        for layer, _ in pyogrio.list_layers(path):
            about, _, shapes, columns = pyogrio.raw.read(
                path, layer, force_2d=True, max_features=MAX_ZONES + 1
            )
            fields = {
                str(field).lower(): column for field, column in zip(about["fields"], columns, strict=True)
            }
            for row, shape in enumerate(() if shapes is None else shapely.from_wkb(shapes)):
                if shape is None:
                    raise LookdownError(f"{path}: feature {row + 1} of {layer} has no shape that can be read")
                if shapely.get_dimensions(shape) == 2 and shape.length > 0:
                    zones.append(
                        Zone(_name(fields, row) or len(zones) + 1, shape.wkb, _crs(path, about, shape))
                    )
    except (DataSourceError, DataLayerError, shapely.errors.ShapelyError, UnicodeError) as error:
        raise LookdownError(f"{path}: cannot be read as a layer of polygons: {first_line(error)}") from None
    if not zones or len(zones) > MAX_ZONES:
        raise LookdownError(
            f"{path}: {f'more than {MAX_ZONES:,} polygons' if zones else 'no polygon is in it'}"
        )
    return tuple(zones)


def _name(fields: dict[str, Any], row: int) -> str:
    values = (fields[field][row] for field in NAME_FIELDS if field in fields)
    return next(
        (str(value).strip() for value in values if value is not None and value == value and value != ""), ""
    )


def _crs(path: Path, about: dict[str, Any], shape: shapely.Geometry) -> str:
    if not about["crs"]:
        raise LookdownError(f"{path}: it names no coordinate system; a shapefile needs its .prj beside it")
    west, south, east, north = shape.bounds
    if about["crs"] in ("EPSG:4326", "EPSG:4979") and not (
        -360 <= west <= east <= 360 and -90 <= south <= north <= 90
    ):
        raise LookdownError(
            f"{path}: its coordinates are no longitudes and latitudes, and it names no other system"
        )
    return str(about["crs"])


class ZonedPicture(Picture):
    """A picture that has no data outside a polygon."""

    def __init__(self, whole: Picture, polygon: shapely.Geometry) -> None:
        self.whole, self.polygon = whole, polygon
        self.name, self.size, self.flight = whole.name, whole.size, whole.flight
        self.taken, self.camera, self.georeference = whole.taken, whole.camera, whole.georeference
        shapely.prepare(polygon)

    def _read(self, box: Box, size: Size) -> Window:
        from rasterio import Affine, features

        if not self.polygon.intersects(shapely.box(*box)):
            return Window(Image.new("RGB", size), np.zeros(size[::-1], bool))
        window = self.whole.read(box, max(size), enlarge=True)
        to_pixels = Affine(
            box.width / window.image.width, 0, box.x1, 0, box.height / window.image.height, box.y1
        )
        valid = features.geometry_mask(
            [self.polygon], window.image.size[::-1], to_pixels, all_touched=False, invert=True
        )
        valid &= True if window.valid is None else window.valid
        return Window(Image.fromarray(np.asarray(window.image) * valid[..., None]), valid)

    def close(self) -> None:
        """The whole picture is its opener's to close."""

    def _stored_georeference(self) -> None:
        return None
