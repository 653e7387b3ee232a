import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image

from lookdown.core.boxes import Box, Outline
from lookdown.imagery import Picture, PictureSource
from lookdown.models.protocols import Detector
from lookdown.perceive.thresholds import Thresholds
from lookdown.perceive.tile_runner import Viewing
from lookdown.perceive.tiling import Scan, scan

if TYPE_CHECKING:
    from lookdown.perceive.video.footage import Footage

KEPT = 32


class Scans:
    """The scans made of one picture, so that all its questions share them."""

    def __init__(self, version: object = None) -> None:
        self._version = version
        self.outlines: dict[Box, Outline] = {}
        self._made: dict[tuple[Box, object, tuple[str, ...]], tuple[Detector, float, Scan]] = {}
        self.cover: dict[tuple[str, ...], Any] = {}
        """A segmenter's, by its labels."""
        self._watched: dict[object, tuple[Detector, Footage]] = {}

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
        # A detector with classes of its own finds them all in one scan.
        names, least = detector.labels or tuple(sorted(labels)), min(min_score, Thresholds(detector).floor)
        made = self._made.get(key := (viewing.region, viewing.zone, names))
        if made is None or made[0] is not detector or made[1] > least:
            made = detector, least, scan(viewing, detector, names, least)
            self._made[key] = made
            if len(self._made) > KEPT:
                del self._made[next(iter(self._made))]
        return made[2]

    def footage(self, viewing: Viewing, detector: Detector, labels: Iterable[str]) -> "Footage":
        """Of a video."""
        from lookdown.perceive.video.footage import watch

        names = detector.labels or tuple(sorted(labels))
        if self._watched.get(key := (viewing.region, names), (None,))[0] is not detector:
            self._watched[key] = detector, watch(viewing, detector, names, Thresholds(detector).floor)
        return self._watched[key][1]
