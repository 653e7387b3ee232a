"""The permitted pictures, each with the classes that its pixels may have."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from PIL import Image
from rasterio.features import geometry_mask

from lookdown.imagery import open_picture
from lookdown.imagery.zones import read_zones

CLASSES = ("water", "building", "road", "tree", "low vegetation", "bare ground", "pavement", "other")
BIT = {name: 1 << number for number, name in enumerate(CLASSES)}
DUBAI = {
    "building": ("building",),
    "land": ("bare ground", "pavement"),
    "road": ("road",),
    "vegetation": ("tree", "low vegetation"),
    "water": ("water",),
}
ZOOMS = {"buildings": 1, "survey": 0.5, "aerial-cars": 0.8, "rsvqa-hr": 1, "dubai-seg": 1.5}
"""At which a set's pictures are looked at, if not twice their size."""


@dataclass
class Labelled:
    name: str
    pixels: np.ndarray
    allowed: np.ndarray
    """A bit for each class; 0 where nothing is known."""
    likeliest: np.ndarray | None = None

    @property
    def source(self):
        return self.name.split("/")[0]

    @property
    def zoom(self):
        return ZOOMS.get(self.source, 2)


def labelled_pictures(data: Path) -> Iterator[Labelled]:
    for line in (Path(__file__).parent / "strokes.jsonl").read_text().splitlines():
        yield _stroked(data, **json.loads(line))
    for path in sorted(data.glob("ucmerced/*/forest/*"))[::4]:
        yield _stroked(data, str(path.relative_to(data)), [["tree", 400, 128, 128]])
    palette = json.loads((data / "dubai-seg/palette.json").read_text())
    for path in sorted(data.glob("dubai-seg/images/*")):
        mask = _pixels(data / "dubai-seg/masks" / f"{path.stem}.png")
        allowed = np.zeros(mask.shape[:2], np.uint8)
        for name, classes in DUBAI.items():
            allowed[(mask == palette[name]["rgb"]).all(-1)] = sum(BIT[one] for one in classes)
        yield Labelled(str(path.relative_to(data)), _pixels(path), allowed)


def building_mask(path: Path) -> np.ndarray:
    with open_picture(path) as picture:
        return _covered([zone.on(picture) for zone in read_zones(path.with_suffix(".geojson"))], picture.size)


def _stroked(data: Path, image: str, strokes: list, all_buildings: bool = False) -> Labelled:
    """A stroke is a class, a width, and the points of its line. With no width, it is a polygon."""
    pixels = _pixels(data / image)
    allowed = np.zeros(pixels.shape[:2], np.uint8)
    for name, width, *numbers in strokes:
        points = np.reshape(numbers, (-1, 2))
        if len(points) == 1:
            shape = shapely.Point(points[0]).buffer(width / 2)
        elif width:
            shape = shapely.LineString(points).buffer(width / 2, cap_style="flat")
        else:
            shape = shapely.Polygon(points)
        allowed[_covered([shape], allowed.shape[::-1])] = BIT[name]
    if all_buildings:
        allowed[allowed == 0] = 255 - BIT["building"]
    if image.startswith("buildings/"):
        allowed[allowed == 0] = 255 - BIT["building"] - BIT["water"]
        allowed[building_mask(data / image)] = BIT["building"]
    return Labelled(image, pixels, allowed)


def _covered(shapes, size):
    return geometry_mask(shapes, size[::-1], (1, 0, 0, 0, 1, 0), invert=True)


def _pixels(path: Path) -> np.ndarray:
    return np.array(Image.open(path).convert("RGB"))
