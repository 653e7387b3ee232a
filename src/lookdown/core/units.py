from msgspec import Struct

LENGTHS = {"mm": 0.001, "cm": 0.01, "m": 1, "km": 1000, "in": 0.0254, "ft": 0.3048, "yd": 0.9144}
LENGTHS |= {"mi": 1609.344, "nmi": 1852}
AREAS = {f"{unit}2": metres**2 for unit, metres in LENGTHS.items()} | {"ha": 1e4, "acres": 4046.8564224}
SIZES = LENGTHS | AREAS
"""In metres or square metres."""


class Amount(Struct, frozen=True):
    value: float
    unit: str = ""
    """One of `SIZES`, or px, px2, %, degrees, or a part of the calendar."""

    @property
    def metric(self) -> float:
        return self.value * SIZES.get(self.unit, 1)


def is_area(unit: str) -> bool:
    return unit in AREAS or unit == "px2"


def for_area(unit: str) -> str:
    """An area 'in feet' is in square feet."""
    return f"{unit}2" if unit in LENGTHS or unit == "px" else unit


def percent(share: float) -> str:
    return f"{share:.1f}%" if share >= 1 else f"{share:.2f}%" if share else "0%"
