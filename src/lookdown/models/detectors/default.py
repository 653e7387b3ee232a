"""The default detector: the starter for what is seen from above, and DETR for streets and everyday things."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from types import MappingProxyType

from PIL import Image
from torchvision.models.detection import FasterRCNN_ResNet50_FPN_Weights

from lookdown.imagery import Picture
from lookdown.models.detectors.starter import OBLIQUE, RESOLUTIONS, UNFAMILIAR, StarterDetector
from lookdown.models.detectors.starter_network import CLASSES, VEHICLES
from lookdown.models.detectors.starter_scale import reductions_by_resolution, reductions_for
from lookdown.models.loading import DEFAULT_DETECTOR, EVERYDAY_DETECTOR, load_detector
from lookdown.models.protocols import Detector, DetectorTraits, Look, TileResult
from lookdown.models.runtime.hardware import choose_hardware

_COCO = tuple(
    name
    for name in FasterRCNN_ResNet50_FPN_Weights.COCO_V1.meta["categories"]
    if name not in ("N/A", "__background__")
)
_IN_STREETS = (*VEHICLES, "person")
_LOW, _FROM_THE_GROUND = 0.45, 0.51
"""Of the starter's distance from its training."""
_COARSEST = {"boat": 12.0, "airplane": 6.0, "storage tank": 6.0, "building": 4.0, "person": 0.16}
"""Metres a pixel, where that is not seven times the best."""
_AT_A_SLANT = 3.0
"""The starter's caution in street scenes, whose windows and stalls it takes for cars and people."""
_GLANCE, _LARGEST_PHOTO = 448, 12_000


class DefaultDetector(DetectorTraits):
    name, aerial, threshold, tile_side = DEFAULT_DETECTOR, True, 0.5, StarterDetector.tile_side
    labels: tuple[str, ...] | None = tuple(dict.fromkeys([*CLASSES, *_COCO]))
    general_purpose = True
    rough = frozenset({"truck", "bus", "basketball court", "sports field", "running track", "bridge", "pier"})
    coarsest = MappingProxyType({label: 7 * metres for label, metres in RESOLUTIONS.items()} | _COARSEST)

    def __init__(self, precision: str | None = None) -> None:
        self._precision = precision
        self.starter = StarterDetector(choose_hardware(precision))

    @cached_property
    def everyday(self) -> Detector:
        return load_detector(EVERYDAY_DETECTOR, self._precision)

    def plan(self, picture: Picture, labels: Sequence[str]) -> list[Look]:
        is_for_all, metres = len(labels) == len(self.labels or ()), picture.resolution or 0
        labels = [one for one in labels if metres * (1 + is_for_all) <= self.coarsest.get(one, math.inf)]
        own = [label for label in labels if label in CLASSES]
        is_a_photo = own and not metres and max(picture.size) <= _LARGEST_PHOTO
        distance = (
            self.starter.maps.distance(self.starter.maps(picture.view(None, _GLANCE))) if is_a_photo else 0
        )
        if distance < OBLIQUE:
            # From above DETR is mostly wrong, so it is asked only for what was named.
            unasked = _COCO if is_for_all else ("motorcycle",) * set(VEHICLES).issubset(labels)
            everyday = [label for label in labels if label not in (*CLASSES, *unasked)]
        else:
            better_alone = () if distance > _LOW else set(CLASSES).difference(_IN_STREETS)
            everyday = [label for label in labels if label in _COCO and label not in better_alone]
            own = [label for label in own if distance < _FROM_THE_GROUND or label not in _COCO]
        groups = defaultdict(list)
        for label, reduction in reductions_for(self.starter, picture, own).items():
            groups[reduction, _AT_A_SLANT if label in everyday else 1].append(label)
        looks = [
            Look(tuple(group), "starter", by, distance / UNFAMILIAR, caution, _found_too(picture, by))
            for (by, caution), group in groups.items()
        ]
        return looks + [Look(tuple(everyday), "everyday", found_too=_COCO)] * bool(everyday)

    def detect(self, tile: Image.Image, labels: Sequence[str], min_score: float) -> TileResult:
        """For a caller with tiles of its own, which are taken to be overhead."""
        own, rest = [one for one in labels if one in CLASSES], [one for one in labels if one not in CLASSES]
        found = self.starter.detect(tile, own, min_score).detections if own else []
        more = self.everyday.detect(tile, rest, min_score).detections if rest else []
        return TileResult(found + [one for one in more if one.label in rest])


def _found_too(picture: Picture, reduction: float) -> tuple[str, ...]:
    """A small picture's maps are kept for the next question anyway, and a huge one has too many boxes."""
    if not picture.resolution or not 6e6 < picture.bounds.area / reduction**2 < 400e6:
        return ()
    return tuple(
        label for label, own in reductions_by_resolution(picture, CLASSES).items() if own == reduction
    )
