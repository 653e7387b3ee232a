"""The length, width or area of each thing of a layer, with the range that holds the truth."""

from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

Floats = NDArray[np.float64]
_OF_OUTLINES = {"length": (0.86, 1.1), "width": (0.58, 1.09), "area": (0.68, 1.35)}
"""The truth lies between these shares of an outline's measure. One may take in a shadow or a neighbour."""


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
        "length": (0.9 - 0.13 * squareness**2, 1.07 + 0.13 * squareness**2),
        "width": (0.65 - 0.4 * squareness, 1.05),
        "area": (0.55 - 0.38 * squareness, 1),
    }[dimension]
    least, most = _OF_OUTLINES[dimension]
    return Extents(value * np.where(outlined, least, low), value, value * np.where(outlined, most, high))
