"""From pixels to polygons."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio import Affine, features

from lookdown.core.boxes import Box


def outlines(numbers: NDArray[Any], box: Box) -> Iterator[tuple[int, shapely.Polygon]]:
    """Each stretch of one number but 0, to within a pixel of `numbers`, which span `box`."""
    across, down = box.width / numbers.shape[1], box.height / numbers.shape[0]
    values = numbers if numbers.dtype == np.uint8 else numbers.astype(np.int32)
    for shape, number in features.shapes(
        values, values > 0, transform=Affine(across, 0, box.x1, 0, down, box.y1)
    ):
        yield int(number), shapely.geometry.shape(shape).simplify(max(across, down))
