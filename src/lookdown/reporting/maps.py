"""Maps as inline SVG, with true north up. The pictures themselves are the background."""

import io
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, product
from typing import Any

import numpy as np
import shapely
from PIL import Image
from pyproj import Transformer

from lookdown.core.boxes import Box
from lookdown.core.errors import LookdownError
from lookdown.imagery import Picture, open_picture
from lookdown.imagery.georeference import EARTH, WGS84, Floats, Georeference, local_crs
from lookdown.imagery.zones import Zone
from lookdown.reporting.plots import data_url

WIDTH, MOST_HEIGHT = 720, 460
_SHARPNESS = 2
"""Pixels of background to a unit of the SVG, for print."""
_MOST_DRAWN = 100
"""A larger survey is shown by its footprints, since each photo would have to be decoded."""
_MOST_NAMED = 60
_SAME_SITE, _FLAT_ENOUGH = 10_000, 2_000_000
"""In metres."""


@dataclass(frozen=True)
class Footprint:
    image: str
    georeference: Georeference
    bounds: Box
    centre: tuple[float, float]
    """Longitude and latitude."""
    across: float
    """Metres from corner to corner."""

    @classmethod
    def of(cls, image: str, georeference: Georeference | None, bounds: Box) -> "Footprint | None":
        """None if it has no place, or shows so much of the globe that no one scale holds."""
        if not georeference:
            return None
        x, y = bounds.centre
        lons, lats = georeference.to_lonlat([0, x, 2 * x], [0, y, 2 * y])
        across = EARTH.line_length(lons, lats)
        if not (0 < across < _FLAT_ENOUGH and np.isfinite(georeference.outline(bounds)).all()):
            return None
        return cls(image, georeference, bounds, (float(lons[1]), float(lats[1])), across)

    def is_near(self, other: "Footprint") -> bool:
        apart = EARTH.inv(*self.centre, *other.centre)[2]
        return bool(apart < _SAME_SITE + self.across + other.across)


def sites(footprints: Sequence[Footprint]) -> list[list[Footprint]]:
    """Pictures that are too far apart to be seen on one map get one each."""
    found: list[list[Footprint]] = []
    for footprint in footprints:
        if site := next((site for site in found if footprint.is_near(site[0])), None):
            site.append(footprint)
        else:
            found.append([footprint])
    return found


