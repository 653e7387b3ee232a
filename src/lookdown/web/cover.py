"""Ground cover for clients: zones in, masks and see-through overlays out."""

import base64
import io
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import shapely

from lookdown.answer.cover.exports import save_mask
from lookdown.core.answers import Findings
from lookdown.core.errors import first_line
from lookdown.core.masks import Mask, reduced
from lookdown.imagery import open_picture
from lookdown.imagery.drawing import class_colours, see_through
from lookdown.imagery.georeference import WGS84
from lookdown.imagery.zones import NAME_FIELDS, Zone
from lookdown.web.limits import Refusal
from lookdown.web.pictures import Shown

MAX_ZONES = 200
_OVERLAY_SIDE = 4096


def zones_in(geojson: dict[str, Any] | None) -> tuple[Zone, ...]:
    """Not through GDAL, which would follow a client's links to other files."""
    if geojson is None:
        return ()
    zones: list[Zone] = []
    try:
        features = geojson.get("features", [geojson])
        if not 0 < len(features) <= MAX_ZONES:
            raise ValueError(f"give 1 to {MAX_ZONES} polygons")
        for number, feature in enumerate(features, 1):
            shape = shapely.force_2d(shapely.geometry.shape(feature.get("geometry", feature)))
            if shapely.get_dimensions(shape) < 2 or not shape.length > 0:
                raise ValueError(f"feature {number} is no polygon")
            if not (np.abs(shapely.get_coordinates(shape)) <= (360, 90)).all():
                raise ValueError(f"feature {number} is not in longitudes and latitudes")
            fields = {key.lower(): value for key, value in (feature.get("properties") or {}).items()}
            name = next(
                (str(fields[key]) for key in NAME_FIELDS if fields.get(key) not in (None, "")), number
            )
            zones.append(Zone(name, shape.wkb, WGS84))
    except (AttributeError, LookupError, TypeError, ValueError, shapely.errors.ShapelyError) as error:
        raise Refusal(400, f"within: not GeoJSON polygons: {first_line(error)}") from None
    return tuple(zones)


def mask_url(result: Findings, image: Shown, ending: str) -> str:
    with TemporaryDirectory() as folder, image.naming(), open_picture(image.file.path) as picture:
        save_mask(path := Path(folder, f"mask.{ending}"), picture, [result])
        return _data_url(path.read_bytes(), "tiff" if ending == "tif" else ending)


def overlay(mask: Mask | None) -> dict[str, Any] | None:
    """For the page: an image, the box that it lies over, and its legend."""
    if mask is None:
        return None
    file = io.BytesIO()
    see_through(mask, mask.bounds, reduced(mask.bounds, _OVERLAY_SIDE)).save(file, "PNG", compress_level=1)
    legend = [
        (name, f"rgb{colour}") for name, colour in zip(mask.classes, class_colours(mask.classes), strict=True)
    ]
    return {"url": _data_url(file.getvalue(), "png"), "box": mask.bounds, "legend": legend}


def _data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
