"""Refuses a file that is no self-contained picture, or too large a one, before any pixel is decoded."""

import re
from pathlib import Path

from lookdown.imagery import picture_size
from lookdown.imagery.opening import first_bytes, is_video
from lookdown.imagery.raster import open_dataset, past_limits
from lookdown.web.limits import Limits, Refusal

_TIFF = re.compile(rb"II[*+]\0|MM\0[*+]")
_JPEG_2000 = re.compile(rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51")
_PHOTO = re.compile(rb"\xff\xd8\xff|\x89PNG\r\n\x1a\n|BM|RIFF....WEBP", re.DOTALL)


def screen(path: Path, limits: Limits | None) -> None:
    """Without `limits`, any size will do."""
    start = first_bytes(path, 4096)
    if b"<vrtdataset" in start.lower():  # GDAL looks for this anywhere in the header, whatever comes first
        raise _points_elsewhere(path, "a VRT")
    if _TIFF.match(start) or _JPEG_2000.match(start):
        _screen_mosaic(path, limits)
    elif is_video(path):
        return  # its frames are checked as it is opened
    elif not _PHOTO.match(start):
        raise Refusal(
            415, f"{path}: not a JPEG, PNG, TIFF, JPEG 2000, WebP or BMP image, or an MP4 or MOV video"
        )
    elif limits:
        _check_pixels(path, *picture_size(path), limits.photo_pixels)


def _screen_mosaic(path: Path, limits: Limits | None) -> None:
    with open_dataset(path) as dataset:
        if dataset.tags(ns="OVERVIEWS"):
            raise _points_elsewhere(path, "its overview tag")
        if limits:
            _check_pixels(path, dataset.width, dataset.height, limits.mosaic_pixels)
            if fault := past_limits(dataset):
                raise Refusal(413, f"{path}: {fault}")


def _check_pixels(path: Path, width: int, height: int, limit: int) -> None:
    if width * height > limit:
        raise Refusal(
            413, f"{path}: {width:,} x {height:,} pixels is past the limit of {limit:,} for this format"
        )


def _points_elsewhere(path: Path, what: str) -> Refusal:
    return Refusal(415, f"{path}: {what} points at other files; make one GeoTIFF of it with gdal_translate")
