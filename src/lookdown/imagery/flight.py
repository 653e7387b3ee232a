"""What a camera wrote into a photo's EXIF and XMP tags."""

import math
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from PIL import ExifTags, Image

_FILM_DIAGONAL = math.hypot(36, 24)
_MILLIMETRES = {2: 25.4, 3: 10, 4: 1, 5: 0.001}
"""In each FocalPlaneResolutionUnit."""
_MEASURED_FOCAL_ERROR, EQUIVALENT_FOCAL_ERROR = 0.02, 0.07
_XMP_WRAPPERS = {"xmpmeta", "RDF", "Description", "Seq", "Bag", "Alt", "li"}
# The tags of yaw, pitch and roll, where a pitch of 0 is the horizon: DJI and Autel, Parrot, Skydio.
_GIMBALS = ("gimbal{}degree", "camera{}degree", "cameraorientationned.{}")
# The same where a pitch of 0 is straight down: Pix4D's Camera tags, which many makers write, and senseFly's.
_AIRFRAMES = (("yaw", "pitch", "roll"), ("heading", "pitchangle", "rollangle"))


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
    """About the camera's own axis."""
    focal_pixels: float | None = None
    focal_error: float = _MEASURED_FOCAL_ERROR
    """A share of the focal length."""
    bank: float | None = None
    """The aircraft's roll, if the camera is fixed to it."""
    fault: str | None = None
    """Why tags that the file does have cannot be used."""


class _Unusable(Exception):
    pass


def flight_of(image: Image.Image) -> Flight | None:
    exif = header_exif(image)
    gps, xmp = _directory(exif, ExifTags.IFD.GPSInfo), _xmp(image)
    found: dict[str, Any] = {"elevation": _first(gps.get(ExifTags.GPS.GPSAltitude))}
    if found["elevation"] and gps.get(ExifTags.GPS.GPSAltitudeRef) in (1, b"\x01"):
        found["elevation"] *= -1
    sensefly_height = xmp.get("height") if "pitchangle" in xmp else None
    found["altitude"] = _first(xmp.get("relativealtitude"), xmp.get("abovegroundaltitude"), sensefly_height)
    if not gps and found["altitude"] is None and "gpslatitude" not in xmp:
        return None
    for read in (lambda: _position(gps, xmp), lambda: _angles(xmp), lambda: _lens(image, exif, xmp)):
        try:
            found |= read()
        except _Unusable as fault:
            found.setdefault("fault", str(fault))
    return Flight(**found)


def time_of(image: Image.Image) -> datetime | None:
    """By the camera's clock. The tag DateTime is of no use: it says when the file was last saved."""
    written = _directory(header_exif(image), ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal)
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


def _directory(exif: Image.Exif, pointer: int) -> dict[int, Any]:
    try:
        return exif.get_ifd(pointer)
    except (ValueError, LookupError, TypeError):  # damaged tags, as below
        return {}


def _xmp(image: Image.Image) -> dict[str, Any]:
    try:
        return _leaves(image.getxmp())
    except (SyntaxError, ValueError, LookupError, RecursionError):  # the pixels are none the worse for it
        return {}


def _position(gps: dict[int, Any], xmp: dict[str, Any]) -> dict[str, float]:
    east, north = _degrees(gps, "Longitude", "EW"), _degrees(gps, "Latitude", "NS")
    longitude = _first(xmp.get("gpslongitude"), xmp.get("gpslongtitude"), east, xmp.get("longitude"))
    latitude = _first(xmp.get("gpslatitude"), north, xmp.get("latitude"))
    if longitude is None or latitude is None:
        if ExifTags.GPS.GPSLatitude in gps:
            raise _Unusable("Its GPS position is incomplete: it needs north or south, and east or west.")
        return {}
    if abs(latitude) > 90 or abs(longitude) > 360 or longitude == latitude == 0:
        raise _Unusable("The camera had no satellite fix.")
    return {"longitude": longitude, "latitude": latitude}


def _degrees(gps: dict[int, Any], axis: str, hemispheres: str) -> float | None:
    parts, written = gps.get(ExifTags.GPS[f"GPS{axis}"]), gps.get(ExifTags.GPS[f"GPS{axis}Ref"], "")
    letter = (written.decode("latin-1") if isinstance(written, bytes) else str(written)).strip()[:1].upper()
    if not isinstance(parts, tuple) or not letter or letter not in hemispheres:
        return None
    size = sum(abs(float(part)) / 60**place for place, part in enumerate(parts))
    return size if letter == hemispheres[0] else -size


