"""Whether a confidence means what it says. Figures are in percent."""

from typing import Any

import numpy as np

from lookdown.evaluate.metrics.resampling import Floats

_BINS = 10


def calibration(confidence: Floats, right: Floats) -> dict[str, Any] | None:
    """Calibration error and accuracy against coverage. A confidence is NaN where none was given."""
    given = ~np.isnan(confidence)
    if not given.any():
        return None
    bins = np.clip(np.ceil(np.round(confidence[given] * _BINS, 9)).astype(int) - 1, 0, _BINS - 1)
    counts, claimed, earned = (np.bincount(bins, w, _BINS) for w in (None, confidence[given], right[given]))
    return {
        "questions": int(given.sum()),
        "ece": float(100 * np.abs(claimed - earned).sum() / given.sum()),
        "bins": [
            {"questions": int(count), "confidence": 100 * said / count, "accuracy": 100 * was / count}
            for count, said, was in zip(counts, claimed, earned, strict=True)
            if count
        ],
        "coverage": _coverage(np.where(given, confidence, -1), right),
    }


def sure_answers(unsure: Floats, right: Floats) -> dict[str, float | None] | None:
    """The share of answers that are not marked unsure, and their accuracy. `unsure` is NaN if not said."""
    if np.isnan(unsure).all():
        return None
    sure = unsure == 0
    return {"coverage": 100 * sure.mean(), "accuracy": 100 * right[sure].mean() if sure.any() else None}


def _coverage(confidence: Floats, right: Floats) -> list[dict[str, float]]:
    """Accuracy on the most confident 5%, 10%, ... of all questions. Equal confidences share their hits."""
    _, level, counts = np.unique(-confidence, return_inverse=True, return_counts=True)
    answered, hits = (np.append(0, np.cumsum(part)) for part in (counts, np.bincount(level, right)))
    shares = np.arange(5, 101, 5)
    kept = shares / 100 * len(right)
    accuracies = 100 * np.interp(kept, answered, hits) / kept
    return [{"coverage": int(s), "accuracy": float(a)} for s, a in zip(shares, accuracies, strict=True)]
