"""Makes a layer of a detector's scan, with the reasons to doubt each label."""

from collections.abc import Collection

from lookdown.core.layers import Layer
from lookdown.models.protocols import Detector, detector_traits
from lookdown.perceive.thresholds import Thresholds
from lookdown.perceive.tile_runner import Viewing
from lookdown.perceive.tiling import Scan

TOO_COARSE = 0.5
"""Metres a pixel from which a car is a speck, for a detector that does not know its own resolution."""
UNFAMILIAR = "This picture is unlike those that the detector learnt from."


def detected_layer(scan: Scan, viewing: Viewing, detector: Detector, labels: Collection[str]) -> Layer:
    thresholds, traits = Thresholds(detector), detector_traits(detector)
    found = [one for one in scan.detections if one.label in labels and thresholds.matters(one)]
    of_all = [traits.caveat] if traits.caveat else []
    if scan.strangeness > 1:
        of_all.append(UNFAMILIAR)
    if georeference := viewing.picture.georeference:
        metres, own = max(georeference.resolution(*viewing.region.centre)), traits.ground_resolution
        if metres > (2.5 * own if own else TOO_COARSE) * 1.01:
            of_all.append(f"At {metres:.3g} m a pixel, objects may be too small for this detector to see.")
    unproven = "In validation, this detector did not show that it can find: {}."
    doubts = {label: (*[unproven.format(label)] * (label in traits.unproven), *of_all) for label in labels}
    return Layer.of([found], thresholds.counts, detector.name, doubts, scan.lower_bound)
