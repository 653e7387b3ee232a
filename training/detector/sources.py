"""The pictures that the starter detector may learn from, and what is known of each."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from lookdown.datasets.load import load_annotations
from lookdown.imagery import open_picture
from lookdown.models.detectors.starter_network import CLASSES, VEHICLES

MODEL_LABELS = Path(__file__).with_name("model_labels.jsonl")
_COMMON = {*VEHICLES, "person", "building", "tree"}
_IN_TOWNS = {"swimming pool", "tennis court", "basketball court", "sports field", "running track", "bridge"}
_NAMES = {"minibus": "car", "other vehicle": "truck"}


@dataclass(eq=False)
class Sample:
    source: str
    path: Path
    window: tuple[int, int, int, int]
    shapes: list[tuple[str, shapely.Polygon]]
    unknown: list[tuple[str, shapely.Polygon]] = field(default_factory=list)
    """Ground that teaches nothing about a class."""
    oblique: bool = False
    sized: bool = True
    """Else its shapes only mark places."""

    @property
    def is_small(self) -> bool:
        """Several are laid side by side to fill a crop."""
        return self.window[2] - self.window[0] <= 256

    def not_labelled_for(self, names: set[str]) -> "Sample":
        self.unknown += [(name, shapely.box(*self.window)) for name in names]
        return self


@lru_cache(maxsize=700)
def pixels_of(path: Path) -> Image.Image:
    return Image.open(path).convert("RGB")


def oval(x1: float, y1: float, x2: float, y2: float) -> shapely.Polygon:
    """What an upright box most likely holds, which matters once it is turned."""
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    round_square = np.stack([np.cos(angles), np.sin(angles)], 1)
    round_square = np.sign(round_square) * np.abs(round_square) ** 0.8
    return shapely.Polygon(((x1 + x2, y1 + y2) + round_square * (x2 - x1, y2 - y1)) / 2)


def source_of(path: Path, data: Path) -> str:
    """The name by which it can be left out."""
    folder = path.relative_to(data).parts[0]
    if folder == "aerial-cars":
        return "minsk" if path.name.startswith("DJI") else "kit"
    return path.stem if folder == "buildings" else folder


def samples(data: Path) -> Iterator[Sample]:
    yield from _boxed(data, "aerial-cars", None, _COMMON - set(VEHICLES) | _IN_TOWNS)
    yield from _boxed(data, "hit-uav", "train", {"building", "tree", "bus"} | _IN_TOWNS)
    yield from _boxed(data, "urban-trees-rgb", "train", _COMMON - {"tree"} | _IN_TOWNS)
    yield from _buildings(data)


def model_labelled(data: Path) -> Iterator[Sample]:
    for row in map(json.loads, MODEL_LABELS.read_text().splitlines()):
        shapes, unknown = (
            [(name, _shape(name, one)) for name, each in row[key].items() for one in each if name in CLASSES]
            for key in ("shapes", "unknown")
        )
        path = data / row["image"]
        source = source_of(path, data)
        oblique = source in ("minsk", "hit-uav")
        yield Sample(source, path, tuple(row["window"]), shapes, unknown, oblique)


def _shape(name: str, numbers: list[float]) -> shapely.Polygon:
    if len(numbers) > 4:
        return shapely.Polygon(np.reshape(numbers, (-1, 2))).convex_hull
    return oval(*numbers)


def _boxed(data: Path, folder: str, split: str | None, unlabelled: set[str]) -> Iterator[Sample]:
    for picture in load_annotations(data / folder, split):
        named = [(_NAMES.get(one.label, one.label), oval(*one.box)) for one in picture.objects]
        source = source_of(Path(picture.image), data)
        yield Sample(
            source,
            Path(picture.image),
            (0, 0, picture.width, picture.height),
            [(name, shape) for name, shape in named if name in CLASSES],
            [(name, shapely.box(*box)) for box in picture.ignored for name in CLASSES],
            oblique=source in ("minsk", "hit-uav"),
            sized=folder != "urban-trees-rgb",
        ).not_labelled_for(unlabelled)


def _buildings(data: Path) -> Iterator[Sample]:
    for path in sorted((data / "buildings").glob("*.tif")):
        with open_picture(path) as picture:
            to_pixels, size = picture.georeference.to_pixels, picture.size
        features = json.loads(path.with_suffix(".geojson").read_text())["features"]
        outlines = [shapely.geometry.shape(one["geometry"]).convex_hull for one in features]
        shapes = [("building", shapely.transform(one, to_pixels, interleaved=False)) for one in outlines]
        yield Sample(path.stem, path, (0, 0, *size), shapes).not_labelled_for({*VEHICLES, "tree"})
