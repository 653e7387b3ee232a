"""Learns from validation data how far to believe each of two models, by kind of question."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, logit

from lookdown.answer.calibration import sure_from
from lookdown.core.queries import KINDS

Floats = NDArray[np.float64]

_FOLDS = 5
# Weights of an offset and of the two log-odds. With no data, the log-odds are simply averaged.
_IF_THEY_AGREE, _FOR_THE_FIRST, _FOR_THE_SECOND = (0, 0.5, 0.5), (0, 0.5, -0.5), (0, -0.5, 0.5)
_PULLS = (10_000.0, 100.0, 10.0, 1.0)
"""Towards those. Questions about one image are much alike, so a few dozen images need a strong one."""
_PULL_OF_A_KIND = 5


@dataclass(frozen=True, slots=True)
class Pair:
    """What two models said to one question."""

    kind: str
    confidences: tuple[float, float]
    agree: bool
    right: tuple[bool, bool] = (False, False)
    image: str = ""


@dataclass(frozen=True)
class Weighing:
    weights: Floats
    """For the chance that an agreed answer is right, and for that of each disputed one."""
    favourite: int | None = None
    """Wins every dispute, where weighing did no better than that."""
    sure_from: float = 1.0
    accuracy: float = 0.0
    """On images that each fit had not seen."""

    def choose(self, pairs: Sequence[Pair]) -> tuple[NDArray[np.intp], Floats]:
        """Whose answer to give (0 or 1), and the chance that it is right."""
        chances = expit(_features(pairs) @ self.weights.T)
        agree, disputed = np.array([pair.agree for pair in pairs]), chances[:, 1:]
        disputed = disputed / disputed.sum(1, keepdims=True).clip(min=1)  # they cannot both be right
        chosen = disputed.argmax(1) if self.favourite is None else np.full(len(pairs), self.favourite)
        return np.where(agree, 0, chosen), np.where(agree, chances[:, 0], disputed[range(len(pairs)), chosen])


def fit(pairs: Sequence[Pair]) -> Weighing:
    right, rows = np.array([pair.right for pair in pairs]), np.arange(len(pairs))
    images = [pair.image for pair in pairs]
    folds = np.unique(images, return_inverse=True)[1] % _FOLDS

    def held_out(pull: float, favourite: int | None = None) -> tuple[NDArray[np.bool_], Floats]:
        hits, chances = np.zeros(len(pairs), bool), np.zeros(len(pairs))
        for fold in np.unique(folds):
            own, weights = rows[folds == fold], _weights([pairs[row] for row in rows[folds != fold]], pull)
            chosen, chances[own] = Weighing(weights, favourite).choose([pairs[row] for row in own])
            hits[own] = right[own, chosen]
        return hits, chances

    pull = min(_PULLS, key=lambda pull: _surprise(*held_out(pull)))
    trials = {favourite: held_out(pull, favourite) for favourite in (None, int(right.sum(0).argmax()))}
    favourite = max(trials, key=lambda favourite: trials[favourite][0].sum())
    hits, chances = trials[favourite]
    return Weighing(_weights(pairs, pull), favourite, sure_from(chances, hits, images), hits.mean().item())


def _surprise(hits: NDArray[np.bool_], chances: Floats) -> float:
    return -np.log(np.where(hits, chances, 1 - chances).clip(min=1e-9)).sum()


def _weights(pairs: Sequence[Pair], pull: float) -> Floats:
    agreed, disputed = [pair for pair in pairs if pair.agree], [pair for pair in pairs if not pair.agree]
    return np.array(
        [
            _regression(agreed, 0, _IF_THEY_AGREE, pull),
            _regression(disputed, 0, _FOR_THE_FIRST, pull),
            _regression(disputed, 1, _FOR_THE_SECOND, pull),
        ]
    )


def _regression(pairs: Sequence[Pair], whose: int, usual: Sequence[float], strength: float) -> Floats:
    """Logistic, with weights for all questions that are drawn to `usual`, and each kind's drawn to those."""
    features, right = _features(pairs), np.array([pair.right[whose] for pair in pairs], float)
    start = np.concatenate([usual, np.zeros(3 * len(KINDS))])
    pull = strength * np.repeat([1, *[_PULL_OF_A_KIND] * len(KINDS)], 3)

    def cost(weights: Floats) -> tuple[float, Floats]:
        odds, drift = features @ weights, weights - start
        loss = (np.logaddexp(0, odds) - right * odds).sum() + (pull * drift**2).sum() / 2
        return loss, features.T @ (expit(odds) - right) + pull * drift

    return minimize(cost, start, jac=True, method="L-BFGS-B").x


def _features(pairs: Sequence[Pair]) -> Floats:
    odds = logit(np.array([pair.confidences for pair in pairs]).reshape(-1, 2).clip(1e-3, 1 - 1e-3))
    own = np.column_stack([np.ones(len(pairs)), odds])
    kinds = np.eye(len(KINDS))[[KINDS.index(pair.kind) for pair in pairs]]
    return np.column_stack([own, *(own * kinds[:, [n]] for n in range(len(KINDS)))])
