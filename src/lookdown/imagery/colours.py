"""Which bands to show, and how to turn their values into 8-bit colour."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lookdown.core.errors import PictureError

COLOURS = ("red", "green", "blue")
MIDTONE = 0.4
_MODIS, _EARLY_LANDSAT, _LATER_SATELLITES = ("b1", "b4", "b3"), ("b3", "b2", "b1"), ("b4", "b3", "b2")
_SATELLITES = {
    r"m[oyc]d(?:09|43)|modis": _MODIS,
    r"l[te]0[457]|landsat[ _-]?[457](?!\d)": _EARLY_LANDSAT,
    r"l[co]0[89]|landsat[ _-]?[89](?!\d)|s2[abc]_|sentinel[ _-]?2": _LATER_SATELLITES,
}


def default_bands(descriptions: Sequence[str | None], meanings: Sequence[str], about: str) -> tuple[int, ...]:
    """The 1-based bands for red, green and blue, or one band for grey. `about` may name the satellite."""
    written = [(text or "").strip().lower() for text in descriptions]
    names = list(map(band_name, written))
    # Names come first, as GDAL tags the first three bands of any 8-bit file red, green and blue.
    for wanted in (COLOURS, _numbered_colours(written, set(names), about.lower())):
        if wanted and set(wanted) <= set(names):
            return tuple(names.index(name) + 1 for name in wanted)
    tagged = set(COLOURS) <= set(meanings)
    if len(names) in (12, 13) and (not tagged or tuple(meanings[:3]) == COLOURS):  # Sentinel-2
        return (4, 3, 2)
    if tagged:
        return tuple(meanings.index(name) + 1 for name in COLOURS)
    return (1, 2, 3) if len(names) >= 3 else (1,)


def band_name(description: str) -> str:
    numbered = re.fullmatch(r"(?:\w+_b0?|b0?|\w+_reflectance_band)(\d+a?)(?:_vcid_\d)?", description)
    return f"b{numbered[1]}" if numbered else description


def _numbered_colours(written: Sequence[str], names: set[str], about: str) -> tuple[str, ...]:
    """Each satellite numbers its bands in its own way."""
    text = " ".join(written)
    if re.search(r"sur_refl_b|_reflectance_band", text):
        return _MODIS
    for pattern, colours in _SATELLITES.items():
        if re.search(rf"(?<![a-z0-9])(?:{pattern})", f"{about} {text}"):
            return colours
    if re.search(r"st_b6|b6_vcid", text):
        return _EARLY_LANDSAT
    # Landsat 4 to 7 have no band past 8, write no leading zero, and their band 6 is heat, not reflectance.
    if re.search(r"sr_b6|b0\d", text) or names & {"b8a", "b9", "b10", "b11", "b12"}:
        return _LATER_SATELLITES
    if {"b1", "b7"} <= names or ("sr_b1" in text and "b4" not in names):
        return _EARLY_LANDSAT
    only_counted = all(name == f"b{number}" for number, name in enumerate(written, 1))
    return () if only_counted else _LATER_SATELLITES


def checked_bands(bands: Sequence[int], count: int, name: str) -> tuple[int, ...]:
    if len(bands) not in (1, 3, 4, 5, 6):
        raise PictureError(f"{name}: give one band for grey, or three for red, green and blue, then infrared")
    for band in bands:
        if not (len(bands) <= 3) <= band <= count:
            raise PictureError(f"{name}: there is no band {band}; the bands are 1 to {count}")
    return tuple(bands)


@dataclass(frozen=True, slots=True)
class Stretch:
    """One mapping to 0-255 for a whole scene, so that its tiles match."""

    low: NDArray[np.float32]
    span: float
    gamma: float

    @classmethod
    def fit(cls, samples: NDArray[Any]) -> Self:
        """`samples` holds valid values, one row a band."""
        samples = samples.astype(np.float64)
        # In thermal pictures the few hottest pixels are the point, so grey is clipped less.
        low, high = np.percentile(samples, (1, 99) if len(samples) == 3 else (0.2, 99.9), axis=1)
        if (high == low).all():
            low, high = samples.min(axis=1), samples.max(axis=1)
        # Each band loses its own haze, but all share one gain, which keeps the hues.
        span = float((high - low).max())
        if span == 0:
            return cls(np.zeros((len(samples), 1, 1), np.float32), float(abs(high).max()) * 2 or 1.0, 1.0)
        # Clouds or glare take the top of the range and would leave the ground near black.
        middle = float(np.median(samples - low[:, None])) / span
        gamma = max(0.5, math.log(MIDTONE) / math.log(middle)) if 0 < middle < MIDTONE else 1.0
        return cls(low.astype(np.float32).reshape(-1, 1, 1), span, gamma)

    def __call__(self, bands: NDArray[Any]) -> NDArray[np.uint8]:
        with np.errstate(over="ignore", invalid="ignore"):  # nodata is often the extreme of its type
            unit = np.nan_to_num((bands.astype(np.float32) - self.low) / self.span).clip(0, 1)
        return (unit**self.gamma * 255 + 0.5).astype(np.uint8)
