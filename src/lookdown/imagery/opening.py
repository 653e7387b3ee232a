import logging
import os
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import imagesize
from PIL import Image

from lookdown.core.errors import PictureError
from lookdown.imagery.flight import Flight, camera_of, flight_of, time_of
from lookdown.imagery.listing import UNREAD_SUFFIXES
from lookdown.imagery.photo import Photo, orientation, upright_size
from lookdown.imagery.picture import Picture, Size

PictureSource = str | os.PathLike[str] | Image.Image
PILLOW_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP")  # JPEG includes DJI's MPO
_VIDEO = re.compile(rb"\0...(?:ftyp(?!avi|hei|hev|mif|msf|crx|jp2)|moov|mdat|wide|free)", re.DOTALL)
"""HEIC, AVIF and some raw photos are in the same container."""
# Pillow would complain aloud of a TIFF with many bands, which GDAL then reads.
logging.getLogger("PIL.TiffImagePlugin").addHandler(logging.NullHandler())


class LabelledPath(type(Path())):  # type: ignore[misc]
    """A dataset's picture. It is never flipped to north, since labels refer to the stored pixels."""


def open_picture(source: PictureSource, bands: Sequence[int] | None = None) -> Picture:
    """Open a file or a Pillow image. `bands` are 1-based: one for grey, or those of `LIGHTS`."""
    if isinstance(source, Image.Image):
        return Photo(source, str(getattr(source, "filename", "") or "image"), bands, None)
    picture = _open_file(Path(source), bands)
    picture.as_stored = isinstance(source, LabelledPath)
    return picture


def _open_file(path: Path, bands: Sequence[int] | None) -> Picture:
    if is_video(path):
        from lookdown.imagery.video.decoding import Video

        return Video(path)
    header = _header(path)
    if header is not None and not _needs_gdal(header) and len(bands or ()) <= 3:
        return Photo(header, str(path), bands, path)
    from lookdown.imagery.raster import Raster

    taken, camera = (time_of(header), camera_of(header)) if header else (None, None)
    raster = Raster(path, bands, _closing_flight(header))
    raster.taken, raster.camera = taken, camera
    return raster


def picture_size(path: Path) -> Size:
    """Upright width and height, from the header alone."""
    if path.suffix.lower() in (".jpg", ".jpeg"):
        with suppress(OSError, ValueError):  # twice as fast as Pillow, which is left to name any fault
            width, height = imagesize.get(path)
            if width > 0 and height > 0:
                return width, height
    if (header := _header(path)) is not None:
        with header:
            return upright_size(header)
    with open_picture(path) as picture:
        return picture.size


def read_flight(path: Path) -> Flight | None:
    return _closing_flight(_header(path))


def is_video(path: Path) -> bool:
    return bool(_VIDEO.match(first_bytes(path, 12)))


def first_bytes(path: Path, count: int) -> bytes:
    """Refuses a file that is missing, unreadable or empty."""
    try:
        with path.open("rb") as file:
            start = file.read(count)
    except OSError as error:
        raise PictureError(f"{path}: {error.strerror}") from None
    if not start:
        raise PictureError(f"{path}: the file is empty")
    return start


def _header(path: Path) -> Image.Image | None:
    """The file as Pillow sees it, not yet decoded; None if it is left to GDAL to open or refuse."""
    start, formats = first_bytes(path, 8), list(PILLOW_FORMATS)
    if path.suffix.lower() in UNREAD_SUFFIXES and not start.startswith((b"\xff\xd8", b"\x89PNG")):
        # A raw file is a TIFF, and would open as its small preview.
        raise PictureError(f"{path}: {path.suffix} files cannot be read; export it as a JPEG or a TIFF")
    if start.endswith(b"ftyp"):
        from pi_heif import register_heif_opener

        register_heif_opener()
        formats = ["AVIF", "HEIF"]
    try:
        with warnings.catch_warnings(action="ignore"):
            return Image.open(path, formats=formats)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None


def _needs_gdal(header: Image.Image) -> bool:
    if header.format == "TIFF":
        return orientation(header) == 1 and header.mode not in ("CMYK", "1", "LAB")
    # Pillow keeps only the high byte of 16-bit colour, which leaves most sensors' data black.
    return header.format == "PNG" and any(";16" in str(tile.args) for tile in getattr(header, "tile", ()))


def _closing_flight(header: Image.Image | None) -> Flight | None:
    if header is None:
        return None
    with header:
        return flight_of(header)
