"""Finds the spots that two pictures both show."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from lookdown.imagery.georeference import Floats
from lookdown.imagery.picture import Size, Window

SIDE = 800
"""Keypoints are found in a view of this size."""
_MOST_KEYPOINTS, _FEWEST_MATCHES, _MOST_KEPT = 1500, 12, 200
_CELLS = 6
_DISTINCT = 0.8
"""A match must be this much closer than the second best (Lowe's ratio)."""
_ON_A_PLANE, _RELIEF = 0.005, 0.12
"""Shares of a picture's side: how far a spot on the ground may miss, and one on a roof or a tree."""


@dataclass(frozen=True)
class Keypoints:
    points: Floats
    """In the pixels of the whole picture."""
    descriptors: NDArray[np.uint8]
    side: float

    @classmethod
    def of(cls, window: Window, size: Size) -> Self:
        """`window` shows all of a picture of this `size`."""
        grey = np.asarray(window.image.convert("L"))
        mask = None if window.valid is None else cv2.erode(window.valid.astype(np.uint8), np.ones((9, 9)))
        sift = cv2.SIFT.create(contrastThreshold=0.015, enable_precise_upscale=True)
        found, descriptors = sift.detectAndCompute(grey, mask)
        if not found:
            return cls(np.empty((0, 2)), np.empty((0, 128), np.uint8), max(size))
        points = (np.array([one.pt for one in found]) + 0.5) / window.image.size
        # The strongest of each cell in turn, or a wood would take them all from the lawn beside it.
        cells = (points * _CELLS).astype(int) @ [1, _CELLS + 1]
        order = np.lexsort(([-one.response * one.size for one in found], cells))
        rank = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
        kept = order[np.argsort(rank, kind="stable")[:_MOST_KEYPOINTS]]
        return cls(points[kept] * size, descriptors[kept].astype(np.uint8), max(size))

    @property
    def unit_descriptors(self) -> NDArray[np.float32]:
        """RootSIFT, which dot products compare well."""
        values = self.descriptors.astype(np.float32)
        return np.sqrt(values / np.maximum(values.sum(1, keepdims=True), 1))


@dataclass(frozen=True)
class Tie:
    """The same spots in the pixels of two pictures."""

    first: Floats
    second: Floats
    matrix: Floats
    """The homography from the first to the second, of the plane that most spots lie on."""

    @cached_property
    def misses(self) -> Floats:
        """From where the homography puts each spot, to where it is."""
        return self.second - projected(self.matrix, self.first)

    def carry(self, points: Floats) -> Floats:
        """From the first picture to the second. Each goes as the spots beside it do, to follow relief."""
        apart = abs(as_complex(points)[:, None] - as_complex(self.first))
        nearest = np.argpartition(apart, 4, axis=1)[:, :5]
        return projected(self.matrix, points) + np.sort(self.misses[nearest], axis=1)[:, 2]

    def to_bytes(self) -> bytes:
        return np.concatenate([self.matrix, self.first, self.second], axis=None, dtype=np.float32).tobytes()

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        numbers = np.frombuffer(stored, np.float32).astype(np.float64)
        first, second = numbers[9:].reshape(2, -1, 2)
        return cls(first, second, numbers[:9].reshape(3, 3))


def tie(first: Keypoints, second: Keypoints) -> Tie | None:
    """None unless they clearly show the same ground."""
    here, there = _matches(first, second)
    if len(here) < _FEWEST_MATCHES:
        return None
    reach = _ON_A_PLANE * second.side
    # Two points fix a similarity, so it is found among many more false matches than a homography is.
    rough, near = cv2.estimateAffinePartial2D(here, there, ransacReprojThreshold=6 * reach)
    if rough is None or near.sum() < _FEWEST_MATCHES:
        return None
    close = np.hypot(*(there - projected(np.vstack([rough, [0, 0, 1]]), here)).T) < _RELIEF * second.side
    here, there = here[close], there[close]
    matrix, on_plane = cv2.findHomography(here, there, cv2.USAC_DEFAULT, reach)
    if matrix is None or not _is_a_view(matrix, here[on_plane.ravel() > 0], first.side):
        return None
    misses = there - projected(matrix, here)
    beside = KDTree(here).query(here, 6)[1][:, 1:]
    in_step = (np.linalg.norm(misses[beside] - misses[:, None], axis=2) < reach).sum(1) >= 2
    kept = np.flatnonzero(in_step | (on_plane.ravel() > 0))[:_MOST_KEPT]
    return Tie(here[kept], there[kept], matrix)


def _matches(first: Keypoints, second: Keypoints) -> tuple[Floats, Floats]:
    if min(len(first.points), len(second.points)) < _FEWEST_MATCHES:
        return first.points[:0], second.points[:0]
    likeness, rows = first.unit_descriptors @ second.unit_descriptors.T, np.arange(len(first.points))
    best = likeness.argmax(1)
    closest = likeness[rows, best]
    likeness[rows, best] = 0
    rows = rows[1 - closest + 1e-4 < _DISTINCT**2 * (1 - likeness.max(1))]
    # SIFT gives one spot several directions, and many spots may take the same partner.
    for points in (first.points, second.points[best]):
        rows = rows[np.sort(np.unique(as_complex(points[rows]), return_index=True)[1])]
    return first.points[rows], second.points[best[rows]]


def _is_a_view(matrix: Floats, points: Floats, side: float) -> bool:
    """Enough spots, not all in one corner or line, that are neither mirrored nor squashed."""
    if len(points) < _FEWEST_MATCHES or np.linalg.det(np.cov(points.T / side)) < 0.02**4:
        return False
    middle, *steps = projected(matrix, points.mean(0) + np.array([(0, 0), (1, 0), (0, 1)]))
    longest, shortest = np.linalg.svd(steps - middle, compute_uv=False)
    return bool(np.linalg.det(steps - middle) > 0 and longest < 2 * shortest)


def projected(matrix: Floats, points: Floats) -> Floats:
    moved = points @ matrix[:, :2].T + matrix[:, 2]
    return moved[..., :2] / moved[..., 2:]


def as_complex(points: Floats) -> NDArray[np.complex128]:
    return np.asarray(points[..., 0] + 1j * points[..., 1])
