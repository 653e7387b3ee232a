"""The overhead detector that comes with Lookdown. Its weights' origin is in models/starter/DETECTOR.md."""

from collections.abc import Sequence
from functools import cached_property

import torch
from PIL import Image

from lookdown.core.boxes import Box, Detection
from lookdown.models.detectors.second_look import chances
from lookdown.models.detectors.starter_boxes import found_in, kinds_of_vehicle, pyramid
from lookdown.models.detectors.starter_maps import StarterMaps, starter_maps
from lookdown.models.detectors.starter_network import CLASSES, VEHICLES
from lookdown.models.protocols import DetectorTraits, TileResult
from lookdown.models.runtime.hardware import Hardware

_BEST_AT = {
    0.04: ("person",),
    0.15: VEHICLES,
    0.6: ("baseball field", "sports field", "running track", "bridge"),
}
RESOLUTIONS = dict.fromkeys(CLASSES, 0.3) | {name: metres for metres in _BEST_AT for name in _BEST_AT[metres]}
"""Metres a pixel at which the smaller things of a class can still be made out."""
OBLIQUE, UNFAMILIAR = 0.37, 0.42
"""Distances from its training: where views from above end, and past which it doubts itself."""
_LIFT = dict.fromkeys(CLASSES, 0.12) | {"vehicle": 0.0, "person": 0.03}
_LIFT |= dict.fromkeys(("tree", "sports field", "basketball court"), 0.21)
_LIFT |= {"boat": 0.17, "baseball field": 0.17, "bridge": 0.26, "running track": 0.28}
"""Hills stay lower where labellers differ on a thing's extent, and for classes with few examples."""


class StarterDetector(DetectorTraits):
    name, aerial, multi_scale = "starter", True, False
    labels: tuple[str, ...] | None = CLASSES
    threshold, tile_side, overlap = 0.5, 1400, 0.12

    def __init__(self, hardware: Hardware) -> None:
        self._hardware = hardware

    @cached_property
    def maps(self) -> StarterMaps:
        return starter_maps(self._hardware)

    @torch.no_grad()
    def detect(self, tile: Image.Image, labels: Sequence[str], min_score: float) -> TileResult:
        levels, detections = pyramid(self.maps, tile), list[Detection]()
        for channel in dict.fromkeys("vehicle" if label in VEHICLES else label for label in labels):
            found = found_in(levels, channel)
            scores = chances(levels, found._replace(scores=found.scores + _LIFT[channel]))
            names = kinds_of_vehicle(levels, found) if channel == "vehicle" else [channel] * len(scores)
            rows = zip(found.boxes.tolist(), names, scores.tolist(), strict=True)
            detections += [
                Detection(Box(*box), name, score) for box, name, score in rows if score >= min_score
            ]
        distance = min(self.maps.distance(level.maps) for level in levels)
        return TileResult(
            [one for one in detections if one.label in labels], strangeness=distance / UNFAMILIAR
        )
