from lookdown.core.boxes import Detection
from lookdown.models.protocols import Detector, detector_traits

WEAK = 0.45
"""Boxes that score from this share of their threshold are not counted, but cast doubt."""


class Thresholds:
    def __init__(self, detector: Detector) -> None:
        self._usual, self._by_label = detector.threshold, detector_traits(detector).thresholds
        self.floor: float = WEAK * min([self._usual, *self._by_label.values()])
        """Below this a box matters to no answer."""

    def of(self, label: str) -> float:
        return self._by_label.get(label, self._usual)

    def counts(self, found: Detection) -> bool:
        return found.score >= self.of(found.label)

    def matters(self, found: Detection) -> bool:
        """It counts, or nearly does."""
        return found.score >= WEAK * self.of(found.label)
