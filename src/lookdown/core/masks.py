"""A class for each pixel of a picture of any size, kept in compressed pieces."""

import math
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lookdown.core.boxes import Box
from lookdown.core.errors import LookdownError

Numbers = NDArray[np.uint8]
MISSING = 255
"""No data, or not asked about."""
MAX_CLASSES = MISSING - 1
PIECE_SIDE = 1024


def pieces_of(region: Box) -> Iterator[Box]:
    """The parts of a region on one grid, so that the masks of several regions fit together."""
    for y in range(int(region.y1) // PIECE_SIDE * PIECE_SIDE, math.ceil(region.y2), PIECE_SIDE):
        for x in range(int(region.x1) // PIECE_SIDE * PIECE_SIDE, math.ceil(region.x2), PIECE_SIDE):
            if piece := Box(x, y, x + PIECE_SIDE, y + PIECE_SIDE).within(region):
                yield Box(*map(int, piece))


def packed(numbers: NDArray[np.generic]) -> bytes:
    return zlib.compress(numbers.astype(np.uint8, copy=False).tobytes(), 1)


@lru_cache(maxsize=32)
def unpacked(data: bytes) -> Numbers:
    return np.frombuffer(zlib.decompress(data), np.uint8)


@dataclass(frozen=True, slots=True, repr=False)
class Mask:
    """A pixel is n for the n-th class, 0 for none of them, or `MISSING`."""

    classes: tuple[str, ...]
    size: tuple[int, int]
    pieces: tuple[tuple[Box, bytes], ...]

    def __post_init__(self) -> None:
        if len(self.classes) > MAX_CLASSES:
            raise LookdownError(f"{len(self.classes)} classes are past a mask's limit of {MAX_CLASSES}")

    def __repr__(self) -> str:
        return f"Mask({self.classes}, {self.size})"

    @classmethod
    def joined(cls, masks: Iterable["Mask | None"]) -> "Self | Mask | None":
        """Of one picture. Where two give a pixel a class, the first stands."""
        given = list(dict.fromkeys(filter(None, masks)))
        if len(given) < 2:
            return next(iter(given), None)
        classes, pieces = tuple(dict.fromkeys(name for one in given for name in one.classes)), []
        whole = cls(classes, given[0].size, ())
        for box in pieces_of(Box(0, 0, *whole.size)):
            merged = whole.read(box)
            for one in (one for one in given if any(box.within(own) for own, _ in one.pieces)):
                renumbered = np.arange(256, dtype=np.uint8)
                renumbered[1 : len(one.classes) + 1] = [classes.index(name) + 1 for name in one.classes]
                numbers = renumbered[one.read(box)]
                np.copyto(merged, numbers, where=(merged == MISSING) | (merged == 0) & (numbers != MISSING))
            pieces += [(box, packed(merged))] * bool((merged != MISSING).any())
        return cls(classes, whole.size, tuple(pieces))

    @property
    def bounds(self) -> Box:
        """Of its pieces."""
        x1, y1, x2, y2 = zip(*(box for box, _ in self.pieces or [(Box(0, 0, *self.size), b"")]), strict=True)
        return Box(min(x1), min(y1), max(x2), max(y2))

    def read(self, box: Box | None = None, size: tuple[int, int] | None = None) -> Numbers:
        """(row, column), reduced to `size` by taking the nearest pixels."""
        box = box or Box(0, 0, *self.size)
        xs, ys = pixel_centres(box, size or (int(box.width), int(box.height)))
        numbers = np.full((len(ys), len(xs)), MISSING, np.uint8)
        for own, data in self.pieces:
            if own.within(box):
                left, right, top, bottom = *xs.searchsorted(own[::2]), *ys.searchsorted(own[1::2])
                rows, columns = (ys[top:bottom] - own.y1).astype(int), (xs[left:right] - own.x1).astype(int)
                values = unpacked(data).reshape(int(own.height), -1)
                numbers[top:bottom, left:right] = values[rows].take(columns, axis=1)
        return numbers


def pixel_centres(box: Box, size: tuple[int, int]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Of the columns and of the rows, when `box` is seen at `size`."""
    return (
        box.x1 + (np.arange(size[0]) + 0.5) * box.width / size[0],
        box.y1 + (np.arange(size[1]) + 0.5) * box.height / size[1],
    )


def reduced(box: Box, side: int) -> tuple[int, int]:
    scale = min(1, side / max(box.width, box.height))
    return max(1, round(box.width * scale)), max(1, round(box.height * scale))
