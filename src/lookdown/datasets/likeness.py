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

_ALIKE, _NEAR_COPY = 0.7, 0.9
"""Correlations: of pictures that are better kept together, and of those that are reported."""
_SIDE = 16
_MOST_PIXELS = 10_000_000
"""Larger pictures take too long to decode, but for JPEGs, which decode at an eighth of their size."""
_LEAST_DETAIL = 0.5
"""Grey levels. Blank pictures are all alike, and say nothing of each other."""
_ALL_PAIRS, _SET, _ROUNDS = 4096, 1024, 6
"""Up to the first number, every pair is compared. More are dealt into sets, several times over."""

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


def _likely_sets(sketches: Sketch) -> Iterator[NDArray[np.intp]]:
    """Rows to compare with each other. Halving along random directions seldom parts two that are alike."""
    rows, random = np.flatnonzero(sketches.any(axis=1)), np.random.default_rng(0)
    yield from (rows[start : start + _ALL_PAIRS] for start in range(0, len(rows), _ALL_PAIRS - 1))
    waiting = [random.permutation(rows) for _ in range(_ROUNDS)] if len(rows) > _ALL_PAIRS else []
    while waiting:
        if len(part := waiting.pop()) <= _SET:
            yield part
        else:
            along = sketches[part] @ random.standard_normal(_SIDE**2, np.float32)
            waiting += np.array_split(part[np.argsort(along, kind="stable")], 2)


def _spanning_forest(scores: Sketch) -> Iterator[tuple[int, int]]:
    """Prim's algorithm, over the rows that are like any other."""
    np.fill_diagonal(scores, 0)
    rows = np.flatnonzero(scores.max(axis=1) >= _ALIKE)
    best, parents, is_free = np.zeros(len(rows)), np.zeros(len(rows), int), np.ones(len(rows), bool)
    for _ in rows:
        if best[chosen := best.argmax()] >= _ALIKE:
            yield parents[chosen], rows[chosen]
        best[chosen], is_free[chosen] = -1, False
        offered = scores[rows[chosen], rows]
        closer = is_free & (offered > best)
        best[closer], parents[closer] = offered[closer], rows[chosen]


class Likeness:
    """Decodes each picture once, when it is first compared."""

    def __init__(self, progress: Progress = quiet) -> None:
        self._progress = progress
        self._sketches: dict[str, Sketch] = {}

    def links(self, images: Sequence[str]) -> list[tuple[int, int]]:
        """Positions of alike images: the closest pairs, and just enough to connect all that are alike."""
        sketches, links = self._of(images), set()
        for rows in _likely_sets(sketches):
            own = sketches[rows]
            links |= {(int(rows[a]), int(rows[b])) for a, b in _spanning_forest(own @ own.T)}
        return sorted(links)

    def near_copies(self, images: Sequence[str], others: Sequence[str]) -> dict[int, int]:
        """The position of each of `images` that has one among `others`, with that of the closest."""
        if not images or not others:
            return {}
        sketches, best = self._of([*images, *others]), dict[int, tuple[float, int]]()
        for rows in _likely_sets(sketches):
            own, theirs = rows[rows < len(images)], rows[rows >= len(images)]
            for row, found in zip(own.tolist(), sketches[own] @ sketches[theirs].T, strict=True):
                if (score := found.max(initial=0)) >= best.get(row, (_NEAR_COPY, 0))[0]:
                    best[row] = score, int(theirs[found.argmax()]) - len(images)
        return {row: other for row, (_, other) in sorted(best.items())}

    def _of(self, images: Sequence[str]) -> Sketch:
        new = [image for image in dict.fromkeys(images) if image not in self._sketches]
        # Pillow warns of large photos, and threads cannot each switch warnings off and on again.
        with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(4) as pool:
            for start in range(0, len(new), 200):
                part = new[start : start + 200]
                self._sketches.update(zip(part, pool.map(_sketch, part), strict=True))
                self._progress("Comparing pictures", start + len(part), len(new))
        return np.array([self._sketches[image] for image in images])
