"""Scores a segmenter against masks and polygons: by IoU, and by the error of each class's share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lookdown.answer.engine import Lookdown
from lookdown.core.errors import LookdownError
from lookdown.core.masks import MISSING, pieces_of
from lookdown.core.progress import Progress
from lookdown.datasets.annotations import Annotation
from lookdown.datasets.cover_labels import CoverLabels, classes_in
from lookdown.evaluate.metrics.resampling import Floats, interval, mean_of, ratio, resample
from lookdown.imagery import LabelledPath

_SURE_POINTS = 5


def score_cover(
    engine: Lookdown, scored: Sequence[Annotation], training: Sequence[Annotation], progress: Progress
) -> dict[str, Any]:
    """The blind scores are those of calling every pixel the class, and of guessing its mean share."""
    classes, each = classes_in(scored), []
    for done, annotation in enumerate(scored, 1):
        each.append(_counts(engine, annotation, classes))
        progress("Images", done, len(scored))
    counts = np.array(each)[[one[0, 3] > 0 for one in each]]
    unknown = [name for name, own in zip(classes, np.array(each)[0], strict=True) if np.isnan(own[4])]
    if len(unknown) == len(classes) or not len(counts):
        raise LookdownError(f"the segmenter knows none of the labelled classes: {', '.join(classes)}")
    images, by_class, statistics = np.arange(len(counts)), {}, {}
    for name, (shared, given, true, whole, low, high, sure) in zip(
        classes, counts.transpose(1, 2, 0), strict=True
    ):
        if name in unknown:
            continue
        shares, errors = 100 * true / whole, 100 * abs(given - true) / whole
        seen = [100 * one.areas.get(name, 0) for one in training if one.areas is not None]
        statistics[name] = ratio(images, shared, given + true - shared)
        by_class[name] = {
            "iou": statistics[name](np.ones(len(images))),
            "blind_iou": 100 * true.sum() / whole.sum(),
            "share_error": errors.mean(),
            "blind_share_error": abs(shares - np.mean(seen or shares)).mean(),
            "in_range": 100 * ((low - 1e-6 <= shares) & (shares <= high + 1e-6)).mean(),
            "sure": 100 * sure.mean(),
            "sure_and_right": 100 * (errors[sure > 0] <= _SURE_POINTS).mean() if sure.any() else None,
        }
    draws = resample({**statistics, "": mean_of(list(statistics.values()))}, len(images))
    for name, figures in by_class.items():
        figures["iou_interval"] = interval(draws[name])
    return {
        "images": len(images),
        "mean_iou": np.nanmean([one["iou"] for one in by_class.values()]),
        "mean_iou_interval": interval(draws[""]),
        "by_class": by_class,
        "notes": [f"The segmenter does not know, and is not scored on: {', '.join(unknown)}."]
        * bool(unknown),
    }


def _counts(engine: Lookdown, annotation: Annotation, classes: Sequence[str]) -> Floats:
    """By class: pixels in both, given, true and labelled; its range; and whether it is sure."""
    # 'Land' takes in whatever is not water, so it is given only what no other class has.
    ordered = sorted(classes, key=lambda name: name == "land")
    (cover,) = engine.segment(LabelledPath(annotation.image), ordered)
    labels, pairs = CoverLabels(annotation, ordered), np.zeros((256, 256))
    for box in pieces_of(cover.mask.bounds) if cover.mask else ():
        assert cover.mask
        given = cover.mask.read(box).astype(np.intp)
        pairs += np.bincount(
            (given << 8 | labels.read(box, given.shape[::-1])).ravel(), minlength=65536
        ).reshape(256, 256)
    pairs, rows = pairs[:MISSING, :MISSING], {}
    for n, one in enumerate(cover.classes, 1):
        # The range is of the whole picture, of which only a part may be labelled.
        shift = 100 * pairs[n].sum() / max(1, pairs.sum()) - (one.share or 0)
        ends = np.add(one.range or (np.nan, np.nan), shift)
        rows[one.label] = [pairs[n, n], pairs[n].sum(), pairs[:, n].sum(), pairs.sum(), *ends, not one.unsure]
    return np.array([rows[name] for name in classes], float)