def _angles(xmp: dict[str, Any]) -> dict[str, float | None]:
    for pattern in _GIMBALS:
        yaw, pitch, roll = (_first(xmp.get(pattern.format(axis))) for axis in ("yaw", "pitch", "roll"))
        if yaw == pitch == 0 and not roll:
            raise _Unusable(
                "The camera wrote 0 for every gimbal angle, as DJI's Mini does, so its tilt is unknown."
            )
        if yaw == 0 and str(xmp.get("model")).startswith("FC7"):  # a Mini, whose gimbal cannot pan
            yaw = _first(xmp.get("flightyawdegree"))
        if pitch is not None:
            return {"yaw": yaw, "pitch": pitch, "roll": roll}
    for names in _AIRFRAMES:
        yaw, pitch, roll = (_first(xmp.get(name)) for name in names)
        if yaw == pitch == roll == 0:
            raise _Unusable("The camera wrote 0 for every angle, so where it looked is unknown.")
        if pitch is not None:
            fixed = "pitchangle" in names or abs(roll or 0) > 1  # a gimbal keeps the camera level
            return {"yaw": yaw, "pitch": pitch - 90, "roll": 0, "bank": roll if fixed else None}
    return {}


def _lens(image: Image.Image, exif: Image.Exif, xmp: dict[str, Any]) -> dict[str, float]:
    camera = _directory(exif, ExifTags.IFD.Exif)

    def tag(name: str) -> float:
        return max(_first(camera.get(ExifTags.Base[name])) or 0, 0)

    width, height = tag("ExifImageWidth"), tag("ExifImageHeight")
    if exif.get(ExifTags.Base.Orientation, 1) not in (0, 1):
        raise _Unusable("The photo was turned, so it no longer lines up with the camera's angles.")
    if width and height and not math.isclose(width / height, image.width / image.height, rel_tol=0.01):
        raise _Unusable("The photo was cropped or turned, so it no longer lines up with the camera.")
    if tag("DigitalZoomRatio") > 1.01:
        raise _Unusable("The photo was zoomed digitally, so its focal length is unknown.")
    if str(xmp.get("modeltype")).lower() == "fisheye":
        raise _Unusable("The photo was taken through a fisheye lens.")
    width = width or image.width
    if calibrated := _first(xmp.get("calibratedfocallength"), xmp.get("calibratedfocallength.x")):
        centre = _first(xmp.get("calibratedopticalcenterx"), xmp.get("calibratedopticalcenter.x"))
        return {"focal_pixels": calibrated * image.width / (2 * centre if centre else width)}
    unit = _MILLIMETRES.get(int(tag("FocalPlaneResolutionUnit") or 2), math.inf)
    measured = tag("FocalLength") * tag("FocalPlaneXResolution") / unit * image.width / width
    equivalent = equivalent_focal_pixels(tag("FocalLengthIn35mmFilm"), image.size)
    # A program that resizes a photo often leaves the sensor's pixel pitch as it was.
    if measured and (not equivalent or math.isclose(measured, equivalent, rel_tol=0.15)):
        return {"focal_pixels": measured}
    return {"focal_pixels": equivalent, "focal_error": EQUIVALENT_FOCAL_ERROR} if equivalent else {}


def equivalent_focal_pixels(millimetres: float, size: tuple[int, int]) -> float:
    """A 16:9 picture is cut from a 4:3 sensor, and keeps that one's focal length."""
    long, short = max(size), min(size)
    return millimetres / _FILM_DIAGONAL * math.hypot(long, 0.75 * long if long > 1.6 * short else short)


def _first(*values: Any) -> float | None:
    """The first value that is a finite number. XMP may write one as a fraction."""
    for value in values:
        above, _, below = str(value).partition("/")
        try:
            if math.isfinite(number := float(above) / float(below or 1)):
                return number
        except (ValueError, ZeroDivisionError):
            continue
    return None


def _leaves(tree: Any, path: tuple[str, ...] = ()) -> dict[str, Any]:
    """By name in lower case; a field of a structure is `structure.field`."""
    if isinstance(tree, dict):
        branches = [(one, path if name in _XMP_WRAPPERS else (*path, name)) for name, one in tree.items()]
    elif isinstance(tree, list):
        branches = [(one, path) for one in tree]
    else:
        return {".".join(path).lower(): tree}
    return {name: value for branch in branches for name, value in _leaves(*branch).items()}
