"""GeoJSON's features as a GeoPackage."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from lookdown.core.files import replacing

_LAYER, _TAG = "lookdown", "lookdown_digest"


def _digest(shapes: Iterable[bytes | None], fields: Iterable[str]) -> str:
    return hashlib.sha256(b"".join(filter(None, shapes)) + " ".join(fields).encode()).hexdigest()


def is_as_written(path: Path) -> bool:
    """One to which the user has added a layer, a field or a shape is the user's."""
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    try:
        about = pyogrio.read_info(path, _LAYER)
        now = _digest(pyogrio.raw.read(path, _LAYER)[2], about["fields"])
        return len(pyogrio.list_layers(path)) == 1 and (about["dataset_metadata"] or {}).get(_TAG) == now
    except (DataSourceError, DataLayerError):
        return False


def write_geopackage(path: Path, features: Sequence[dict[str, Any]]) -> None:
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    polygons = [one["geometry"] and shapely.geometry.shape(one["geometry"]) for one in features]
    shapes = np.array([one and shapely.multipolygons(shapely.get_parts(one)).wkb for one in polygons], object)
    fields = list(dict.fromkeys(key for one in features for key in one["properties"]))
    values = [[one["properties"].get(field) for one in features] for field in fields]
    with replacing(path) as draft:
        try:
            pyogrio.raw.write(
                draft,
                shapes,
                [_column(each) for each in values],
                fields,
                [np.array([one is None for one in each]) for each in values],
                layer=_LAYER,
                driver="GPKG",
                geometry_type="MultiPolygon",
                crs="EPSG:4326",
                dataset_metadata={_TAG: _digest(shapes, fields)},
            )
        except (DataSourceError, DataLayerError) as error:
            raise OSError(str(error)) from None


def _column(values: list[Any]) -> np.ndarray:
    if all(isinstance(one, int | float | None) for one in values):
        return np.array([False if one is None else one for one in values])
    return np.array([one if isinstance(one, str) else json.dumps(one) for one in values], object)
