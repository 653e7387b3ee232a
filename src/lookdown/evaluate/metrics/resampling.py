"""Intervals by resampling whole images, since the questions of one image stand or fall together."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Statistic = Callable[[Floats], float]
"""A score, given how often each image counts. NaN if those images have nothing to score."""

Key = TypeVar("Key", bound=Hashable)


def ratio(images: Indices, above: ArrayLike, below: ArrayLike = 1, scale: float = 100) -> Statistic:
    """The sum of `above` over the sum of `below`, each with a value a question: by default, a percentage."""
    present, position = np.unique(images, return_inverse=True)
    sums = np.stack(
        [np.bincount(position, np.broadcast_to(part, images.shape), len(present)) for part in (above, below)]
    )

    def statistic(weights: Floats) -> float:
        top, bottom = sums @ (weights if len(weights) == len(present) else weights[present])
        return float(scale * top / bottom) if bottom else float("nan")

    return statistic


def mean_of(statistics: Sequence[Statistic]) -> Statistic:
    """The plain mean of those that have something to score."""

    def statistic(weights: Floats) -> float:
        values = [value for part in statistics if not np.isnan(value := part(weights))]
        return sum(values) / len(values) if values else float("nan")

    return statistic


def resample(statistics: Mapping[Key, Statistic], images: int) -> dict[Key, Floats]:
    """Each statistic over the same draws of `images` images with replacement.

    The draws depend on nothing else, so those of two runs on the same questions are paired.
    """
    if not statistics:
        return {}
    draws = 1000 if images <= 20_000 else 200
    random = np.random.RandomState(0)  # its stream never changes between NumPy versions
    values = np.empty((len(statistics), draws))
    for draw in range(draws):
        weights = np.bincount(random.randint(images, size=images), minlength=images).astype(np.float64)
        values[:, draw] = [statistic(weights) for statistic in statistics.values()]
    return dict(zip(statistics, values, strict=True))


def accuracy_interval(values: Floats, images: int) -> list[float] | None:
    """All right or all wrong never varies, which is no certainty: that gets the binomial bound."""
    ends, margin = interval(values), 100 * (1 - 0.025 ** (1 / images))
    return [0, margin] if ends == [0, 0] else [100 - margin, 100] if ends == [100, 100] else ends


def interval(values: Floats) -> list[float] | None:
    """The middle 95% of the resampled values."""
    values = values[~np.isnan(values)]
    return np.percentile(values, [2.5, 97.5]).tolist() if len(values) else None
