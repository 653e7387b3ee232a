"""Which of a raster's bands is which light."""

import re
from collections.abc import Sequence

from lookdown.core.filters import LIGHTS
from lookdown.imagery.colours import band_name

IN_WORDS = {"nir": "near-infrared", "swir1": "1.6 \u00b5m short-wave", "swir2": "2.2 \u00b5m short-wave"}

_NAMED = {
    "nir": r"nir|nir[ _-]?(1|08)|near[ _-]?(ir|infra-?red)",
    "swir1": r"swir|swir[ _-]?(1|16)",
    "swir2": r"swir[ _-]?(2|22)",
}
_SENTINEL_2 = ("b1", "b2", "b3", "b4", "b5", "b6", "b7", "b8", "b8a", "b9", "b10", "b11", "b12")
_AFTER_RED = {"b4": ("b5", "b6", "b7"), "b3": ("b4", "b5", "b7"), "b1": ("b2", "b6", "b7")}
"""By their red band: the infrared ones of Landsat 8 and 9, of the earlier Landsats, and of MODIS."""


def infrared_bands(descriptions: Sequence[str | None], red: int, about: str) -> dict[str, int]:
    """Those that the file names or numbers. `red` is its red band, and `about` may name the satellite."""
    written = [(text or "").strip().lower() for text in descriptions]
    names = list(map(band_name, written))
    if not any(names) and len(names) in (12, 13) and red == 4:
        names = [name for name in _SENTINEL_2 if name != "b10" or len(names) == 13]
    named = {
        light: number
        for light, pattern in _NAMED.items()
        for number, text in enumerate(written, 1)
        if re.fullmatch(pattern, text)
    }
    wanted: Sequence[str] = _AFTER_RED.get(names[red - 1], ())
    is_landsat = re.search(r"landsat|(?<![a-z])l[co]0[89]|sr_b", f"{about} {' '.join(written)}".lower())
    if names[red - 1] == "b4" and not is_landsat and {"b8", "b8a", "b12"} & {*names}:
        wanted = ("b8" if "b8" in names else "b8a", "b11", "b12")
    elif red == 1 and names[:3] == ["b1", "b2", "b3"]:  # they are merely counted
        wanted = ()
    pairs = zip(LIGHTS[3:], wanted, strict=False)
    return {light: names.index(name) + 1 for light, name in pairs if name in names} | named
