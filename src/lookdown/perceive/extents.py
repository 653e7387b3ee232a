"""The length, width or area of each thing of a layer, with the range that holds the truth."""

from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

Floats = NDArray[np.float64]
_OUTLINE = 0.05
"""The share by which a length may be off, where the detector gives outlines."""


class Extents(NamedTuple):
    low: Floats
    value: Floats
    high: Floats


def extents(shapes: NDArray[np.object_], outlined: NDArray[np.bool_], dimension: str) -> Extents:
    corners = shapely.get_coordinates(
        shapely.oriented_envelope(shapely.buffer(shapes, 1e-9, join_style="mitre"))
    )
    sides = np.linalg.norm(np.diff(corners.reshape(-1, 5, 2)[:, :3], axis=1), axis=2)
    length, width = sides.max(1), sides.min(1)
    value = {"length": length, "width": width, "area": shapely.area(shapes)}[dimension]
    # A squarish box may hold a long thing that lies at an angle. A slim box cannot.
    squareness = width / length
    low, high = {
        "length": (0.97 - 0.2 * squareness**2, 1.04 + 0.2 * squareness**2),
        "width": (0.65 - 0.4 * squareness, np.ones_like(value)),
        "area": (0.55 - 0.38 * squareness, np.ones_like(value)),
    }[dimension]
    error = _OUTLINE * (2 if dimension == "area" else 1)
    return Extents(
        value * np.where(outlined, 1 - error, low), value, value * np.where(outlined, 1 + error, high)
    )
