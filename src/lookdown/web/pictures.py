"""A file that the server may read, the name by which a client knows it, and the files kept open."""

import hashlib
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from cachetools import LRUCache

from lookdown.core.errors import LookdownError, PictureError
from lookdown.imagery import Picture, open_picture
from lookdown.imagery.photo import Photo
from lookdown.imagery.video.decoding import Video
from lookdown.perceive.alignment.two_dates import Resampled, TwoDates
from lookdown.web.limits import Refusal

_OPEN_PIXELS = 64_000_000
_OPEN_FILES = 16


@dataclass(eq=False)
class File:
    path: Path
    version: str
    """Equal for equal pixels, and changed when the file is."""
    time: float | None = None
    """Of the frame that is meant, in a video."""
    onto: Path | None = None
    """A later picture, on whose grid this one is meant."""

    @classmethod
    def on_disk(cls, path: Path, name: str) -> Self:
        try:
            stat = path.stat()
        except OSError as error:
            raise Refusal(404, f"{name}: {error.strerror}") from None
        return cls(path, short_hash(f"{path.absolute()} {stat.st_size} {stat.st_mtime_ns}"))


@dataclass(frozen=True)
class Shown:
    """Clients who send the same bytes share the file, but never the name."""

    name: str
    file: File

    def in_own_words(self, text: str) -> str:
        return text.replace(str(self.file.path), self.name).replace(self.file.path.name, Path(self.name).name)

    @contextmanager
    def naming(self) -> Iterator[None]:
        """Messages name the image as the client does, not by its place on the server."""
        try:
            yield
        except Refusal as error:
            raise Refusal(error.status, self.in_own_words(str(error))) from None
        except LookdownError as error:
            raise PictureError(self.in_own_words(str(error))) from None


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]


class OpenPictures:
    """The recent ones, so that a photo is not decoded again for each question or tile."""

    def __init__(self, bands: Sequence[int] | None) -> None:
        self._bands, self._lock = bands, threading.Lock()
        self._open: LRUCache[str, tuple[Picture, threading.Lock]] = LRUCache(_OPEN_PIXELS, _weight)

    @contextmanager
    def using(self, file: File) -> Iterator[Picture]:
        """A picture serves one thread at a time."""
        with self._lock:
            entry = self._open.get(file.version)
            if entry is None or entry[0].name != str(file.path):
                picture = open_picture(file.path, self._bands)
                if isinstance(picture, Video) and file.time is not None:
                    picture = picture.at(file.time)
                if file.onto:
                    picture = TwoDates.of(picture, open_picture(file.onto, self._bands)).before
                entry = self._open[file.version] = picture, threading.Lock()
        with entry[1]:
            yield entry[0]


def _weight(entry: tuple[Picture, threading.Lock]) -> int:
    decoded = int(entry[0].bounds.area) if isinstance(entry[0], Photo | Resampled) else 0
    return min(max(decoded, _OPEN_PIXELS // _OPEN_FILES), _OPEN_PIXELS)
