"""Which pictures look nearly the same: resized or re-encoded copies, and a video's neighbouring frames."""

import struct
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from lookdown.core.errors import LookdownError
from lookdown.core.progress import Progress, quiet
from lookdown.imagery import open_picture, picture_size

ALIKE, NEAR_COPY = 0.7, 0.9
"""Correlations: of pictures that are better kept together, and of those that are reported."""
_SIDE = 16
_MOST_PIXELS = 10_000_000
"""Larger pictures take too long to decode, but for JPEGs, which decode at an eighth of their size."""
_LEAST_DETAIL = 0.5
"""Grey levels. Blank pictures are all alike, and say nothing of each other."""
_BLOCK = 4_000_000
"""Correlations that are worked out at once."""

Sketch = NDArray[np.float32]


def _thumbnail(image: str) -> Sketch | None:
    """None for a picture that is too large or damaged."""
    try:
        if image.lower().endswith((".jpg", ".jpeg")):
            with Image.open(image, formats=["JPEG"]) as photo:
                photo.draft("L", (4 * _SIDE, 4 * _SIDE))
                small = ImageOps.exif_transpose(photo)
        else:
            with open_picture(Path(image)) as picture:
                if picture.bounds.area > _MOST_PIXELS:
                    return None
                small = picture.read(side=8 * _SIDE).image
        return np.asarray(small.convert("L").resize((_SIDE, _SIDE), Image.Resampling.BILINEAR), np.float32)
    except (
        LookdownError,
        OSError,
        ValueError,
        TypeError,
        SyntaxError,
        struct.error,
        Image.DecompressionBombError,
    ):
        return None


def are_twins(images: Sequence[str]) -> bool:
    """One picture, saved in several file types."""
    first, *others = map(_thumbnail, images)
    if first is None or any(other is None or np.abs(other - first).mean() > 3 for other in others):
        return False
    return len({picture_size(Path(image)) for image in images}) == 1


def _sketch(image: str) -> Sketch:
    """Its detail as a unit vector, without the broad shading that unrelated pictures share. Else zeros."""
    from scipy.ndimage import gaussian_filter

    grey = _thumbnail(image)
    detail = np.zeros(_SIDE**2, np.float32) if grey is None else (grey - gaussian_filter(grey, 1.5)).ravel()
    return detail / np.linalg.norm(detail) if detail.std() >= _LEAST_DETAIL else 0 * detail


class Likeness:
    """Decodes each picture once, when it is first compared."""

    def __init__(self, progress: Progress = quiet) -> None:
        self._progress = progress
        self._sketches: dict[str, Sketch] = {}

    def pairs(
        self, images: Sequence[str], others: Sequence[str], least: float, most: int
    ) -> Iterator[tuple[int, int]]:
        """The position of each of `images`, with those of its `most` best matches among `others`."""
        if not images or not others:
            return
        own, theirs, step = self._of(images), self._of(others), max(_BLOCK // len(others), 1)
        for start in range(0, len(images), step):
            block = own[start : start + step] @ theirs.T
            for row in np.flatnonzero(block.max(axis=1) >= least).tolist():
                found = np.flatnonzero(block[row] >= least)
                best = found[np.argsort(-block[row, found].round(4), kind="stable")[:most]]
                yield from ((start + row, other) for other in best.tolist())

    def _of(self, images: Sequence[str]) -> Sketch:
        new = [image for image in dict.fromkeys(images) if image not in self._sketches]
        # Pillow warns of large photos, and threads cannot each switch warnings off and on again.
        with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(4) as pool:
            for start in range(0, len(new), 200):
                part = new[start : start + 200]
                self._sketches.update(zip(part, pool.map(_sketch, part), strict=True))
                self._progress("Comparing pictures", start + len(part), len(new))
        return np.array([self._sketches[image] for image in images])
