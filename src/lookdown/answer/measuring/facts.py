"""Answers that the file itself holds: where, when and from how high it was taken, and how large it is."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from lookdown.answer.measuring.logic import HOLDS, truth
from lookdown.answer.verdicts import CannotTell, Verdict
from lookdown.core.filters import COMPASS
from lookdown.core.queries import Fact
from lookdown.core.units import SIZES, Amount
from lookdown.imagery.scene import Frame
from lookdown.language.numbers import in_unit, rounded

if TYPE_CHECKING:
    from lookdown.imagery.georeference import Georeference

SOURCE = "file metadata"
_FROM_THE_CAMERA = "Worked out from the camera's position and lens, for flat ground at take-off height."
_Known = TypeVar("_Known")


def placed(frame: Frame, needed: str) -> "Georeference":
    if not frame.picture.georeference:
        advice = "That needs a georeferenced raster, or a straight-down drone photo with its flight data."
        raise CannotTell(f"The file does not give {needed}. {frame.picture.why_unplaced} {advice}", SOURCE)
    return frame.picture.georeference


def scale_error(frame: Frame) -> float:
    """The share by which a length on the ground may be off."""
    georeference = frame.picture.georeference
    return georeference.scale_error if georeference else 0.0


def bearing(east: float, north: float) -> Verdict:
    if math.isnan(east):
        raise CannotTell("This part of the picture shows no ground.", SOURCE)
    degrees = round(math.degrees(math.atan2(east, north)), 1) % 360
    name = [*COMPASS][round(degrees / 45) % 8].replace(" ", "-")
    return Verdict(f"{round(degrees) % 360} degrees ({name})", 1.0, SOURCE, value=degrees)


def read_fact(fact: Fact, frame: Frame) -> Verdict:
    verdict = _READERS[fact.name](fact, frame)
    if verdict.text.startswith("nan"):
        raise CannotTell("This part of the picture shows no ground.", SOURCE)
    return verdict


def compare_fact(fact: Fact, relation: str, limit: Amount, frame: Frame) -> Verdict | None:
    """For limits that are no plain numbers: times, codes and compass points. Else None."""
    if fact.name == "date":
        taken = _given(frame.picture.taken, "when it was taken")
        stamps = {
            "year": "%Y",
            "month": "%m",
            "year-month": "%Y%m",
            "month-day": "%m%d",
            "year-month-day": "%Y%m%d",
        }
        own = {unit: float(taken.strftime(stamp)) for unit, stamp in stamps.items()}
        own |= {"day": taken.toordinal(), "hour": taken.hour + taken.minute / 60}
        holds = limit.unit in own and HOLDS[relation](own[limit.unit], limit.value)
    elif fact.name == "crs":
        holds = placed(frame, "a coordinate system").crs.to_epsg() == limit.value
    elif fact.name == "heading" and relation == "==":
        holds = abs(((_heading(fact, frame).value or 0) - limit.value + 180) % 360 - 180) <= 22.5
    else:
        return None
    verdict = read_fact(fact, frame)
    return replace(truth(verdict, holds), remarks=(f"It is {verdict.text}.", *verdict.remarks))


def _given(value: _Known | None, what: str) -> _Known:
    if value is None:
        raise CannotTell(f"The file does not give {what}.", SOURCE)
    return value


def _height(metres: float, fact: Fact) -> Verdict:
    unit = fact.unit if fact.unit in SIZES else "m"
    decimals = (3 if SIZES[unit] > 1 else 1) if fact.decimals is None else fact.decimals
    return Verdict(f"{metres / SIZES[unit]:.{decimals}f} {unit}", 1.0, SOURCE, value=metres, unit="m")


def _altitude(fact: Fact, frame: Frame) -> Verdict:
    flight = frame.picture.flight
    if flight and flight.altitude is None and flight.elevation is not None:
        above_the_sea = _height(flight.elevation, fact).text
        doubt = "The file does not record the height above the ground."
        return Verdict(f"{above_the_sea} above sea level", 1.0, SOURCE, (doubt,))
    verdict = _height(_given(flight.altitude if flight else None, "its altitude"), fact)
    return replace(verdict, remarks=("Above the take-off point.",))


def _elevation(fact: Fact, frame: Frame) -> Verdict:
    flight = frame.picture.flight
    verdict = _height(_given(flight.elevation if flight else None, "a height above sea level"), fact)
    return replace(verdict, remarks=("Of the camera, above sea level.",))


def coordinates(longitude: float, latitude: float) -> str:
    longitude = (longitude + 180) % 360 - 180
    return f"{abs(latitude):.6f} {'NS'[latitude < 0]}, {abs(longitude):.6f} {'EW'[longitude < 0]}"


def _position(fact: Fact, frame: Frame) -> Verdict:
    picture, flight = frame.picture, frame.picture.flight
    if picture.georeference or not flight or flight.longitude is None or flight.latitude is None:
        longitude, latitude = map(float, placed(frame, "its position").to_lonlat(*frame.region.centre))
        remark = f"The centre of the {'image' if frame.region == picture.bounds else 'region'}, in WGS 84."
    else:
        longitude, latitude, remark = flight.longitude, flight.latitude, "Where the camera was, in WGS 84."
    both = coordinates(longitude, latitude)
    north, east = both.split(", ")
    each = {"latitude": (north, latitude), "longitude": (east, (longitude + 180) % 360 - 180)}
    text, value = each.get(fact.name, (both, None))
    return Verdict(text, 1.0, SOURCE, remarks=(remark,), value=value)


def _measured(text: str, value: float, unit: str, frame: Frame) -> Verdict:
    error = scale_error(frame) * (2 if unit == "m2" else 1)
    verdict = Verdict(text, 1.0, SOURCE, value=value, unit=unit)
    ends = (value * (1 - error), value * (1 + error))
    remarks = (_FROM_THE_CAMERA,) * bool(frame.picture.flight)
    return replace(verdict, remarks=remarks, range=ends) if error else verdict


def _resolution(fact: Fact, frame: Frame) -> Verdict:
    across, down = placed(frame, "its resolution").resolution(*frame.region.centre)
    unit = fact.unit if fact.unit in SIZES else "cm" if max(across, down) < 1 else "m"
    sides = (across,) if abs(across - down) < 0.02 * across else (across, down)
    text = f"{' x '.join(rounded(side / SIZES[unit]) for side in sides)} {unit} per pixel"
    return _measured(text, max(sides), "m", frame)


def _area(fact: Fact, frame: Frame) -> Verdict:
    region = frame.region
    if fact.unit == "px2":
        area = region.area * frame.picture.read(region, 2048).valid_share
        return Verdict(in_unit(area, "px2"), 1.0, SOURCE, value=area)
    placed(frame, "its area")
    area = _given(frame.picture.covered_area(region), "its area")
    return _measured(in_unit(area, "m2", fact.unit), area, "m2", frame)


def _sides(fact: Fact, frame: Frame) -> Verdict:
    region = frame.region
    in_pixels = fact.unit == "px" or (fact.name == "size" and not (fact.unit or frame.picture.georeference))
    width, height = region.width, region.height
    if not in_pixels:
        (x, y), georeference = region.centre, placed(frame, "its scale")
        edges = np.array([[region.x1, y], [region.x2, y], [x, region.y1], [x, region.y2]])
        ends = georeference.to_metres(edges, georeference.to_lonlat(x, y))
        width, height = (math.dist(*pair) for pair in (ends[:2], ends[2:]))
    own = "px" if in_pixels else "m"
    if fact.name == "size":
        text = f"{in_unit(width, own, fact.unit)} by {in_unit(height, own, fact.unit)}"
        return Verdict(text, 1.0, SOURCE) if in_pixels else replace(_area(Fact("area"), frame), text=text)
    side = {"width": width, "height": height, "length": max(width, height)}[fact.name]
    text = in_unit(side, own, fact.unit)
    return Verdict(text, 1.0, SOURCE, value=int(side)) if in_pixels else _measured(text, side, "m", frame)


def _heading(_: Fact, frame: Frame) -> Verdict:
    flight, (x, y) = frame.picture.flight, frame.region.centre
    if not frame.picture.georeference and flight and flight.yaw is not None and flight.pitch:
        verdict = bearing(math.sin(math.radians(flight.yaw)), math.cos(math.radians(flight.yaw)))
        return replace(verdict, remarks=("The way that the camera looked.",))
    georeference = placed(frame, "which way it faces")
    ((east, north),) = georeference.to_metres(np.array([[x, y - 1]]), georeference.to_lonlat(x, y))
    return replace(bearing(east, north), remarks=("The way that the top of the picture points.",))


def _date(fact: Fact, frame: Frame) -> Verdict:
    taken = _given(frame.picture.taken, "when it was taken")
    stamp = {"time": "%H:%M:%S", "year": "%Y", "month": "%B %Y"}.get(fact.name, "%Y-%m-%d %H:%M:%S")
    year = taken.year if fact.name == "year" else None
    return Verdict(taken.strftime(stamp), 1.0, SOURCE, remarks=("By the camera's clock.",), value=year)


def _crs(_: Fact, frame: Frame) -> Verdict:
    georeference = placed(frame, "a coordinate system")
    if georeference.error and frame.picture.flight:
        return Verdict(
            "WGS 84 (EPSG:4326)", 1.0, SOURCE, remarks=("Of its GPS position; a photo has no grid.",)
        )
    code = georeference.crs.to_authority()
    return Verdict(georeference.crs.name + (f" ({':'.join(code)})" if code else ""), 1.0, SOURCE)


_READERS: dict[str, Callable[[Fact, Frame], Verdict]] = {
    "altitude": _altitude,
    "elevation": _elevation,
    **dict.fromkeys(("position", "coordinates", "latitude", "longitude"), _position),
    "resolution": _resolution,
    "area": _area,
    **dict.fromkeys(("width", "height", "length", "size"), _sides),
    "heading": _heading,
    **dict.fromkeys(("date", "time", "year", "month"), _date),
    "crs": _crs,
    "camera": lambda _, frame: Verdict(_given(frame.picture.camera, "its camera"), 1.0, SOURCE),
    "georeference": lambda _, frame: truth(Verdict("", 1.0, SOURCE), bool(frame.picture.georeference)),
}
