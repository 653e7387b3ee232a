"""Scores a detector on validation scenes, and fits its confidence and counting thresholds to them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from lookdown.core.boxes import Box, Corners, Detection, corners
from lookdown.evaluate.metrics.detection import Matches, Ranking, match
from lookdown.train.detection.labelled_pictures import EVERY_CLASS, LabelledPicture

_CANDIDATES = np.linspace(0.1, 0.9, 81)
_POINT_SLACK = 2.0
"""A point is found by a box within about two thirds of its conventional side."""
_WRONG_BOX = 0.5
"""The cost of a missed or false box, beside 1 for each by which a count is off."""
_ALWAYS_FAMILIAR = 0.2
"""Validation pictures that are near copies of those of training must not make every other strange."""
_LEAST_TO_FIT = 10
_ENOUGH_OBJECTS = 30
"""A class with this many weighs its own evidence as much as that of all classes."""


@dataclass(frozen=True)
class ClassResult:
    objects: int
    ap50: float
    threshold: float
    exact: float
    """The share of counts that are right, where the class is present."""
    mean_error: float


def matches_in(scene: LabelledPicture, found: Sequence[Detection], number: int, label: str) -> Matches | None:
    """None if the scene says nothing about the class."""
    marks, own = scene.marks, [one for one in found if one.label == label]
    boxes, truths = corners([one.box for one in own]), marks.boxes[marks.classes == number]
    if not marks.complete[number] and not len(truths):
        return None
    if not marks.measured[marks.classes == number].all():
        side = _POINT_SLACK * float(np.median(marks.sides[marks.classes == number]))
        boxes, truths = _squares(boxes, side), _squares(truths, side)
    ignored = marks.unknown[np.isin(marks.unknown_classes, (number, EVERY_CLASS))]
    return match(_listed(boxes), [one.score for one in own], _listed(truths), _listed(ignored))


def _squares(boxes: Corners, side: float) -> Corners:
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    return np.hstack([centres - side / 2, centres + side / 2])


def _listed(boxes: Corners) -> list[Box]:
    return [Box(*box) for box in boxes.tolist()]


def fit_scores(matches: Sequence[Matches]) -> tuple[float, float]:
    """The slope and offset that make a box's score the chance that it is right."""
    scores, hits = (
        np.concatenate(parts) for parts in zip(*((m.scores, m.hits) for m in matches), strict=True)
    )
    if min(hits.sum(), (~hits).sum()) < _LEAST_TO_FIT:
        return 1.0, 0.0
    fit = LogisticRegression(C=3).fit(logit(np.clip(scores, 1e-6, 1 - 1e-6))[:, None], hits)
    slope = float(fit.coef_[0, 0])
    return (slope, float(fit.intercept_[0])) if slope > 0.2 else (1.0, 0.0)


def familiar_within(distances: Sequence[float]) -> float:
    """A little beyond nearly all validation pictures, and further where there are few."""
    return max(_ALWAYS_FAMILIAR, float(np.quantile(distances, 0.9)) * (1.05 + 0.2 / len(distances)))


def rescored(scores: NDArray[np.float64], fit: tuple[float, float]) -> NDArray[np.float64]:
    return expit(logit(scores) * fit[0] + fit[1])


def judge_classes(by_class: Sequence[Sequence[Matches]]) -> list[ClassResult]:
    """Each class gets the threshold at which its counts, and the boxes behind them, are least wrong."""
    costs = np.array([sum(map(_costs, matches), np.zeros_like(_CANDIDATES)) for matches in by_class])
    objects = np.array([sum(one.truths for one in matches) for matches in by_class])
    pooled = costs.sum(0) / max(objects.sum(), 1) + 0.01 * abs(_CANDIDATES - 0.45)
    smooth = gaussian_filter1d(costs + _ENOUGH_OBJECTS * pooled, 5, axis=1, mode="nearest")
    thresholds = _CANDIDATES[smooth.argmin(1)].round(2).tolist()
    return [_result(matches, threshold) for matches, threshold in zip(by_class, thresholds, strict=True)]


def _costs(image: Matches) -> NDArray[np.float64]:
    counted = image.scores >= _CANDIDATES[:, None]
    counts, right = counted.sum(1), (counted & image.hits).sum(1)
    return abs(counts - image.truths) + _WRONG_BOX * (counts + image.truths - 2 * right)


def _result(matches: Sequence[Matches], threshold: float) -> ClassResult:
    errors = np.array([abs((one.scores >= threshold).sum() - one.truths) for one in matches if one.truths])
    if not len(errors):
        return ClassResult(0, np.nan, threshold, np.nan, np.nan)
    objects, precision = sum(one.truths for one in matches), Ranking(matches).average_precision()
    return ClassResult(objects, 100 * precision, threshold, 100 * float((errors == 0).mean()), errors.mean())
