"""Splits a search into the passes that a detector asks for, and joins what they found."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lookdown.core.boxes import Detection, corners
from lookdown.imagery import Picture
from lookdown.models.protocols import Detector, Look
from lookdown.perceive.merging import overlapping, paired_iou
from lookdown.perceive.thresholds import Thresholds
from lookdown.perceive.tiling import Scan

_SAME_OBJECT = 0.35
"""Two detectors box one thing less alike than two tiles do."""


def planned(picture: Picture, detector: Detector, labels: tuple[str, ...]) -> list[Look]:
    if hasattr(detector, "plan"):
        return list(detector.plan(picture, labels))
    # One with classes of its own finds them all anyway.
    return [Look(labels, found_too=detector.labels or ())]


def joined(detector: Detector, scans: Sequence[tuple[Look, Scan]]) -> Scan:
    found: list[Detection] = []
    seen_by: dict[str, tuple[Detector, ...]] = defaultdict(tuple)
    for look, scan in scans:
        member = look.detector_of(detector)
        own = [one for one in scan.detections if one.label in look.labels]
        if look.caution != 1:
            own = [replace(one, score=one.score**look.caution) for one in own]
        if member is not detector:
            counts, stretch = Thresholds(member).counts, detector.threshold / member.threshold
            own = [one if counts(one) else replace(one, score=one.score * stretch) for one in own]
        found = _together(found, own, seen_by.keys() & look.labels)
        seen_by |= {label: (*seen_by[label], member) for label in look.labels}
    return Scan(
        sorted(found, key=lambda one: -one.score),
        any(scan.lower_bound for _, scan in scans),
        max((scan.strangeness for _, scan in scans), default=0),
        dict(seen_by),
    )


def _together(first: list[Detection], second: list[Detection], shared: set[str]) -> list[Detection]:
    """A thing that both saw gets the surer box and name, and is likelier than either alone makes it."""
    ours, theirs = ([n for n, one in enumerate(each) if one.label in shared] for each in (first, second))
    boxes, others = corners([first[n].box for n in ours]), corners([second[n].box for n in theirs])
    left, right = overlapping(boxes, others)
    agreement, repeated, both = paired_iou(boxes[left], others[right]), set(), {}
    for pair in np.argsort(-agreement)[: (agreement > _SAME_OBJECT).sum()]:
        one, other = ours[left[pair]], theirs[right[pair]]
        if one not in repeated and other not in both:
            repeated.add(one)
            best = max(second[other], first[one], key=lambda each: each.score)
            both[other] = replace(best, score=1 - (1 - first[one].score) * (1 - second[other].score))
    return [one for n, one in enumerate(first) if n not in repeated] + [
        both.get(n, one) for n, one in enumerate(second)
    ]
