"""The features of a GeoJSON, a Shapefile or a GeoPackage, each with its class."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import shapely

from lookdown.core.errors import first_line
from lookdown.datasets.annotations import ANY_CLASS
from lookdown.datasets.readers.classes import given_legend, numbered_class
from lookdown.datasets.readers.paths import folder_of, name_of, split_in, stem_of, suffix_of, words_of
from lookdown.datasets.readers.source import Broken, Source, class_name, is_whole_number, read_or_broken
from lookdown.imagery.opening import first_bytes
from lookdown.language.categories import Categories
from lookdown.language.nouns import canonical, words_in

_CLASS_KEYS = ("class", "class_name", "classname", "label", "category", "type", "kind", "fclass", "class_id")
_SAY_NOTHING = frozenset(
    {"annotation", "asset", "data", "export", "feature", "final", "geojson", "ground", "gt", "json", "label"}
    | {"layer", "multipolygon", "new", "object", "outline", "point", "polygon", "shape", "site"}
    | {"truth", "v", "vector", "copy"}
)
"""Words in a layer's name, or under `type`, that are no class."""
_SIGNATURES = {".shp": b"\0\0\x27\x0a", ".gpkg": b"SQLite format 3"}
_KNOWN = Categories()


class _Feature(NamedTuple):
    properties: dict[str, Any]
    geometry: Any
    """None if it is damaged."""


@dataclass
class Layer:
    file: str
    name: str
    crs: str | None
    """None for a file that does not say, which is taken to be in its image's system."""
    places: list[str] = field(default_factory=list)
    """Where in the file each shape is."""
    labels: list[str] = field(default_factory=list)
    shapes: list[Any] = field(default_factory=list)
    lost: set[str] = field(default_factory=set)


def read_layers(source: Source, file: str) -> list[Layer]:
    found = list(_by_gdal(file)) if suffix_of(file) in _SIGNATURES else [_geojson(source, file)]
    layers = []
    for name, crs, features in found:
        layers.append(layer := Layer(file, name, crs))
        labeller = _Labeller(source, layer, features)
        for position, feature in enumerate(features):
            label, where = "", f"{name if len(found) > 1 else 'features'}[{position}]"
            try:
                label = labeller.label_of(feature.properties)
                parts = _parts(feature.geometry)
                layer.places += [where] * len(parts)
                layer.labels += [label] * len(parts)
                layer.shapes += parts
            except Broken as error:
                source.skip(file, where, str(error))
                layer.lost.add(label or ANY_CLASS)
    return layers


def _geojson(source: Source, file: str) -> tuple[str, str | None, list[_Feature]]:
    """Not through GDAL, which passes over a damaged feature in silence."""
    content = msgspec.json.decode(msgspec.json.encode(source.outline(file)), type=dict[str, Any])
    features = [content] if content.get("type") == "Feature" else content.get("features")
    if not isinstance(features, list):
        raise Broken('GeoJSON needs a list under "features"')
    try:
        crs = str(content["crs"]["properties"]["name"])
    except (KeyError, TypeError):
        crs = "EPSG:4326"
    return stem_of(file), crs, list(map(_geojson_feature, features))


