import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from lookdown.core.boxes import Box
from lookdown.core.errors import PictureError
from lookdown.imagery.flight import Flight

if TYPE_CHECKING:
    from lookdown.imagery.georeference import Georeference

Size = tuple[int, int]
CHUNK_SIDE = 2048


class Unplaced(Exception):
    """Says, in a sentence, why a picture has no place on the ground."""


@dataclass(frozen=True, slots=True)
class Window:
    image: Image.Image
    """RGB, black where there is no data."""
    valid: NDArray[np.bool_] | None
    """Where there is data; None if everywhere."""

    @property
    def valid_share(self) -> float:
        return 1.0 if self.valid is None else np.count_nonzero(self.valid) / self.valid.size

    @property
    def blank(self) -> bool:
        """It has no data, or is all one colour, so there is nothing to find in it."""
        return self.valid_share == 0 or all(low == high for low, high in self.image.getextrema())  # type: ignore[misc]

    def flipped(self, across: bool, down: bool) -> "Window":
        image = ImageOps.mirror(self.image) if across else self.image
        valid = None if self.valid is None else self.valid[:: 1 - 2 * down, :: 1 - 2 * across]
        return Window(ImageOps.flip(image) if down else image, valid)


class Picture(ABC):
    """An upright picture that is read a window at a time."""

    name: str
    size: Size
    flight: Flight | None = None
    taken: datetime | None = None
    camera: str | None = None
    is_video = False
    as_stored = False
    """Leave a raster that is stored mirrored or bottom-up as it is."""
    _last_view: tuple[tuple[Box | None, int], Image.Image] | None = None

    @abstractmethod
    def _read(self, box: Box, size: Size) -> Window:
        """Before any flip."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _stored_georeference(self) -> "Georeference | None": ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def bounds(self) -> Box:
        return Box(0, 0, *self.size)

    @cached_property
    def _on_map(self) -> "Georeference | str | None":
        try:
            return self._stored_georeference()
        except Unplaced as reason:
            return str(reason)

    @cached_property
    def flips(self) -> tuple[bool, bool]:
        """Of the columns, and of the rows."""
        if self.as_stored or self._on_map is None or isinstance(self._on_map, str):
            return False, False
        from lookdown.imagery.map_placing import flips_to_north

        return flips_to_north(self._on_map, self.size)

    @cached_property
    def _place(self) -> "Georeference | str":
        if self._on_map and not isinstance(self._on_map, str):
            return self._on_map.flipped(self.size, *self.flips)
        if self.flight is None:
            return self._on_map or "The file has no map coordinates, and no position of a camera."
        from lookdown.imagery.camera_placing import from_flight

        try:
            return from_flight(self.flight, self.size)
        except Unplaced as reason:
            return self._on_map or str(reason)

    @cached_property
    def georeference(self) -> "Georeference | None":
        return None if isinstance(self._place, str) else self._place

    @cached_property
    def resolution(self) -> float | None:
        """Metres a pixel at its centre, along the coarser side."""
        metres = max(self.georeference.resolution(*self.bounds.centre)) if self.georeference else math.nan
        return metres if 0 < metres < math.inf else None

    @property
    def why_unplaced(self) -> str | None:
        """A sentence, if there is no georeference."""
        return self._place if isinstance(self._place, str) else None

    @property
    def lights(self) -> dict[str, int]:
        """The band of each of `LIGHTS` that it is known to have."""
        return {"red": 1, "green": 2, "blue": 3}

    def index(self, name: str, box: Box, size: Size) -> NDArray[np.float32]:
        """One of `INDEXES`, if it has the lights. NaN where it has no value."""
        raise NotImplementedError

    def covered_area(self, region: Box | None = None) -> float | None:
        """Square metres of ground that the region has data for."""
        box = self.clip(region)
        return self.georeference.area(box, self.read(box, CHUNK_SIDE).valid) if self.georeference else None

    def stored_box(self, box: Box) -> Box:
        """Where `box` lies for a program that knows nothing of maps."""
        (across, down), (width, height) = self.flips, self.size
        x1, x2 = (width - box.x2, width - box.x1) if across else (box.x1, box.x2)
        y1, y2 = (height - box.y2, height - box.y1) if down else (box.y1, box.y2)
        return Box(x1, y1, x2, y2)

    def clip(self, region: Box | None) -> Box:
        """The whole pixels of `region` that lie in the picture."""
        if region is None:
            return self.bounds
        shown = ",".join(f"{value:g}" for value in region)
        if not all(map(math.isfinite, region)) or region.width <= 0 or region.height <= 0:
            raise PictureError(f"{self.name}: region {shown} is not x1,y1,x2,y2 with x1 < x2 and y1 < y2")
        inside = region.within(self.bounds)
        if inside is None:
            width, height = self.size
            raise PictureError(f"{self.name}: region {shown} is outside the {width} x {height} image")
        return Box(math.floor(inside.x1), math.floor(inside.y1), math.ceil(inside.x2), math.ceil(inside.y2))

    def read(self, region: Box | None = None, side: int | None = None, enlarge: bool = False) -> Window:
        """The region, reduced (or on request enlarged) so that its longest side is `side`."""
        box = self.clip(region)
        scale = side / max(box.width, box.height) if side else 1
        scale = scale if enlarge else min(1, scale)
        size = max(1, round(box.width * scale)), max(1, round(box.height * scale))
        return self._read(self.stored_box(box), size).flipped(*self.flips)

    def view(self, region: Box | None = None, side: int = 1024) -> Image.Image:
        """Like `read`, for a region that must have something in it."""
        if self._last_view is None or self._last_view[0] != (region, side):
            window = self.read(region, side)
            if window.valid_share == 0:
                self.require_data(region)
            self._last_view = (region, side), window.image  # a follow-up question needs the same one
        return self._last_view[1].copy()

    def require_data(self, region: Box | None = None) -> None:
        if not any(self.read(chunk).valid_share for chunk in chunks(self.clip(region))):
            where = "the image" if self.clip(region) == self.bounds else "the region"
            raise PictureError(f"{self.name}: {where} has no valid pixel (all is transparent or nodata)")


def chunks(box: Box) -> Iterator[Box]:
    """Pieces of `box` that are each small enough to read at full detail."""
    for y in range(int(box.y1), int(box.y2), CHUNK_SIDE):
        for x in range(int(box.x1), int(box.x2), CHUNK_SIDE):
            yield Box(x, y, min(x + CHUNK_SIDE, box.x2), min(y + CHUNK_SIDE, box.y2))
