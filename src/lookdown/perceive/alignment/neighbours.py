"""Chooses the pairs of pictures that are worth comparing, in time that grows with their number."""

from collections.abc import Callable, Iterable, Sequence

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.spatial import KDTree

from lookdown.imagery.georeference import Floats
from lookdown.perceive.alignment.ties import Keypoints

Pair = tuple[int, int]
"""The numbers of two pictures, the lower one first."""
_WORDS, _MOST_ALIKE = 32, 6


def in_reach(numbers: Sequence[int], centres: Floats, reaches: Floats, most: int) -> set[Pair]:
    """Each with the `most` nearest of those whose circles it meets. A large one takes all within it."""
    if len(numbers) < 2:
        return set()
    tree, rows = KDTree(centres), np.arange(len(numbers))
    nearest = tree.query(centres, min(most + 1, len(numbers)))[1]
    found = [np.column_stack([rows.repeat(nearest.shape[1]), nearest.ravel()])]
    for row in rows[reaches > 2 * reaches[nearest].min(1)]:
        within = np.array(tree.query_ball_point(centres[row], 2 * reaches[row]))
        found.append(np.column_stack([np.full(len(within), row), within]))
    first, second = np.vstack(found).T
    meet = np.linalg.norm(centres[first] - centres[second], axis=1) < reaches[first] + reaches[second]
    return _pairs(np.take(numbers, first[meet]).tolist(), np.take(numbers, second[meet]).tolist())


def most_alike(
    numbers: Sequence[int], wanted: Sequence[int], keypoints: Callable[[int], Keypoints]
) -> set[Pair]:
    """Each of the `wanted` with the few of all `numbers` that look most like it, by VLAD."""
    if len(numbers) <= 2 * _MOST_ALIKE:
        return {(min(a, b), max(a, b)) for a in wanted for b in numbers if a != b}
    sample = np.vstack([keypoints(one).unit_descriptors[:200] for one in numbers[:: 1 + len(numbers) // 30]])
    if len(sample) < _WORDS:
        return set()
    cv2.setRNGSeed(0)
    until = (cv2.TERM_CRITERIA_MAX_ITER, 10, 0)
    words = cv2.kmeans(sample, _WORDS, np.empty(0), until, 1, cv2.KMEANS_PP_CENTERS)[2].astype(np.float32)
    summaries = np.zeros((len(numbers), words.size), np.float32)
    for summary, one in zip(summaries, numbers, strict=True):
        own, sums = keypoints(one).unit_descriptors, summary.reshape(words.shape)
        word = (own @ words.T - (words**2).sum(1) / 2).argmax(1)
        np.add.at(sums, word, own - words[word])
        sums /= np.linalg.norm(sums, axis=1, keepdims=True) + 1e-9
    summaries -= summaries.mean(0)
    summaries /= np.linalg.norm(summaries, axis=1, keepdims=True) + 1e-9
    pairs: set[Pair] = set()
    for rows in np.array_split(np.searchsorted(numbers, wanted), 1 + len(wanted) // 500):
        best = np.argsort(summaries[rows] @ summaries.T)[:, -_MOST_ALIKE - 1 :]
        pairs |= _pairs(
            np.take(numbers, rows.repeat(best.shape[1])).tolist(), np.take(numbers, best.ravel()).tolist()
        )
    return pairs


def graph(pairs: Iterable[Pair], count: int) -> sparse.csr_array:
    ends = np.array(list(pairs), int).reshape(-1, 2)
    one_way = sparse.csr_array((np.ones(len(ends)), tuple(ends.T)), shape=(count, count))
    return one_way + one_way.T


def in_one_sweep(pairs: set[Pair], count: int) -> list[Pair]:
    """In an order in which a picture is needed for a short while only."""
    rank = np.argsort(reverse_cuthill_mckee(graph(pairs, count), symmetric_mode=True))
    return sorted(pairs, key=lambda pair: sorted(rank[list(pair)], reverse=True))


def _pairs(first: Iterable[int], second: Iterable[int]) -> set[Pair]:
    return {(min(a, b), max(a, b)) for a, b in zip(first, second, strict=True) if a != b}