class Map:
    """What the template "map.html" draws. It frames the zones, or else the pictures."""

    def __init__(self, footprints: Sequence[Footprint], zones: Sequence[Zone] = ()) -> None:
        self.footprints = footprints
        lon, lat = footprints[0].centre
        self._crs = local_crs(lon, lat)
        self._to_metres = Transformer.from_crs(WGS84, self._crs, always_xy=True)
        self._to_degrees = partial(self._to_metres.transform, direction="INVERSE")
        self._outlines = [self._on_ground(one, one.bounds) for one in footprints]
        covered = shapely.union_all(self._outlines)
        self._zones = [
            (name, shape) for name, shape in _in_crs(zones, self._crs) if shape.intersection(covered).area
        ]
        framed = [shape.intersection(covered.envelope) for _, shape in self._zones] or [covered]
        west, south, east, north = shapely.total_bounds(framed)
        self._scale = 0.88 / max((east - west) / WIDTH, (north - south) / MOST_HEIGHT, 1e-9)
        self.width, self.height = WIDTH, round(max((north - south) * self._scale / 0.88, MOST_HEIGHT / 2))
        self._middle = np.array([west + east, south + north]) / 2
        self.longitude, self.latitude = self._to_degrees(*self._middle)

    def _on_ground(self, footprint: Footprint, box: Box) -> Any:
        edge = shapely.segmentize(shapely.box(*box), max(box.width, box.height) / 4)
        return shapely.make_valid(shapely.transform(edge, lambda pixels: self._metres(footprint, pixels)))

    def _metres(self, footprint: Footprint, pixels: Floats) -> Floats:
        return np.column_stack(self._to_metres.transform(*footprint.georeference.to_lonlat(*pixels.T)))

    def _on_page(self, metres: Floats) -> Floats:
        return np.asarray((metres - self._middle) * [self._scale, -self._scale] + self._half)

    @property
    def _half(self) -> Floats:
        return np.array([self.width, self.height]) / 2

    def _path(self, shape: Any) -> str:
        rings = shapely.get_rings(shapely.get_parts(shapely.simplify(shape, 0.3 / self._scale)))
        lines = (self._on_page(shapely.get_coordinates(ring)) for ring in rings)
        return "".join("M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in line) + "Z" for line in lines)

    @property
    def outlines(self) -> list[str]:
        return list(map(self._path, self._outlines))

    @property
    def zones(self) -> list[str]:
        return [self._path(shape) for _, shape in self._zones]

    @property
    def zone_names(self) -> list[tuple[str | int, Floats]]:
        frame = shapely.box(
            *(self._middle - self._half / self._scale), *(self._middle + self._half / self._scale)
        )
        named = self._zones if len(self._zones) <= _MOST_NAMED else []
        spots = ((name, shape.intersection(frame).point_on_surface()) for name, shape in named)
        return [(name, self._on_page(shapely.get_coordinates(spot))[0].round(1)) for name, spot in spots]

    def regions(self, boxes: Mapping[str, Sequence[Box]]) -> list[str]:
        """`boxes` are each image's, in its pixels."""
        return [
            self._path(self._on_ground(one, box))
            for one in self.footprints
            for box in boxes.get(one.image, ())
        ]

    def dots(self, boxes: Mapping[str, Sequence[Box]]) -> str:
        """One path of empty lines with round ends, which stays small for 50,000 of them."""
        return "".join(
            f"M{x:.1f},{y:.1f}h0"
            for one in self.footprints
            if boxes.get(one.image)
            for x, y in self._on_page(self._metres(one, np.array([box.centre for box in boxes[one.image]])))
        )

    @property
    def scale_bar(self) -> tuple[float, str]:
        """Its length on the page, and on the ground."""
        most = WIDTH / 4 / self._scale
        power = 10 ** math.floor(math.log10(most))
        metres = max(step * power for step in (1, 2, 5) if step * power <= most)
        return round(metres * self._scale, 1), f"{metres / 1000:g} km" if metres >= 1000 else f"{metres:g} m"

    def background(self, bands: Sequence[int] | None) -> str | None:
        if len(self.footprints) > _MOST_DRAWN:
            return None
        canvas = Image.new("RGB", (self.width * _SHARPNESS, self.height * _SHARPNESS), "#f1f3f5")
        for footprint, outline in sorted(
            zip(self.footprints, self._outlines, strict=True), key=lambda pair: -pair[1].area
        ):
            corners = self._on_page(shapely.get_coordinates(outline)) * _SHARPNESS
            area = Box(*np.floor(corners.min(0)), *np.ceil(corners.max(0))).within(Box(0, 0, *canvas.size))
            if area:
                with (
                    suppress(LookdownError),
                    open_picture(footprint.image, bands) as picture,
                ):  # its outline stays
                    warped = self._warped(picture, footprint.georeference, area)
                    canvas.paste(warped, (int(area.x1), int(area.y1)), warped)
        encoded = io.BytesIO()
        canvas.save(encoded, "JPEG", quality=80)
        return data_url(encoded.getvalue(), "image/jpeg")

    def _warped(self, picture: Picture, georeference: Georeference, area: Box) -> Image.Image:
        """What the picture shows of this `area` of the background, cell by cell."""
        size = int(area.width), int(area.height)
        xs, ys = (np.unique(np.linspace(0, side, 17).astype(int)).tolist() for side in size)
        knots = list(product(xs, ys))
        on_page = (np.array(knots) + area[:2]) / _SHARPNESS
        metres = (on_page - self._half) / [self._scale, -self._scale] + self._middle
        pixels = np.column_stack(georeference.to_pixels(*self._to_degrees(*metres.T)))
        part = picture.clip(Box(*pixels.min(0), *pixels.max(0)))
        window = picture.read(part, max(size))
        source = window.image.convert("RGBA")
        if window.valid is not None:
            source.putalpha(Image.fromarray(window.valid).convert("L"))
        at = dict(zip(knots, (pixels - part[:2]) * source.size / (part.width, part.height), strict=True))
        mesh = [
            ((x1, y1, x2, y2), (*at[x1, y1], *at[x1, y2], *at[x2, y2], *at[x2, y1]))
            for (x1, x2), (y1, y2) in product(pairwise(xs), pairwise(ys))
        ]
        return source.transform(size, Image.Transform.MESH, mesh, Image.Resampling.BILINEAR)


def _in_crs(zones: Sequence[Zone], crs: str) -> list[tuple[str | int, Any]]:
    moves = {own: Transformer.from_crs(own, crs, always_xy=True) for own in {zone.crs for zone in zones}}
    shapes = []
    for zone in zones:
        shape = shapely.from_wkb(zone.wkb)
        shape = shapely.segmentize(shape, shape.length / 32)
        points = np.column_stack(moves[zone.crs].transform(*shapely.get_coordinates(shape).T))
        if np.isfinite(points).all():
            shapes.append((zone.name, shapely.make_valid(shapely.set_coordinates(shape, points))))
    return shapes


def overlap(zones: Sequence[Zone]) -> bool:
    """Whether they share more ground than the slivers along a common edge."""
    shapes = [shape for _, shape in _in_crs(zones, zones[0].crs)]
    return bool(shapely.area(shapes).sum() > 1.001 * shapely.union_all(shapes).area)
