"""Learns from marked boxes which changes matter."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from sklearn.linear_model import LogisticRegression

from lookdown.core.boxes import Box
from lookdown.core.errors import LookdownError
from lookdown.core.examples import Example
from lookdown.core.masks import pixel_centres
from lookdown.perceive.change.difference import Difference, Plane

_GUESSES = 1500
"""Unmarked cells that go by their score. Together they weigh as much as the marks."""


def taught(difference: Difference, marks: Sequence[Example]) -> Callable[[Box], Plane]:
    """Gives a tile's scores. Once a change is marked, only changes like it count."""
    rows, truths, guesses = [], [], []
    for tile in (tile for tile in difference.tiles if any(mark.box.within(tile) for mark in marks)):
        features, scores = _cells(difference, tile)
        truth, (xs, ys) = np.full(scores.shape, -1), pixel_centres(tile, scores.shape[::-1])
        for mark in (mark for mark in marks if mark.box.within(tile)):
            (x, y), half_a_cell = mark.box.centre, tile.width / len(xs) / 2
            inside = (abs(ys - y) <= max(mark.box.height / 2, half_a_cell))[:, None]
            truth[inside & (abs(xs - x) <= max(mark.box.width / 2, half_a_cell))] = not mark.counter
        rows.append(features.reshape(scores.size, -1))
        truths.append(truth.ravel())
        guesses.append(scores.ravel())
    if not rows:
        raise LookdownError("the examples lie outside the ground that both dates show")
    cells, truth, guess = np.vstack(rows), np.concatenate(truths), np.concatenate(guesses)
    unmarked = np.random.default_rng(0).permutation(np.flatnonzero(truth < 0))[:_GUESSES]
    wanted, unwanted = np.flatnonzero(truth == 1), np.flatnonzero(truth == 0)
    groups = [(wanted, 1, 1.0), (unwanted, 0, 1.0), (unmarked[guess[unmarked] < 1], 0, 2.0)]
    groups.append((unmarked[guess[unmarked] >= 1], int(not len(wanted)), 0.1 if len(wanted) else 0.5))
    chosen = np.concatenate([group for group, _, _ in groups])
    labels = np.concatenate([np.full(len(group), label) for group, label, _ in groups])
    if labels.all() or not labels.any():
        return lambda tile: np.full((2, 2), 2 * labels[0], np.float32)
    weights = np.concatenate(
        [np.full(len(group), weight / max(1, len(group))) for group, _, weight in groups]
    )
    fitted = LogisticRegression(C=0.3, max_iter=200).fit(cells[chosen], labels, weights)

    def scores_of(tile: Box) -> Plane:
        features, scores = _cells(difference, tile)
        learnt = 2 * fitted.predict_proba(features.reshape(scores.size, -1))[:, 1].reshape(scores.shape)
        # What was always there looks the same at both dates, however like the marks it is.
        return np.asarray(learnt * (difference.tiles[tile].distance > 0.1), np.float32)

    return scores_of


def _cells(difference: Difference, tile: Box) -> tuple[Plane, Plane]:
    before, after = (difference.segmenter.cells(view).float().numpy() for view in difference.views(tile))
    scores = cv2.resize(difference.scores(tile), before.shape[1::-1], interpolation=cv2.INTER_AREA)
    features = [before, after, abs(after - before), 10 * scores.clip(0, 2)[..., None]]
    return np.concatenate(features, axis=-1) / 2, np.asarray(scores, np.float32)
