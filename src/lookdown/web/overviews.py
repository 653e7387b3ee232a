"""A reduced copy of a mosaic, with the overviews that the user's own file lacks."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from PIL import Image
from rasterio.enums import Resampling
from rasterio.errors import NotGeoreferencedWarning

from lookdown.core.files import replacing
from lookdown.imagery.picture import Picture, chunks
from lookdown.web.limits import Refusal

REDUCTION = 4
_LAYOUT = {"driver": "GTiff", "tiled": True, "compress": "zstd", "zstd_level": 1, "bigtiff": "if_safer"}


def write_reduced(picture: Picture, path: Path, smallest_side: int) -> None:
    width, height = (-(-side // REDUCTION) for side in picture.size)
    with replacing(path) as draft, _new_tiff(draft, width, height) as copy:
        for chunk in chunks(picture.bounds):
            window = picture.read(chunk)
            part = window.image.reduce(REDUCTION).convert("RGBA")
            if window.valid is not None:
                part.putalpha(Image.fromarray(window.valid[::REDUCTION, ::REDUCTION]).convert("L"))
            x, y = int(chunk.x1) // REDUCTION, int(chunk.y1) // REDUCTION
            copy.write(
                np.moveaxis(np.asarray(part), -1, 0), window=((y, y + part.height), (x, x + part.width))
            )
        factors = [2**level for level in range(1, 12) if max(width, height) >> level >= smallest_side]
        copy.build_overviews(factors, Resampling.average)


@contextmanager
def _new_tiff(path: Path, width: int, height: int) -> Iterator[Any]:
    """GDAL closes a file that a full disk cut short without a word, so its writes are watched."""
    faults: list[OSError] = []

    class Watched(io.FileIO):
        def write(self, content: Any) -> int:
            done = 0
            try:
                while done < len(content):
                    done += super().write(content[done:])
            except OSError as error:
                faults.append(error)
            return done

    shape = {"width": width, "height": height, "count": 4, "dtype": "uint8"}
    try:
        with (
            warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
            rasterio.open(path, "w", opener=Watched, **shape, **_LAYOUT) as dataset,
        ):
            yield dataset
    finally:
        if faults:
            raise Refusal(507, f"the server cannot store an overview of the image: {faults[0].strerror}")
