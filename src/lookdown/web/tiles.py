"""A picture of any size as a pyramid of JPEG tiles."""

import io
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

from cachetools import LRUCache
from fastapi import APIRouter, Query, Response
from fastapi import Path as InPath
from PIL import Image

from lookdown.core.boxes import Box
from lookdown.imagery.picture import Window
from lookdown.imagery.raster import Raster, open_dataset
from lookdown.web.limits import Refusal
from lookdown.web.overviews import REDUCTION, write_reduced
from lookdown.web.pictures import File, OpenPictures, Shown, short_hash

SIDE = 512
THUMBNAIL_SIDE = 384
BACKGROUND = "#14181f"
_NEEDS_OVERVIEWS = 25_000_000
"""Pixels. Below it, reading all of them for a distant view is quick enough."""
_CACHE_BYTES = 64 << 20
_MOST_REDUCED = 32
Time = Annotated[float | None, Query(ge=0, le=1e6, description="In a video, the second of the frame")]
Before = Annotated[str | None, Query(description="Show this earlier image instead, on the same grid")]


class Tiles:
    """It opens the pictures for itself, so the map never waits for a model."""

    def __init__(self, scratch: Path, bands: Sequence[int] | None = None) -> None:
        self._scratch, self.pictures, self._copies = scratch, OpenPictures(bands), OpenPictures(None)
        self._made: LRUCache[tuple[str, int, int, int], bytes] = LRUCache(_CACHE_BYTES, len)
        self._lock, self._reducing = threading.Lock(), threading.Lock()

    def tile(self, file: File, level: int, column: int, row: int) -> bytes:
        """Level 0 is full detail, and each further one halves it."""
        return self._cached((file.version, level, column, row), lambda: self._tile(file, level, column, row))

    def thumbnail(self, file: File) -> bytes:
        return self._cached(
            (file.version, -1, 0, 0), lambda: _on_background(self._read(file, None, THUMBNAIL_SIDE))
        )

    def _cached(self, key: tuple[str, int, int, int], make: Callable[[], Image.Image]) -> bytes:
        with self._lock:
            content = self._made.get(key)
        if content is None:
            make().save(encoded := io.BytesIO(), "JPEG", quality=90, subsampling=0)
            with self._lock:
                content = self._made[key] = encoded.getvalue()
        return content

    def _tile(self, file: File, level: int, column: int, row: int) -> Image.Image:
        span = SIDE << level
        with self.pictures.using(file) as picture:
            box = Box(column * span, row * span, (column + 1) * span, (row + 1) * span).within(picture.bounds)
        if box is None:
            raise Refusal(404, "the tile is outside the image")
        side = max(1, round(max(box.width, box.height) / 2**level))
        tile = Image.new("RGB", (SIDE, SIDE), BACKGROUND)
        tile.paste(_on_background(self._read(file, box, side)))
        return tile

    def _read(self, file: File, box: Box | None, side: int) -> Window:
        with self.pictures.using(file) as picture:
            box = box or picture.bounds
            distant = max(box.width, box.height) > side * (REDUCTION - 1)
            if not (distant and isinstance(picture, Raster) and picture.bounds.area > _NEEDS_OVERVIEWS):
                return picture.read(box, side)
            copy = File(self._scratch / f"{file.path.name[:32]}-{file.version}.reduced", file.version)
            if not copy.path.exists():
                with open_dataset(file.path) as dataset:
                    if dataset.overviews(1):
                        return picture.read(box, side)
                self._reduce(picture, copy.path)
        with self._copies.using(copy) as reduced:
            return reduced.read(Box(*(value / REDUCTION for value in box)), side, enlarge=True)

    def _reduce(self, picture: Raster, path: Path) -> None:
        with self._reducing:
            copies = sorted(self._scratch.glob("*.reduced"), key=lambda copy: copy.stat().st_mtime)
            for old in copies[:-_MOST_REDUCED]:
                old.unlink()
            if path not in copies:
                write_reduced(picture, path, THUMBNAIL_SIDE)


def _on_background(window: Window) -> Image.Image:
    if window.valid is None:
        return window.image
    ground = Image.new("RGB", window.image.size, BACKGROUND)
    return Image.composite(window.image, ground, Image.fromarray(window.valid))


def tile_routes(tiles: Tiles, find: Callable[[str], Shown]) -> APIRouter:
    routes = APIRouter(prefix="/v1/images/{image}", tags=["images"], default_response_class=Response)

    def jpeg(make: Callable[[File], bytes], image: str, time: float | None, before: str | None) -> Response:
        shown, earlier = find(image), find(before) if before else None
        file = shown.file
        if earlier:
            file = File(earlier.file.path, short_hash(earlier.file.version + file.version), onto=file.path)
        elif time is not None:
            file = File(file.path, f"{file.version}@{time}", time)
        with shown.naming(), (earlier or shown).naming():
            return Response(make(file), media_type="image/jpeg")

    @routes.get("/tiles/{level}/{column}/{row}")
    def tile(
        image: str,
        level: Annotated[int, InPath(ge=0, le=20)],
        column: int,
        row: int,
        time: Time = None,
        before: Before = None,
    ) -> Response:
        """A JPEG of 512 x 512 pixels. Level 0 is full detail, and each further level halves it."""
        return jpeg(lambda file: tiles.tile(file, level, column, row), image, time, before)

    @routes.get("/thumbnail")
    def thumbnail(image: str, time: Time = None, before: Before = None) -> Response:
        """The whole image as a small JPEG."""
        return jpeg(tiles.thumbnail, image, time, before)

    return routes
