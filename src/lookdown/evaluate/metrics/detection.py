"""Average precision at IoU 0.5 by COCO's rules, with no cap on the boxes of an image."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lookdown.core.boxes import Box, Detection, corners, in_ignored, ious

MIN_IOU = 0.5
_RECALL_STEPS = np.linspace(0, 1, 101)


@dataclass(frozen=True, slots=True)
class Matches:
    """How the boxes given for one class in one image fared, best score first, less the ignored ones."""

    scores: NDArray[np.float64]
    hits: NDArray[np.bool_]
    truths: int


def match(
    found: Sequence[Box],
    scores: Sequence[float],
    truths: Sequence[Box],
    ignored: Sequence[Box] = (),
    difficult: Sequence[Box] = (),
) -> Matches:
    """Give each box, best score first, the free truth that it overlaps most.

    A box that finds none, and lies at least half inside an ignored region, is neither hit nor miss. Nor,
    as in VOC and DOTA, is one whose best match is a `difficult` object; those are not among `truths`.
    """
    ranked = np.asarray(scores, dtype=np.float64)
    order = np.argsort(-ranked, kind="stable")
    boxes = corners(found)[order]
    free = corners(truths)[::-1]  # reversed, since COCO gives a tie to the later truth
    hits = np.zeros(len(boxes), dtype=np.bool_)
    excused = np.zeros(len(boxes), dtype=np.bool_)
    taken = np.zeros(len(free), dtype=np.bool_)
    for start in range(0, len(boxes), 256):  # in blocks, so that a mosaic's boxes fit in memory
        overlaps = ious(boxes[start : start + 256], free)
        if difficult:
            best_difficult = ious(boxes[start : start + 256], corners(difficult)).max(axis=1)
            excused[start : start + 256] = best_difficult >= overlaps.max(axis=1, initial=MIN_IOU)
            overlaps[excused[start : start + 256]] = 0
        for row in np.flatnonzero((overlaps >= MIN_IOU).any(axis=1)):
            candidates = np.where(taken, 0, overlaps[row])
            best = candidates.argmax()
            if candidates[best] >= MIN_IOU:
                hits[start + row] = taken[best] = True
    kept = hits | ~(excused | in_ignored(boxes, ignored))
    return Matches(ranked[order][kept], hits[kept], len(truths))


class Ranking:
    """One class's boxes over many images, sorted once so that resampling is cheap.

    Boxes that are not `ranked` by confidence have no order but the file's. They are one threshold, so
    their average precision is precision times recall.
    """

    def __init__(self, matches: Sequence[Matches], ranked: bool = True) -> None:
        scores = np.concatenate([one.scores for one in matches])
        order = np.argsort(-scores, kind="stable")
        self._hits = np.concatenate([one.hits for one in matches])[order]
        self._owners = np.repeat(np.arange(len(matches)), [len(one.hits) for one in matches])[order]
        self._truths = np.array([one.truths for one in matches], dtype=np.float64)
        self._ranked = ranked

    def average_precision(self, weights: NDArray[np.float64] | None = None) -> float:
        """From 0 to 1, or NaN with no truth to find. `weights` says how often each image counts."""
        weights = np.ones_like(self._truths) if weights is None else weights
        truths = weights @ self._truths
        if not truths:
            return float("nan")
        counted = weights[self._owners]
        right = np.cumsum(counted * self._hits)
        if not len(right):
            return 0.0
        recall, precision = right / truths, right / np.maximum(np.cumsum(counted), 1e-9)
        if not self._ranked:
            return float(precision[-1] * recall[-1])
        best_from_here = np.append(np.maximum.accumulate(precision[::-1])[::-1], 0)
        return float(best_from_here[np.searchsorted(recall, _RECALL_STEPS)].mean())


@dataclass(frozen=True, slots=True)
class ImageBoxes:
    found: Sequence[Detection]
    truths: Sequence[tuple[str, Box]]
    """(label, box) pairs."""
    ignored: Sequence[Box] = ()


def ap50(images: Iterable[ImageBoxes]) -> dict[str, float]:
    """AP50, from 0 to 1, of each label that has a true box. Their mean is COCO's AP50."""
    by_label: dict[str, list[Matches]] = defaultdict(list)
    for image in images:
        for label in {one.label for one in image.found} | {label for label, _ in image.truths}:
            found = [one for one in image.found if one.label == label]
            truths = [box for name, box in image.truths if name == label]
            boxes, scores = [one.box for one in found], [one.score for one in found]
            by_label[label].append(match(boxes, scores, truths, image.ignored))
    return {
        label: Ranking(matches).average_precision()
        for label, matches in sorted(by_label.items())
        if any(one.truths for one in matches)
    }
