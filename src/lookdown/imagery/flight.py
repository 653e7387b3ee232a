import math
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from PIL import ExifTags, Image


@dataclass(frozen=True, slots=True)
class Flight:
    """What the camera recorded. Angles are in degrees; a pitch of -90 looks straight down."""

    longitude: float | None = None
    latitude: float | None = None
    altitude: float | None = None
    """Metres above the take-off point."""
    elevation: float | None = None
    """Metres above sea level, which says nothing about the height of the flight."""
    yaw: float | None = None
    pitch: float | None = None
    roll: float | None = None
    focal_pixels: float | None = None


def flight_of(image: Image.Image) -> Flight | None:
    exif = header_exif(image)
    gps, xmp = exif.get_ifd(ExifTags.IFD.GPSInfo), _xmp(image)
    longitude = _first(xmp.get("gpslongitude"), xmp.get("gpslongtitude"), _degrees(gps, "Longitude"))
    latitude = _first(xmp.get("gpslatitude"), _degrees(gps, "Latitude"))
    if longitude is None or latitude is None or abs(latitude) > 90 or longitude == latitude == 0:
        longitude = latitude = None  # cameras without a satellite fix write 0, 0
    elevation = _first(gps.get(ExifTags.GPS.GPSAltitude))
    if elevation and gps.get(ExifTags.GPS.GPSAltitudeRef) in (1, b"\x01"):
        elevation = -elevation
    altitude = _first(xmp.get("relativealtitude"))
    if longitude is None and altitude is None and elevation is None:
        return None
    return Flight(
        longitude=longitude,
        latitude=latitude,
        altitude=altitude,
        elevation=elevation,
        yaw=_first(xmp.get("gimbalyawdegree")),
        pitch=_first(xmp.get("gimbalpitchdegree")),
        roll=_first(xmp.get("gimbalrolldegree")),
        focal_pixels=_focal_pixels(image, exif, xmp),
    )


def time_of(image: Image.Image) -> datetime | None:
    """By the camera's clock. The tag DateTime is of no use: it says when the file was last saved."""
    written = header_exif(image).get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal)
    try:
        return datetime.strptime(str(written)[:19], "%Y:%m:%d %H:%M:%S")
    except ValueError:
        return None


def camera_of(image: Image.Image) -> str | None:
    names = (header_exif(image).get(tag, "") for tag in (ExifTags.Base.Make, ExifTags.Base.Model))
    return " ".join(dict.fromkeys(" ".join(map(str, names)).replace("\0", " ").split())) or None


def header_exif(image: Image.Image) -> Image.Exif:
    # A PNG's own getexif decodes every pixel, in case the tags come after them.
    return Image.Image.getexif(image)


def _xmp(image: Image.Image) -> dict[str, Any]:
    try:
        return _leaves(image.getxmp())
    except (SyntaxError, ValueError, LookupError, RecursionError):  # the pixels are none the worse for it
        return {}


def _focal_pixels(image: Image.Image, exif: Image.Exif, xmp: dict[str, Any]) -> float | None:
    camera = exif.get_ifd(ExifTags.IFD.Exif)
    width, height = (_first(camera.get(ExifTags.Base[f"ExifImage{side}"])) for side in ("Width", "Height"))
    turned = exif.get(ExifTags.Base.Orientation, 1) not in (0, 1)
    zoomed = (_first(camera.get(ExifTags.Base.DigitalZoomRatio)) or 1) > 1.01
    cropped = width and height and not math.isclose(width / height, image.width / image.height, rel_tol=0.01)
    if turned or zoomed or cropped:
        return None  # the pixels no longer line up with the recorded camera
    if calibrated := _first(xmp.get("calibratedfocallength")):
        centre = _first(xmp.get("calibratedopticalcenterx"))
        return calibrated * image.width / (2 * centre if centre else width or image.width)
    on_film = _first(camera.get(ExifTags.Base.FocalLengthIn35mmFilm))
    return on_film / 36 * max(image.size) if on_film else None


def _degrees(gps: dict[int, Any], axis: str) -> float | None:
    parts = gps.get(ExifTags.GPS[f"GPS{axis}"])
    if not isinstance(parts, tuple):
        return None
    sign = -1 if gps.get(ExifTags.GPS[f"GPS{axis}Ref"]) in ("S", "W") else 1
    return sign * sum(float(part) / 60**place for place, part in enumerate(parts))


def _first(*values: Any) -> float | None:
    """The first value that is a finite number."""
    for value in values:
        try:
            if math.isfinite(float(value)):
                return float(value)
        except (TypeError, ValueError):
            continue
    return None


def _leaves(tree: Any, key: str = "") -> dict[str, Any]:
    if isinstance(tree, dict):
        return {k: v for name, branch in tree.items() for k, v in _leaves(branch, name).items()}
    if isinstance(tree, list):
        return {k: v for branch in tree for k, v in _leaves(branch, key).items()}
    return {key.lower(): tree}
