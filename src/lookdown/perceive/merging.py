"""Turns what overlapping views saw into one box an object.

Two boxes from different views are one object if they agree within the ground that both views cover. That
one rule removes duplicates, absorbs a fragment into its whole, and joins the pieces of a large object.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely
from numpy.typing import NDArray

from lookdown.core.boxes import Box, Corners, Detection, areas, corners
from lookdown.models.protocols import DetectorTraits

Counts = Callable[[Detection], bool]
STRICTER = 1.4
"""Boxes under two names, or that one view gave as two, must agree this much better."""
EDGE = 2
"""A box this many of its view's pixels from the edge may go on beyond it."""


@dataclass(frozen=True, slots=True)
class View:
    box: Box
    zoom: int
    """1 at full detail, more for views from further off."""
    pixel: float
    """The size of its pixels, in the picture's."""
    detections: list[Detection]


def merge(
    views: Sequence[View], region: Box, counts: Counts, same_object: float = DetectorTraits.same_object
) -> list[Detection]:
    """Boxes too weak to be counted never change the counted ones."""
    if not any(view.detections for view in views):
        return []
    seen = _Sightings(views, region, counts)
    objects = [seen.as_object(group) for group in seen.groups(same_object)]
    return sorted(_without_blurs([o for o in objects if o], counts), key=lambda found: -found.score)


class _Sightings:
    def __init__(self, views: Sequence[View], region: Box, counts: Counts) -> None:
        self.found = [found for view in views for found in view.detections]
        self.view = np.repeat(np.arange(len(views)), [len(view.detections) for view in views])
        self.boxes = corners([found.box for found in self.found])
        self.scores = np.array([found.score for found in self.found])
        self.counted = np.array([counts(found) for found in self.found])
        self.labels = np.unique([found.label for found in self.found], return_inverse=True)[1]
        frames, zooms = corners([view.box for view in views]), np.array([view.zoom for view in views])
        self.frames, self.zooms = frames[self.view], zooms[self.view]
        # The part of each view that is clear of its seams. The region's own border is no seam.
        margins = np.array([view.pixel * EDGE for view in views])[:, None] * [1, 1, -1, -1]
        clear = frames + margins * (frames != np.array(region))
        self.cut = ~_inside(self.boxes, clear[self.view])
        box, view = overlapping(self.boxes, clear)
        better = (zooms[view] <= self.zooms[box]) & _inside(self.boxes[box], clear[view])
        self.seen_whole_elsewhere = np.isin(np.arange(len(self.found)), box[better])

    def groups(self, same_object: float) -> list[list[int]]:
        """The sightings of each object, with at most one from a view."""
        first, second = overlapping(self.boxes, self.boxes)
        first, second = first[first < second], second[first < second]
        common = _clip(self.frames[first], self.frames[second])
        agreement = paired_iou(_clip(self.boxes[first], common), _clip(self.boxes[second], common))
        alike, same_view = self.labels[first] == self.labels[second], self.view[first] == self.view[second]
        linked = agreement > same_object * np.where(alike & ~same_view, 1, STRICTER)
        weaker = np.where(self.scores[first] < self.scores[second], first, second)
        repeats = set(weaker[linked & same_view].tolist())
        group_of = {n: [n] for n in range(len(self.found)) if n not in repeats}
        whole, sure = ~(self.cut[first] | self.cut[second]), self.counted[weaker]
        order = np.lexsort((-agreement, ~whole, ~alike, ~sure))
        for pair in order[(linked & ~same_view)[order]]:
            one, other = group_of.get(first[pair]), group_of.get(second[pair])
            if one and other and set(self.view[one]).isdisjoint(self.view[other]):
                if not sure[pair] and self.counted[one].any() and self.counted[other].any():
                    continue
                one += other
                group_of.update(dict.fromkeys(other, one))
        return [group for number, group in group_of.items() if group[0] == number]

    def as_object(self, group: list[int]) -> tuple[Detection, int] | None:
        """The object's best box, and the finest zoom that saw it."""
        group = [n for n in group if self.counted[n]] or group
        zoom, best = int(self.zooms[group].min()), max(group, key=self.scores.__getitem__)
        if whole := [n for n in group if not self.cut[n]]:
            clearest = self.found[min(whole, key=lambda n: (self.zooms[n], -self.scores[n]))]
            box, outline = clearest.box, clearest.outline
        else:
            if self.seen_whole_elsewhere[group].all():
                return None  # a scrap at a seam, where the view that saw the whole spot found nothing
            box = Box(*self.boxes[group, :2].min(0).tolist(), *self.boxes[group, 2:].max(0).tolist())
            outline = ()
        return replace(self.found[best], box=box, outline=outline), zoom


def _without_blurs(objects: Sequence[tuple[Detection, int]], counts: Counts) -> list[Detection]:
    """From far off, neighbours run together into one box. Drop those that finer boxes already account for."""
    boxes = corners([found.box for found, _ in objects])
    covered = np.zeros(len(objects))
    for far, near in zip(*overlapping(boxes, boxes), strict=True):
        (blur, far_zoom), (found, near_zoom) = objects[far], objects[near]
        if near_zoom < far_zoom and found.label == blur.label and counts(found):
            covered[far] += areas(_clip(boxes[far], boxes[near]))
    return [found for (found, _), area in zip(objects, covered, strict=True) if area < 0.3 * found.box.area]


def overlapping(first: Corners, second: Corners) -> NDArray[np.intp]:
    """The indices of the pairs that touch, as two rows, without comparing every pair."""
    return shapely.STRtree(shapely.box(*second.T)).query(shapely.box(*first.T))


def on_one_object(first: Corners, second: Corners) -> NDArray[np.intp]:
    """Like `overlapping`, for boxes that were drawn in different ways and so agree only roughly."""
    pairs = overlapping(first, second)
    one, other = first[pairs[0]], second[pairs[1]]
    return pairs[:, areas(_clip(one, other)) > np.minimum(areas(one), areas(other)) / 2]


def _inside(boxes: Corners, bounds: Corners) -> NDArray[np.bool_]:
    return np.asarray((boxes[:, :2] >= bounds[:, :2]).all(1) & (boxes[:, 2:] <= bounds[:, 2:] + 1e-6).all(1))


def _clip(boxes: Corners, bounds: Corners) -> Corners:
    return np.clip(boxes, bounds[..., [0, 1, 0, 1]], bounds[..., [2, 3, 2, 3]])


def paired_iou(first: Corners, second: Corners) -> NDArray[np.float64]:
    shared = areas(_clip(first, second))
    return shared / np.maximum(areas(first) + areas(second) - shared, 1e-9)
