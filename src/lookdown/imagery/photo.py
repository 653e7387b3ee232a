from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import ExifTags, Image

from lookdown.core.boxes import Box
from lookdown.core.errors import PictureError, first_line
from lookdown.imagery.colours import Stretch, checked_bands
from lookdown.imagery.flight import camera_of, flight_of, header_exif, time_of
from lookdown.imagery.picture import Picture, Size, Unplaced, Window
from lookdown.imagery.sidecars import placing_files

if TYPE_CHECKING:
    from lookdown.imagery.georeference import Georeference

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def orientation(image: Image.Image) -> int:
    tag = header_exif(image).get(ExifTags.Base.Orientation)
    return tag if tag in _UPRIGHT else 1


def _pending_turn(image: Image.Image) -> int:
    return 1 if image.format == "TIFF" else orientation(image)  # Pillow turns a TIFF by itself


def upright_size(image: Image.Image) -> Size:
    return (image.height, image.width) if _pending_turn(image) >= 5 else image.size


class Photo(Picture):
    """A picture small enough for Pillow to decode whole."""

    def __init__(self, image: Image.Image, name: str, bands: Sequence[int] | None, path: Path | None) -> None:
        self.name, self.size, self.flight = name, upright_size(image), flight_of(image)
        self.taken, self.camera = time_of(image), camera_of(image)
        self._image, self._path, self._turn = image, path, _pending_turn(image)
        self._bands = checked_bands(bands, len(image.getbands()), name) if bands else None

    def close(self) -> None:
        if self._path:  # a caller's own image stays open
            self._image.close()

    def _stored_georeference(self) -> "Georeference | None":
        if not (self._path and any(map(Path.exists, placing_files(self._path)))):
            return None
        if orientation(self._image) != 1:
            raise Unplaced("It has a rotation tag, which its map coordinates take no account of.")
        from lookdown.imagery.raster import stored_georeference

        return stored_georeference(self._path)

    def _read(self, box: Box, size: Size) -> Window:
        rgb, valid = self._pixels
        if size == (box.width, box.height):
            part = rgb.crop(box)
        else:
            part = rgb.resize(size, Image.Resampling.LANCZOS, box, reducing_gap=2)
        mask = None if valid is None else np.asarray(valid.resize(size, Image.Resampling.NEAREST, box))
        return Window(part, mask)

    @cached_property
    def _pixels(self) -> tuple[Image.Image, Image.Image | None]:
        image = self._image
        try:
            image.load()
        except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:
            raise PictureError(f"{self.name}: the image is damaged: {first_line(error)}") from None
        except MemoryError:  # a damaged length can ask for gigabytes
            raise PictureError(f"{self.name}: there is not enough memory to decode it") from None
        if self._turn != 1:
            image = image.transpose(_UPRIGHT[self._turn])
        if image.mode.startswith(("I", "F")):
            values = np.asarray(image)
            valid = np.isfinite(values)
            grey = Stretch.fit(values[valid][None])(values[None])[0] if valid.any() else valid
            return Image.fromarray(grey).convert("RGB"), Image.fromarray(valid)
        if image.has_transparency_data:
            image = image.convert("RGBA")
        colour = image
        if self._bands and len(image.getbands()) > 2:
            colour = Image.merge("RGB", [image.getchannel(band - 1) for band in (self._bands * 3)[:3]])
        if image.mode != "RGBA":
            return colour if colour.mode == "RGB" else colour.convert("RGB"), None
        mask = Image.fromarray(np.asarray(image.getchannel("A")) > 0)
        return Image.composite(colour.convert("RGB"), Image.new("RGB", image.size), mask), mask
