"""Makes a layer of a detector's scan, with the reasons to doubt each label."""

from collections.abc import Collection
from dataclasses import replace

from lookdown.core.layers import Layer
from lookdown.imagery import Picture
from lookdown.models.protocols import Detector, detector_traits
from lookdown.perceive.thresholds import Thresholds
from lookdown.perceive.tile_runner import Viewing
from lookdown.perceive.tiling import Scan

TOO_COARSE = 0.5
"""Metres a pixel from which a car is a speck, for a detector that does not know its own resolution."""
UNFAMILIAR = "This picture is unlike those that the detector learnt from."
_OBLIQUE = 0.88
"""The strangeness from which a general-purpose detector's counts need wider margins."""


def detected_layer(scan: Scan, viewing: Viewing, detector: Detector, labels: Collection[str]) -> Layer:
    thresholds = Thresholds(detector)
    found = [one for one in scan.detections if one.label in labels and thresholds.matters(one)]
    if len(labels) == len(detector.labels or ()):  # of everything, only what could be looked for
        labels = [label for label in labels if label in scan.seen_by] or labels
    doubts = {label: _doubts(scan, viewing.picture, detector, label) for label in labels}
    finders = [each for label, each in scan.seen_by.items() if label in labels]
    names = " + ".join(dict.fromkeys(one.name for each in finders for one in each)) or detector.name
    traits, from_above = detector_traits(detector), all(any(one.aerial for one in each) for each in finders)
    is_rough = scan.strangeness > _OBLIQUE or traits.rough.issuperset(labels)
    return replace(
        Layer.of([found], thresholds.counts, names, doubts, scan.lower_bound),
        finder=names,
        from_above=from_above,
        slack=(traits.general_purpose and from_above) * (1 + is_rough),
    )


def too_small(picture: Picture, detector: Detector, label: str) -> str | None:
    """Why the detector does not even look for it."""
    limit = detector_traits(detector).coarsest.get(label)
    if limit and (metres := picture.resolution) and metres > limit:
        return f"At {metres:.3g} m a pixel, this is too small for the detector to see: {label}."
    return None


def _doubts(scan: Scan, picture: Picture, detector: Detector, label: str) -> tuple[str, ...]:
    if reason := too_small(picture, detector, label):
        return (reason,)
    traits, finders = detector_traits(detector), scan.seen_by.get(label, ())
    unproven = f"In validation, this detector did not show that it can find: {label}."
    doubts = [*[unproven] * (label in traits.unproven), *filter(None, [traits.caveat])]
    if scan.strangeness > 1 and len(finders) == 1 and (finders[0].aerial or finders[0] is detector):
        doubts.append(UNFAMILIAR)
    usable = traits.coarsest.get(label, 0) / 2 or 2.5 * (traits.ground_resolution or 0) or TOO_COARSE
    if (metres := picture.resolution) and metres > usable * 1.01:
        doubts.append(f"At {metres:.3g} m a pixel, objects may be too small for this detector to see.")
    return tuple(doubts)
