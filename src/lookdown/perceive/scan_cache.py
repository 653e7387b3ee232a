import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cachetools import LRUCache
from PIL import Image

from lookdown.core.boxes import Box, Outline
from lookdown.imagery import Picture, PictureSource
from lookdown.models.protocols import Detector, Look
from lookdown.perceive.looks import joined, planned
from lookdown.perceive.thresholds import Thresholds
from lookdown.perceive.tile_runner import Viewing
from lookdown.perceive.tiling import Scan, Sights, scan

if TYPE_CHECKING:
    from lookdown.perceive.video.footage import Footage

KEPT, _KEPT_TILES = 32, 256


class _Same:
    """A key by identity, since a user's detector may be an unhashable dataclass."""

    def __init__(self, detector: Detector) -> None:
        self._detector = detector

    def __hash__(self) -> int:
        return id(self._detector)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other._detector is self._detector


class Scans:
    """The scans made of one picture, so that all its questions share them."""

    def __init__(self, version: object = None) -> None:
        self._version = version
        self.outlines: dict[Box, Outline] = {}
        self._watched: dict[object, tuple[Detector, Footage]] = {}
        self.cover: dict[tuple[str, ...], Any] = {}
        """A segmenter's, by its labels."""
        self.names: dict[object, Any] = {}
        """The groups of look-alikes, and what a general model made of them."""
        self._plans: LRUCache[object, list[Look]] = LRUCache(KEPT)
        self._made: LRUCache[object, tuple[float, Scan]] = LRUCache(KEPT)
        self._sights: LRUCache[object, Sights] = LRUCache(2)

    def for_image(self, image: PictureSource | Picture) -> "Scans":
        """These, if `image` is the same open picture or the same unchanged file; else new ones."""
        if isinstance(image, Image.Image):
            return Scans()
        version: object
        if isinstance(image, Picture):
            version = weakref.ref(image)
        else:
            stat = Path(image).stat()
            version = (Path(image).resolve(), stat.st_ino, stat.st_size, stat.st_ctime_ns)
        return self if version == self._version else Scans(version)

    def get(self, viewing: Viewing, detector: Detector, labels: Iterable[str], min_score: float = 1) -> Scan:
        names = tuple(sorted(labels))
        if (key := (_Same(detector), names)) not in self._plans:
            self._plans[key] = planned(viewing.picture, detector, names)
        scans = [(look, self._scan(viewing, detector, look, min_score)) for look in self._plans[key]]
        found = joined(detector, scans)
        return detector.with_examples(found, viewing, names) if hasattr(detector, "with_examples") else found

    def footage(self, viewing: Viewing, detector: Detector, labels: Iterable[str]) -> "Footage":
        """Of a video."""
        from lookdown.perceive.video.footage import watch

        names = tuple(sorted(labels if hasattr(detector, "plan") else detector.labels or labels))
        if self._watched.get(key := (viewing.region, names), (None,))[0] is not detector:
            self._watched[key] = detector, watch(viewing, detector, names, Thresholds(detector).floor)
        return self._watched[key][1]

    def _scan(self, viewing: Viewing, detector: Detector, look: Look, min_score: float) -> Scan:
        least = min(min_score, Thresholds(look.detector_of(detector)).floor)
        look = look._replace(labels=look.found_too or look.labels, caution=1, found_too=())
        made = self._made.get(key := (viewing.region, viewing.zone, _Same(detector), look))
        if made is None or made[0] > least:
            sights = self._sights.setdefault(_Same(detector), LRUCache(_KEPT_TILES))
            made = self._made[key] = least, scan(viewing, detector, look, least, sights)
        return made[1]
