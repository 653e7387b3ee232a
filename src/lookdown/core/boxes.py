from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Corners = NDArray[np.float64]
"""Many boxes, one (x1, y1, x2, y2) a row."""
Outline = tuple[tuple[float, float], ...]

_PLACES = (
    ("top left", "top", "top right"),
    ("left", "centre", "right"),
    ("bottom left", "bottom", "bottom right"),
)


class Box(NamedTuple):
    """A rectangle in pixels of the full-size, upright image."""

    x1: float
    y1: float
    x2: float
    y2: float

    @property
    def width(self) -> float:
        return self.x2 - self.x1

    @property
    def height(self) -> float:
        return self.y2 - self.y1

    @property
    def area(self) -> float:
        return self.width * self.height

    @property
    def centre(self) -> tuple[float, float]:
        return (self.x1 + self.x2) / 2, (self.y1 + self.y2) / 2

    def contains(self, x: float, y: float) -> bool:
        return self.x1 <= x < self.x2 and self.y1 <= y < self.y2

    def within(self, bounds: "Box") -> "Box | None":
        """The part inside `bounds`, or None if there is none."""
        x1, y1 = max(self.x1, bounds.x1), max(self.y1, bounds.y1)
        x2, y2 = min(self.x2, bounds.x2), min(self.y2, bounds.y2)
        return Box(x1, y1, x2, y2) if x1 < x2 and y1 < y2 else None

    def part(self, shares: "Box") -> "Box":
        """`shares` are of its sides, from 0 to 1."""
        left, right = (self.x1 + share * self.width for share in shares[::2])
        top, bottom = (self.y1 + share * self.height for share in shares[1::2])
        return Box(left, top, right, bottom)

    def place_in(self, bounds: "Box") -> str:
        """In words, the ninth of `bounds` that its centre lies in."""
        x, y = self.centre
        row, column = int(3 * (y - bounds.y1) / bounds.height), int(3 * (x - bounds.x1) / bounds.width)
        return _PLACES[min(row, 2)][min(column, 2)]


@dataclass(frozen=True, slots=True)
class Detection:
    box: Box
    label: str
    score: float
    outline: Outline = ()
    """Its polygon, in the same pixels as the box."""
    id: int | None = None
    """The object's identity across photos or frames."""
    time: float | None = None
    """In a video, the second of the frame that the box is in."""
    ground: tuple[tuple[float, float], ...] = ()
    """In a video, the box's corners as longitude and latitude, since each frame has a place of its own."""
    path: bytes = field(default=b"", repr=False)
    """In a video, its packed `steps`."""

    @property
    def steps(self) -> NDArray[np.float32]:
        """Rows of a time and a box, about ten a second while it is in view."""
        return np.frombuffer(self.path, np.float32).reshape(-1, 5)

    @property
    def seen(self) -> tuple[float, float]:
        """When it is first and last in view."""
        first, last = self.steps[[0, -1], 0].tolist()
        return round(first, 2), round(last, 2)

    @property
    def ring(self) -> Outline:
        """Its outline, or else the corners of its box."""
        x1, y1, x2, y2 = self.box
        return self.outline or ((x1, y1), (x1, y2), (x2, y2), (x2, y1))

    def to_dict(self) -> dict[str, Any]:
        record = {"box": [round(v, 1) for v in self.box], "label": self.label, "score": round(self.score, 3)}
        outline = {"outline": [[round(x, 1), round(y, 1)] for x, y in self.outline]} if self.outline else {}
        record |= {} if self.time is None else {"time": self.time}
        record |= {"seen": list(self.seen)} if self.path else {}
        record |= {"ground": [list(corner) for corner in self.ground]} if self.ground else {}
        return record | outline | ({} if self.id is None else {"id": self.id})


def corners(boxes: Sequence[Sequence[float]]) -> Corners:
    return np.array(boxes, dtype=np.float64).reshape(-1, 4)


def areas(boxes: Corners) -> NDArray[np.float64]:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def intersections(first: Corners, second: Corners) -> NDArray[np.float64]:
    """The shared area of every pair, as a len(first) x len(second) matrix."""
    low = np.maximum(first[:, None, :2], second[None, :, :2])
    high = np.minimum(first[:, None, 2:], second[None, :, 2:])
    return np.clip(high - low, 0, None).prod(axis=-1)


def in_ignored(boxes: Corners, ignored: Sequence[Box]) -> NDArray[np.bool_]:
    """Which boxes lie at least half inside one of the regions."""
    inside = intersections(boxes, corners(ignored)) / np.maximum(areas(boxes), 1e-9)[:, None]
    return inside.max(axis=1, initial=0) >= 0.5


def ious(first: Corners, second: Corners) -> NDArray[np.float64]:
    shared = intersections(first, second)
    return shared / np.maximum(areas(first)[:, None] + areas(second)[None] - shared, 1e-9)
