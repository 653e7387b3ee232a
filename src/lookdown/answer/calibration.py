"""Makes a model's confidence mean what it says, on validation data."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize, minimize_scalar
from scipy.special import softmax

SURE_ACCURACY = 0.95
_LEAST_SURE, _NEVER = 0.7, 1.01
_ERRORS = 1.645
"""Standard errors to spare: a one-sided 95% bound."""
_FEWEST = 20
"""Right answers that could be luck."""
_PRIOR = 2.0
"""Pulls the temperature towards 1, which matters when there are few questions or none is wrong."""


def fit_temperature(logits: NDArray[np.float64], right: NDArray[np.bool_]) -> float:
    """For the chance that the best answer is right, so that truths outside the vocabulary count too."""

    def cost(log_temperature: float) -> float:
        confidence = softmax(logits / math.exp(log_temperature), axis=1).max(1).clip(1e-6, 1 - 1e-6)
        return -np.log(np.where(right, confidence, 1 - confidence)).sum() + _PRIOR * log_temperature**2

    return math.exp(minimize_scalar(cost, bounds=(-2, 3), method="bounded").x)


def fit_line(log_odds: NDArray[np.float64], right: NDArray[np.bool_]) -> tuple[float, float]:
    """The slope and offset that turn a model's own log-odds into those of its being right."""

    def cost(line: NDArray[np.float64]) -> float:
        fitted = math.exp(line[0]) * log_odds + line[1]
        return np.logaddexp(0, np.where(right, -fitted, fitted)).sum() + _PRIOR * (line**2).sum()

    log_slope, offset = minimize(cost, np.zeros(2), bounds=[(-3, 2), (-9, 9)]).x
    return math.exp(log_slope), float(offset)


def sure_from(confidence: NDArray[np.float64], right: NDArray[np.bool_], images: Sequence[str]) -> float:
    """The lowest confidence from which answers are 95% right, with room for the luck of the sample."""
    order = np.argsort(-confidence, kind="stable")
    counts = np.arange(1, len(order) + 1)
    accuracy = np.cumsum(right[order]) / counts
    by_image = _variance_by_image(right[order], [images[row] for row in order])
    error = np.sqrt(np.maximum(accuracy * (1 - accuracy) / counts, by_image))
    good = accuracy - _ERRORS * error >= SURE_ACCURACY
    if not (sure := counts[good & (counts >= min(_FEWEST, len(order)))]).size:
        return _NEVER
    first_unsure = np.append(confidence[order], 0)[sure.max()]
    return max(float(first_unsure), _LEAST_SURE)


def _variance_by_image(right: NDArray[np.bool_], images: Sequence[str]) -> NDArray[np.float64]:
    """Of the accuracy of each beginning of `right`. Answers about one image are right or wrong together."""
    numbers = np.unique(images, return_inverse=True)[1]
    asked, hits, variances = np.zeros(numbers.max() + 1), np.zeros(numbers.max() + 1), []
    for count, (image, is_right) in enumerate(zip(numbers, right, strict=True), 1):
        asked[image], hits[image] = asked[image] + 1, hits[image] + is_right
        variances.append(((hits - asked * hits.sum() / count) ** 2).sum() / count**2)
    return np.array(variances)
