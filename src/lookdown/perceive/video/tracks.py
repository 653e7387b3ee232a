"""Follows boxes by their look between the frames in which the detector runs."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from lookdown.core.boxes import Corners, areas, corners, intersections
from lookdown.imagery.georeference import Floats
from lookdown.perceive.alignment.ties import projected
from lookdown.perceive.video.camera_motion import Grey

Pixels = NDArray[np.uint8]
_SAME, _ALIKE = 0.85, 0.55
"""Correlations: from the first, nothing else is searched; below the second, the object is lost."""
_FASTEST, _FARTHEST = 9, 4
"""In an object's own lengths: a second, and in one search."""
_KEPT_LOST = 2.5
"""Seconds for which an object that was lost in mid-frame, as under a tree, is waited for."""


@dataclass(frozen=True)
class Step:
    """A frame, reduced. Boxes here are in its pixels."""

    time: float
    colours: Pixels
    view: Grey
    motion: Floats
    """Of the ground, from the step before."""


@dataclass(eq=False)
class Track:
    box: Floats
    time: float
    rows: list[int] = field(default_factory=list)
    """Its sightings by the detector."""
    misses: int = 0
    """How often the detector did not see it, although it was there and looked the same."""
    path: array = field(default_factory=lambda: array("f"))
    """The time and the box, at each step that shows it."""
    velocity: Floats = field(default_factory=lambda: np.zeros(2))
    """Over the ground, in pixels a second."""
    travelled: Floats = field(default_factory=lambda: np.zeros(2))
    has_moved: bool = False
    lost_for: float = 0
    is_cut: bool = False
    """The detector last saw only a part of it, at the edge."""
    has_drifted: bool = False
    """Its look has changed since the detector saw it, so it may have slid onto something else."""
    look: tuple[Pixels, Floats] | None = None
    """A patch around it, and where its centre lies in that."""
    _strikes: int = 0

    @property
    def centre(self) -> Floats:
        return (self.box[:2] + self.box[2:]) / 2

    @property
    def length(self) -> float:
        return float(max(self.box[2] - self.box[0], self.box[3] - self.box[1], 4))

    @property
    def _margin(self) -> float:
        return 1.5 + 0.05 * self.length

    def touches(self, view: Grey) -> bool:
        x1, y1, x2, y2 = self.box.tolist()
        return x2 > 0 and y2 > 0 and x1 < view.shape[1] and y1 < view.shape[0]

    def is_within(self, view: Grey) -> bool:
        x1, y1, x2, y2 = self.box.tolist()
        return min(x1, y1, view.shape[1] - x2, view.shape[0] - y2) > self._margin + 2

    def is_over(self, view: Grey) -> bool:
        return self.lost_for > _KEPT_LOST or not self.touches(view)

    def seen_at(self, box: Floats, step: Step) -> None:
        """By the detector."""
        if self.lost_for and not self.is_cut and self.is_within(step.view):
            self._note((box[:2] + box[2:]) / 2 - self.centre)
        self.box, self.lost_for, self.has_drifted, self._strikes = box, 0, False, 0
        self.is_cut = not self.is_within(step.view)
        self._remember(step.colours)

    def not_seen(self, step: Step) -> None:
        if self.has_drifted:
            self._strikes += 1
            self.lost_for += _KEPT_LOST * (self._strikes > 2)
        elif not self.lost_for and self.is_within(step.view):
            self.misses += 1

    def record(self) -> None:
        if not self.lost_for:
            self.path.extend([self.time, *self.box.tolist()])

    def follow(self, step: Step, ground: Floats, taken: Floats) -> None:
        """To the next step, or back to the one before. `ground` is the motion that leads there.

        `taken` are the spots where it and the other objects would be if they stood still.
        """
        seconds, start = step.time - self.time, self.centre
        carried, beside = projected(ground, np.array([start, start + np.array([1, 0])]))
        half = (self.box[2:] - self.box[:2]) / 2 * np.hypot(*(beside - carried))
        expected = carried + self.velocity * seconds
        self.box, self.time = np.concatenate([expected - half, expected + half]), step.time
        if not self.is_within(step.view):  # at the edge, it goes on as it went
            return
        score, found = self._search(step.colours, expected, 2)
        if score < _SAME:
            reach = self.length * min(_FASTEST * abs(seconds) + 0.3, _FARTHEST)
            score, found = self._search(step.colours, expected, reach)
            is_leap = np.hypot(*(found - expected)) > half.min()
            if is_leap and np.hypot(*(taken - found).T).min() < half.min() / 2:  # onto a neighbour like it
                score = 0
        if score < _ALIKE:
            self.lost_for += abs(seconds)
            return
        self.box, self.lost_for = np.concatenate([found - half, found + half]), 0
        own = (found - carried) / (seconds or 1)
        self.velocity = (
            (self.velocity + own) / 2 if self.has_moved else own * (np.hypot(*(found - carried)) > 1.5)
        )
        self._note(found - carried)
        if score < _SAME:
            self.has_drifted = True
            self._remember(step.colours)

    def _note(self, shift: Floats) -> None:
        self.travelled = self.travelled + shift
        self.has_moved |= bool(np.hypot(*self.travelled) > self.length)

    def _remember(self, view: Pixels) -> None:
        x1, y1, x2, y2 = (self.box + self._margin * np.array([-1, -1, 1, 1])).round().clip(0).astype(int)
        self.look = view[y1:y2, x1:x2].copy(), self.centre - (x1, y1)

    def _search(self, view: Pixels, expected: Floats, reach: float) -> tuple[float, Floats]:
        assert self.look
        (patch, inset), far = self.look, round(reach)
        (left, top), (height, width) = (expected - inset).round().astype(int).tolist(), patch.shape[:2]
        x, y = max(0, left - far), max(0, top - far)
        area = view[y : max(0, top + height + far), x : max(0, left + width + far)]
        if area.shape[0] < height or area.shape[1] < width or not patch.size or (patch == patch[0, 0]).all():
            return 0, expected
        scores = cv2.matchTemplate(area, patch, cv2.TM_CCOEFF_NORMED)
        # Of two that look alike, the nearer one.
        rows, columns = np.ogrid[y - top : y - top + len(scores), x - left : x - left + scores.shape[1]]
        row, column = np.unravel_index(
            (scores - 0.15 * np.hypot(rows, columns) / max(far, 8)).argmax(), scores.shape
        )
        # A correlation knows nothing of colour, so a blob of ground would do for a person.
        unlike = cv2.norm(area[row : row + height, column : column + width], patch, cv2.NORM_L1) / patch.size
        return float(scores[row, column] - max(0, unlike - 15) / 80), inset + np.array([x + column, y + row])


def paired(tracks: Sequence[Track], boxes: Corners, view: Grey) -> dict[int, Track]:
    """The track of each box that has one: by overlap, or else by nearness to one that was lost."""
    if not (tracks and len(boxes)):
        return {}
    own = corners([track.box.tolist() for track in tracks]).clip(0, view.shape[::-1] * 2)
    shared = intersections(boxes, own)
    overlaps = shared / (areas(boxes)[:, None] + areas(own) - shared + 1e-9)
    overlaps = np.maximum(overlaps, 0.3 * shared / (areas(own) + 1e-9) * [one.is_cut for one in tracks])
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    apart = np.linalg.norm(centres[:, None] - [track.centre for track in tracks], axis=2)
    reach = np.array(
        [one.length * min(_FASTEST * one.lost_for, _FARTHEST if one.has_moved else 1) for one in tracks]
    )
    nearness = 0.1 * (1 - apart / (reach + 1e-9)).clip(0)
    fits = np.where(overlaps > 0.15, overlaps, nearness)
    rows, columns = linear_sum_assignment(fits, maximize=True)
    return {
        row: tracks[column]
        for row, column in zip(rows.tolist(), columns, strict=True)
        if fits[row, column] > 0
    }