def _geojson_feature(feature: Any) -> _Feature:
    properties = {}
    try:
        properties = _plain(feature.get("properties") or {})
        with np.errstate(invalid="raise"):
            return _Feature(properties, shapely.geometry.shape(feature["geometry"]))
    except (shapely.errors.ShapelyError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        return _Feature(properties, None)


def _by_gdal(file: str) -> Iterator[tuple[str, str | None, list[_Feature]]]:
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    # GDAL goes by a file's content, and some of its formats fetch from the network.
    signature = _SIGNATURES[suffix_of(file)]
    if read_or_broken(first_bytes, file, len(signature)) != signature:
        raise Broken(f"it is not a {suffix_of(file)} file, or it is damaged")
    try:
        with warnings.catch_warnings(action="ignore"):
            names = [name for name, kind in pyogrio.list_layers(Path(file)) if kind]
            tables = [pyogrio.raw.read(Path(file), layer=name, force_2d=True) for name in names]
    except (DataSourceError, DataLayerError, UnicodeError) as error:
        raise Broken(first_line(error)) from None
    for name, (meta, _, geometries, columns) in zip(names, tables, strict=True):
        rows = zip(shapely.from_wkb(geometries, "ignore"), *(one.tolist() for one in columns), strict=True)
        features = [
            _Feature(_plain(dict(zip(meta["fields"], row, strict=True))), shape) for shape, *row in rows
        ]
        yield name, meta["crs"], features


def _plain(properties: dict[str, Any]) -> dict[str, Any]:
    """With None for every kind of empty value."""
    return {
        "_".join(key.lower().split()): None if str(value).strip() in ("", "nan") else value
        for key, value in properties.items()
    }


def _parts(geometry: Any) -> list[Any]:
    """Each point or polygon is an object. The stretches of a line are one."""
    if geometry is None:
        raise Broken("geometry is missing or damaged")
    if geometry.is_empty:
        raise Broken("geometry is empty")
    if geometry.geom_type in ("MultiPoint", "MultiPolygon", "GeometryCollection"):
        return [part for member in geometry.geoms if not member.is_empty for part in _parts(member)]
    return [geometry]


class _Labeller:
    """A feature's class is under a key such as `class`, else under `name`, else it is the layer's."""

    def __init__(self, source: Source, layer: Layer, features: list[_Feature]) -> None:
        self._source, self._legend = source, given_legend(source)
        filled = {
            key
            for feature in features
            for key, value in feature.properties.items()
            if value is not None and not (key == "type" and str(value).lower() in _SAY_NOTHING)
        }
        self._keys = [key for key in _CLASS_KEYS if key in filled]
        if "name" in filled and not self._legend and self._keys == ["class_id"]:
            self._keys = []
        self._own, is_a_class = _class_of_layer(source, layer)
        names = [name for feature in features if (name := _name(feature.properties))]
        # In schools.geojson, "St Mary's" and "Hill Primary" are two schools and not two classes.
        proper = 2 * len(set(names)) > len(names) and not all(map(str.islower, names))
        self._by_name = bool(names) and not (proper and (is_a_class or self._legend))
        self._needs_name = self._by_name and not is_a_class and not self._legend

    def label_of(self, properties: dict[str, Any]) -> str:
        if values := [properties[key] for key in self._keys if key in properties]:
            value = next((value for value in values if value is not None), "")
            if isinstance(value, list | dict):
                raise Broken("its class is a list or a mapping")
            if isinstance(value, int | float) or is_whole_number(value := str(value).strip()):
                return numbered_class(self._legend, float(value))
            return class_name(value)
        name = _name(properties)
        if self._needs_name or (name and (self._by_name or _KNOWN.knows(name))):
            return class_name(name)
        if self._legend:
            return class_name(next(iter(self._legend.values())))
        self._source.note(
            f"features that name no class are called {self._own!r}; --classes gives another name"
        )
        return self._own


def _name(properties: dict[str, Any]) -> str:
    """Without the number in "Tent 12"."""
    return re.sub(r"(^|[\s_#-]+)\d+$", "", str(properties.get("name") or "").strip())


def _class_of_layer(source: Source, layer: Layer) -> tuple[str, bool]:
    """A layer is usually named for what it holds: tents.shp, site3_tents.shp or trees/site3.shp.

    With it comes whether the name is surely that of a class.
    """
    words = [] if source.pictures.has_stem(layer.name) else _telling_words(source, layer.name)
    if words and (_KNOWN.knows(words[-1]) or canonical(words[-1]) != words[-1]):
        return class_name(" ".join(words)), True
    folder = folder_of(layer.file)
    if known := next(filter(_KNOWN.knows, reversed(words_of(source.shown(f"{folder}/")))), None):
        return class_name(known), False
    # In tents/site3.shp, beside latrines/site3.shp.
    named = [] if folder == source.root else _telling_words(source, name_of(folder))
    named = named if named and canonical(named[-1]) != named[-1] else []
    return class_name(" ".join(words or named) or "object"), False


def _telling_words(source: Source, name: str) -> list[str]:
    words = words_in(name.removeprefix(source.pictures.stem_leading(name)))
    kept = [
        word
        for word in words
        if canonical(word.rstrip("0123456789")) not in _SAY_NOTHING and not split_in(word)
    ]
    return words_in(re.sub(r"[\d ]+$|^(\d{4,} )+", "", " ".join(kept)))
