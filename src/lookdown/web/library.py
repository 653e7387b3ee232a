"""The only images that `serve` reads: uploads, data URLs and the named folder."""

import asyncio
import binascii
import hashlib
import re
import secrets
import threading
import weakref
from collections.abc import AsyncIterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cachetools import LRUCache, TTLCache

from lookdown.imagery import list_pictures
from lookdown.web.limits import Limits, Refusal, too_large
from lookdown.web.pictures import File, Shown, short_hash
from lookdown.web.screening import screen

UNUSED_SECONDS = 24 * 3600
_MOST_UPLOADS = 100_000
_RECENT_DATA_URLS = 16
_DATA_URL = re.compile(r"data:[^,]{0,200};base64,", re.IGNORECASE)


class Library:
    """An upload's id is a secret that only its sender is told. A stored file goes with its last reference."""

    def __init__(self, scratch: Path, folder: Path | None, limits: Limits) -> None:
        self._scratch, self._limits, self.folder = scratch, limits, folder and folder.resolve()
        self._uploads: TTLCache[str, Shown] = TTLCache(_MOST_UPLOADS, UNUSED_SECONDS)
        self._recent: LRUCache[str, File] = LRUCache(_RECENT_DATA_URLS)
        self._sent: weakref.WeakValueDictionary[str, File] = weakref.WeakValueDictionary()
        self._sizes: dict[Path, int] = {}
        self._names: dict[str, str] = {}
        self._lock = threading.Lock()

    def listing(self) -> dict[str, Shown]:
        """The folder's images as they are now, by id."""
        if (folder := self.folder) is None:
            return {}
        inside = (
            path
            for path in list_pictures(folder, follow_links=False, videos=True)
            if self._is_in_folder(path)
        )
        names = (path.relative_to(folder).as_posix() for path in inside)
        self._names = {short_hash(name): name for name in names}
        return {key: _in_folder(folder, name) for key, name in self._names.items()}

    def find(self, image: str) -> Shown:
        """`image` is an upload's id, the id or path of one in the folder, or a data URL."""
        if start := _DATA_URL.match(image):
            return self._from_base64(image[start.end() :])
        if "://" in image[:20]:
            raise Refusal(400, "this server fetches no URL: upload the image, or send it as a data URL")
        with self._lock:
            if shown := self._uploads.get(image):
                self._uploads[image] = shown  # in use, so its day starts again
                return shown
        return self._from_folder(image)

    def is_unchanged(self, listed: Shown) -> bool:
        path = listed.file.path
        return self._is_in_folder(path) and File.on_disk(path, listed.name).version == listed.file.version

    async def upload(self, name: str, chunks: AsyncIterable[bytes]) -> tuple[str, Shown]:
        name, digest = printable(re.split(r"[/\\]", name)[-1]) or "image", hashlib.sha256()
        with self._lock:
            self._uploads.expire()
        if len(self._uploads) >= _MOST_UPLOADS:
            raise Refusal(507, f"{name}: the server holds its limit of {_MOST_UPLOADS:,} uploads")
        with self._new_file(name) as file:
            with file.path.open("wb") as stream:
                async for chunk in chunks:
                    self._make_room(file, len(chunk))
                    digest.update(chunk)
                    stream.write(chunk)
            file.version = digest.hexdigest()
            await asyncio.to_thread(screen, file.path, self._limits)
        with self._lock:
            # Equal uploads share a file, so that questions about either are batched.
            shown = Shown(name, self._uploaded(file.version) or file)
            self._uploads[key := secrets.token_urlsafe(18)] = shown
        return key, shown

    def remove(self, key: str) -> None:
        """At once, although a failed request's traceback may still refer to the file."""
        with self._lock:
            if (shown := self._uploads.pop(key, None)) and not self._uploaded(shown.file.version):
                self._discard(shown.file.path)

    def _uploaded(self, version: str) -> File | None:
        return next((one.file for one in self._uploads.values() if one.file.version == version), None)

    def _from_base64(self, text: str) -> Shown:
        try:
            content = binascii.a2b_base64(text)
        except ValueError:
            raise Refusal(400, "image: the data URL is not valid base64") from None
        version = hashlib.sha256(content).hexdigest()
        if (file := self._sent.get(version)) is None:
            with self._new_file("image") as file:
                self._make_room(file, len(content))
                file.path.write_bytes(content)
                file.version = version
                screen(file.path, self._limits)
        with self._lock:
            file = self._recent[version] = self._sent.setdefault(version, file)
        return Shown("image", file)

    def _from_folder(self, image: str) -> Shown:
        keys = (image, short_hash(image))
        if not any(key in self._names for key in keys):
            self.listing()
        name = next(filter(None, map(self._names.get, keys)), None)
        if not (self.folder and name and self._is_in_folder(self.folder / name)):
            raise Refusal(404, "no such image here; if it was uploaded, upload it again")
        with (shown := _in_folder(self.folder, name)).naming():
            screen(shown.file.path, None)
        return shown

    def _is_in_folder(self, path: Path) -> bool:
        return bool(self.folder and path.is_file() and path.resolve().is_relative_to(self.folder))

    @contextmanager
    def _new_file(self, name: str) -> Iterator[File]:
        # A name that nobody can choose, so no upload is taken for another's overview or mask.
        file = File(self._scratch / secrets.token_hex(16), "")
        discard = weakref.finalize(file, self._discard, file.path)
        try:
            with Shown(name, file).naming():
                yield file
        except BaseException as error:
            discard()
            if isinstance(error, OSError):
                raise Refusal(507, f"{name}: the server cannot store it: {error.strerror}") from None
            raise

    def _discard(self, path: Path) -> None:
        self._sizes.pop(path, None)
        for own in path.parent.glob(f"{path.name}*"):  # and its reduced copy
            with suppress(OSError):  # Windows, while it is open; it goes when the server stops
                own.unlink()

    def _make_room(self, file: File, size: int) -> None:
        self._sizes[file.path] = self._sizes.get(file.path, 0) + size
        if sum(list(self._sizes.values())) > self._limits.stored_bytes:
            raise too_large(f"{file.path}: the size of all uploads", self._limits.stored_bytes)


def _in_folder(folder: Path, name: str) -> Shown:
    return Shown(printable(name), File.on_disk(folder / name, printable(name)))


def printable(name: str) -> str:
    return "".join(character if character.isprintable() else "\ufffd" for character in name)
