"""Numbers and measures as an answer gives them."""

from lookdown.core.units import SIZES
from lookdown.language.nouns import plural


def rounded(value: float) -> str:
    return (
        f"{value:.3g}"
        if 1e-3 <= abs(value) < 100
        else f"{value:.0f}"
        if abs(value) >= 1
        else f"{value:.7f}".rstrip("0").rstrip(".")
    )


def in_unit(value: float, own: str, asked: str = "") -> str:
    """`value` is in `own`: m, m2, px or px2. If no unit was asked for, a handy one is taken."""
    handy = {"m": ("km", "m"), "m2": ("km2", "ha", "m2")}.get(own, (own,))
    unit = asked or next((unit for unit in handy if abs(value) >= SIZES.get(unit, 1)), own)
    return f"{rounded(value / SIZES.get(unit, 1))} {unit}"


def so_many(count: int, name: str) -> str:
    return f"{count} {name if count == 1 else plural(name)}"


def as_time(seconds: float) -> str:
    """Within a video."""
    minutes, rest = divmod(round(seconds, 1), 60)
    return f"{minutes:.0f}:{rest:04.1f}"
