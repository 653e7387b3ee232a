"""The default detector: the starter for what is seen from above, and DETR for streets and everyday things."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from types import MappingProxyType

from PIL import Image
from torchvision.models.detection import FasterRCNN_ResNet50_FPN_Weights

from lookdown.imagery import Picture
from lookdown.models.detectors.starter import RESOLUTIONS, StarterDetector
from lookdown.models.detectors.starter_network import CLASSES
from lookdown.models.detectors.starter_scale import reductions_for
from lookdown.models.loading import DEFAULT_DETECTOR, EVERYDAY_DETECTOR, load_detector
from lookdown.models.protocols import Detector, DetectorTraits, Look, TileResult
from lookdown.models.runtime.hardware import choose_hardware

_COCO = tuple(
    name
    for name in FasterRCNN_ResNet50_FPN_Weights.COCO_V1.meta["categories"]
    if name not in ("N/A", "__background__")
)
_OBLIQUE, _UNFAMILIAR, _FROM_THE_GROUND = 0.365, 0.42, 0.51
"""Of the starter's distance from what it learnt. Unseen overhead sources lie at 0.26 to 0.37."""
_LARGE = {"boat": 12.0, "airplane": 6.0, "storage tank": 6.0, "building": 4.0}
"""Some of these are far larger than the usual ones."""
_AT_A_SLANT = 4.0
"""The starter's caution in street scenes, whose windows and stalls it takes for cars and people."""
_GLANCE = 448
_KEPT = 6e6
"""Of more pixels than this, the starter's maps are gone before the next question."""


class DefaultDetector(DetectorTraits):
    name, aerial, threshold, tile_side = DEFAULT_DETECTOR, True, 0.5, StarterDetector.tile_side
    labels: tuple[str, ...] | None = tuple(dict.fromkeys([*CLASSES, *_COCO]))
    general_purpose = True
    coarsest = MappingProxyType({label: 7 * metres for label, metres in RESOLUTIONS.items()} | _LARGE)

    def __init__(self, precision: str | None = None) -> None:
        self._precision = precision
        self.starter = StarterDetector(choose_hardware(precision))

    @cached_property
    def everyday(self) -> Detector:
        return load_detector(EVERYDAY_DETECTOR, self._precision)

    def plan(self, picture: Picture, labels: Sequence[str]) -> list[Look]:
        is_for_all, metres = len(labels) == len(self.labels or ()), picture.resolution or 0
        labels = [label for label in labels if metres <= self.coarsest.get(label, math.inf)]
        own = [label for label in labels if label in CLASSES]
        distance = self.starter.maps.distance(picture.read(None, _GLANCE)) if own else 0
        if metres or distance < _OBLIQUE:  # in a search for everything, everyday things would be mistakes
            everyday = [label for label in labels if label not in CLASSES and not is_for_all]
        else:
            everyday = [label for label in labels if label in _COCO]
            own = [label for label in own if distance < _FROM_THE_GROUND or label not in _COCO]
        groups = defaultdict(list)
        for label, reduction in reductions_for(self.starter, picture, own).items():
            groups[reduction, _AT_A_SLANT if label in everyday else 1].append(label)
        looks = [
            Look(
                tuple(group),
                "starter",
                by,
                distance / _UNFAMILIAR,
                caution,
                CLASSES * (picture.bounds.area / by**2 > _KEPT),
            )
            for (by, caution), group in groups.items()
        ]
        return looks + [Look(tuple(everyday), "everyday", found_too=_COCO)] * bool(everyday)

    def detect(self, tile: Image.Image, labels: Sequence[str], min_score: float) -> TileResult:
        """For a caller with tiles of its own, which are taken to be overhead."""
        own, rest = [one for one in labels if one in CLASSES], [one for one in labels if one not in CLASSES]
        found = self.starter.detect(tile, own, min_score).detections if own else []
        more = self.everyday.detect(tile, rest, min_score).detections if rest else []
        return TileResult(found + [one for one in more if one.label in rest])
