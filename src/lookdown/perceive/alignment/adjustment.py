"""Turns, scales and shifts tied pictures until they fit each other, with their tags as a prior.

A point z of a picture, as a complex number about the picture's middle, lies at `turn * z + middle`. The turns
are solved first and the middles after them, which keeps both linear and cannot shrink the whole to a point.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree
from scipy.sparse.linalg import spsolve

from lookdown.imagery.georeference import Floats

Complexes = NDArray[np.complex128]
_TAG_ERROR = 0.1
"""Of a heading in radians, and of a height or focal length as a share."""
_WRONG_HEADING = np.radians(25)
_WRONG_POSITION = 6
"""Times the error that is usual."""


@dataclass(frozen=True)
class Adjusted:
    turns: Complexes
    middles: Complexes
    on_earth: bool
    """They are in metres east and north. Else they only fit each other."""
    contradicted: NDArray[np.bool_]
    """Whose tags were set aside."""


def adjust(
    ties: Mapping[tuple[int, int], tuple[Complexes, Complexes]],
    positions: Complexes,
    errors: Floats,
    oriented: NDArray[np.bool_],
) -> Adjusted:
    """Of pictures that the `ties` join into one. `positions` are NaN where unknown, and good to `errors`.

    The points of the `oriented` ones are in metres east and north already, if their tags are right.
    """
    ends = np.array(list(ties))
    ratios, in_first, in_second, misfits, spreads = np.array([_similarity(*one) for one in ties.values()]).T
    slack = (misfits / spreads).real + 0.003
    changes, free = np.log(ratios), np.zeros(len(positions))
    logs = _along_the_best(ends, changes, slack, len(positions))
    logs = _solved(ends, _near(changes, logs[ends] @ [1, -1]), slack, logs, free + 1e3)

    logs.real = logs.real.clip(-8, 8)  # a camera that looks ahead seems to come ever closer

    def steps() -> tuple[Complexes, Floats]:
        """From each tie's second middle to its first, and how far that may be off."""
        first, second = np.exp(logs[ends]).T
        return second * in_second - first * in_first, abs(second) * slack * spreads.real

    overall, trusted = _overall(logs, oriented, ends, *steps(), positions, errors)
    if trusted.any():  # so that small errors do not add up along a line
        tags = _near(np.full(len(logs), _mean_turn(logs[trusted])), logs)
        priors = np.where(trusted, tags, logs), np.where(trusted, _TAG_ERROR, 1e3)
        logs = _solved(ends, _near(changes, logs[ends] @ [1, -1]), slack, *priors)
    logs += -logs[0] if overall is None else overall
    known = np.isfinite(positions) & (overall is not None)
    if not known.any():
        return Adjusted(np.exp(logs), _solved(ends, *steps(), free.astype(complex), free + 1e6), False, known)
    middles = _solved(ends, *steps(), np.where(known, positions, 0), np.where(known, errors, 1e6))
    astray = known & (abs(middles - positions) > _WRONG_POSITION * errors)
    return Adjusted(np.exp(logs), middles, True, astray | (oriented & ~trusted))


def _similarity(first: Complexes, second: Complexes) -> tuple[complex, ...]:
    """The turn from the first to the second, a spot in each, the misfit and the spread of the spots."""
    here, there = first - first.mean(), second - second.mean()
    ratio = np.vdot(here, there)
    ratio *= np.linalg.norm(there) / np.linalg.norm(here) / abs(ratio)
    return ratio, first.mean(), second.mean(), np.std(there - ratio * here), np.std(there)


def _near(logs: Complexes, others: Complexes) -> Complexes:
    """The same turns, by whole circles closest to the `others`."""
    return logs + 2j * np.pi * np.round((others - logs).imag / (2 * np.pi))


def _mean_turn(logs: Complexes) -> complex:
    return complex(logs.real.mean(), np.angle(np.exp(1j * logs.imag).sum()))


def _along_the_best(ends: NDArray[np.intp], changes: Complexes, slack: Floats, count: int) -> Complexes:
    tree = minimum_spanning_tree(sparse.csr_array((slack, tuple(ends.T)), shape=(count, count)))
    order, parents = breadth_first_order(tree, 0, directed=False)
    by_ends = {(a, b): change for (a, b), change in zip(ends.tolist(), changes, strict=True)}
    logs = np.zeros(count, complex)
    for one, parent in zip(order[1:], parents[order[1:]], strict=True):
        step = by_ends[one, parent] if (one, parent) in by_ends else -by_ends[parent, one]
        logs[one] = logs[parent] + step
    return logs


def _solved(
    ends: NDArray[np.intp], steps: Complexes, slack: Floats, priors: Complexes, errors: Floats
) -> Complexes:
    """Values that differ by the `steps` and lie near the `priors`. What does not fit loses its weight."""
    count, rows = len(priors), np.repeat(np.arange(len(ends)), 2)
    between = sparse.csr_array((np.tile([1.0, -1.0], len(ends)), (rows, ends.ravel())), (len(ends), count))
    equations = sparse.vstack([between, sparse.eye_array(count)], format="csr")
    wanted, usual = np.r_[steps, priors], np.r_[slack, errors]
    weights = usual**-2
    for _ in range(5):
        weighted = equations.T * weights
        normal = (weighted @ equations).tocsc()
        normal.setdiag(normal.diagonal() * (1 + 1e-12))  # or priors too weak to add up leave it singular
        values = spsolve(normal, weighted @ np.column_stack([wanted.real, wanted.imag])) @ [1, 1j]
        weights = 1 / (usual**2 + abs(equations @ values - wanted) ** 2 / 4)
    return np.asarray(values)


def _overall(
    logs: Complexes,
    oriented: NDArray[np.bool_],
    ends: NDArray[np.intp],
    steps: Complexes,
    slack: Floats,
    positions: Complexes,
    errors: Floats,
) -> tuple[complex | None, NDArray[np.bool_]]:
    """The logarithm of the turn that puts them all on the Earth, and whose headings agree with it.

    The track of the positions has a say, since half of the headings or more may be wrong in the same way.
    """
    flown = positions[ends] @ [1, -1]
    usable = np.isfinite(flown) & (abs(steps) > 3 * slack)
    by_track, track_error = 0j, np.inf
    if usable.any() and np.median(abs(flown[usable])) > 0:
        usable &= abs(flown) <= 5 * np.median(abs(flown[usable]))
        weights = (abs(steps[usable]) / slack[usable]).clip(max=50) ** 2
        ratio = np.vdot(steps[usable] * weights, flown[usable]) / (abs(steps[usable]) ** 2 @ weights)
        length, shown = np.sqrt(np.mean(abs(ratio * steps[usable]) ** 2)), np.unique(ends[usable])
        if length > 0:
            by_track, track_error = np.log(ratio), np.median(errors[shown]) / length / np.sqrt(len(shown) - 1)
    headings = np.exp(-1j * logs.imag)
    likely = oriented & (abs(np.angle(headings / np.exp(by_track))) < _WRONG_HEADING + 2 * track_error)
    if not likely.any():
        return (by_track if track_error < 0.3 else None), likely
    tried = headings[likely][:: max(1, likely.sum() // 50), None]
    agreeing = likely & (abs(np.angle(headings / tried)) < _WRONG_HEADING)
    trusted = agreeing[agreeing.sum(1).argmax()]
    by_tags = _near(np.array(-_mean_turn(logs[trusted])), np.array(by_track))
    return complex(by_tags + (by_track - by_tags) / (1 + (track_error / _TAG_ERROR) ** 2)), trusted
