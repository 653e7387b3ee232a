"""Reads the positions, heights and angles in DJI's subtitles."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.ndimage import median_filter

from lookdown.imagery.flight import EQUIVALENT_FOCAL_ERROR, Flight, equivalent_focal_pixels
from lookdown.imagery.georeference import Floats, in_space
from lookdown.imagery.picture import Size

_NUMBER = r"([-+]?\d+(?:\.\d+)?)"
_START = re.compile(r"(\d+):(\d\d):(\d\d)[,.](\d+) *-->.*")
_PAIR = re.compile(rf"(?:GPS|RTK) ?\( *{_NUMBER} *, *{_NUMBER}")
_LONGITUDE_FIRST = re.compile(r"(?:HOME ?\(|F/[\d.]+, SS).*GPS ?\([^,]+,[^,]+, *\d+\)", re.DOTALL)
"""The layouts that are known to have it first. Others have the latitude first."""
_FIELDS = [
    re.compile(rf"\b(?:{name}) ?[: ] *{_NUMBER}")
    # A bare "altitude" is above the sea in some models, and above the take-off point in others.
    for name in (
        "longt?itude",
        "latitude",
        "rel_alt|BAROMETER|Hb|H",
        "gb_yaw",
        "gb_pitch",
        "gb_roll",
        "focal_len",
        "dzoom_ratio",
    )
]
_FASTEST, _LONGEST_GAP = 60, 3
"""Metres a second, and the seconds without a fix that are bridged."""
_NO_POSITION = "It has no subtitles with a position, in the file or in an .SRT file of the same name."
_NO_ORDER = "Its subtitles do not say which number is the latitude."


def cues_of(srt: str) -> Iterator[tuple[float, str]]:
    """Each subtitle's start in seconds, and its text."""
    parts = _START.split(srt.replace("\xa0", " "))
    for at in range(1, len(parts), 5):
        hours, minutes, seconds, fraction, text = parts[at : at + 5]
        yield 3600 * int(hours) + 60 * int(minutes) + float(f"{seconds}.{fraction}"), text


@dataclass(frozen=True)
class Telemetry:
    rows: Floats
    """The time and then the `_FIELDS`, NaN where unknown."""
    fault: str | None
    """Why there is no position."""

    @classmethod
    def of(cls, cues: Iterable[tuple[float, str]], near: tuple[float, float] | None = None) -> Self:
        """`near` is a longitude and latitude that the file gives otherwise."""
        read, pairs, is_known_layout = [], [], False
        for time, text in sorted(cues):
            read.append(
                [time, *(float(found[1]) if (found := one.search(text)) else np.nan for one in _FIELDS)]
            )
            pairs.append(list(map(float, pair.groups())) if (pair := _PAIR.search(text)) else [np.nan] * 2)
            is_known_layout = is_known_layout or bool(pair and _LONGITUDE_FIRST.search(text[:300]))
        rows, fault = np.reshape(read, (-1, 1 + len(_FIELDS))), _NO_POSITION
        fixes = np.reshape(pairs, (-1, 2))
        if (has_fix := abs(fixes).sum(1) > 0).any():
            if order := _order(np.median(fixes[has_fix], axis=0), is_known_layout, near):
                rows[:, 1:3] = fixes[:, ::order]
            else:
                fault = _NO_ORDER
        rows[~_are_good(rows), 1:3] = np.nan
        return cls(rows, None if np.isfinite(rows[:, 1]).any() else fault)

    @property
    def track(self) -> Floats:
        """Rows of time, longitude, latitude and height, one for each new position."""
        rows = self.rows[np.isfinite(self.rows[:, 1]), :4]
        return rows[np.r_[True, np.diff(rows[:, 1:3], axis=0).any(1)][: len(rows)]]

    def at(self, time: float, size: Size) -> Flight | None:
        if not len(self.rows):
            return None
        nearest = self.rows[abs(self.rows[:, 0] - time).argmin()]
        if abs(nearest[0] - time) > _LONGEST_GAP:
            return None
        height, yaw, pitch, roll, focal, zoom = (None if np.isnan(one) else float(one) for one in nearest[3:])
        flight = Flight(altitude=height, yaw=yaw, pitch=pitch, roll=roll, fault=self.fault)
        # Older models write tenths of a millimetre, and a zoom of 1 as 10000.
        if focal and zoom in (None, 1, 10000):
            pixels = equivalent_focal_pixels(focal / 10 if focal >= 200 else focal, size)
            flight = replace(flight, focal_pixels=pixels, focal_error=EQUIVALENT_FOCAL_ERROR)
        times, lons, lats = self.rows[
            np.isfinite(self.rows[:, 1]) & (abs(self.rows[:, 0] - time) <= _LONGEST_GAP), :3
        ].T
        if not len(times):
            return flight
        longitude = (np.interp(time, times, np.unwrap(lons, period=360)) + 180) % 360 - 180
        return replace(flight, longitude=float(longitude), latitude=float(np.interp(time, times, lats)))


def _order(pair: Floats, is_known_layout: bool, near: tuple[float, float] | None) -> int | None:
    """1 if the longitude is first, -1 if it is second."""
    possible = [order for order in (1, -1) if abs(pair[::order][1]) <= 90]
    if near and possible[1:]:
        possible = [order for order in possible if abs(pair[::order] - near).max() < 0.2] or possible
    return possible[0] if len(possible) == 1 else 1 if is_known_layout else None


def _are_good(rows: Floats) -> np.ndarray:
    """Not a placeholder, and not a leap away from the fixes around it."""
    times, lons, lats = rows[:, :3].T
    good = (abs(lons) <= 180) & (abs(lats) <= 90) & ((lons != 0) | (lats != 0))
    if good.sum() > 2:
        spots, step = in_space(lons[good], lats[good]), max(np.median(np.diff(times[good])), 0.01)
        around = median_filter(spots, (2 * round(_LONGEST_GAP / step) + 1, 1), mode="mirror")
        good[good] = np.linalg.norm(spots - around, axis=1) < _FASTEST * max(_LONGEST_GAP, step)
    return good
