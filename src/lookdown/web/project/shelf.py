"""The pictures of a project: those of the served folder and the uploads, each known by its content."""

import asyncio
import hashlib
import re
import secrets
import threading
import time
from collections.abc import AsyncIterable
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

from lookdown.core.boxes import Box
from lookdown.core.errors import LookdownError
from lookdown.core.files import DRAFT_PREFIX, flush_to_disk
from lookdown.imagery import open_picture
from lookdown.perceive.alignment.survey import shot_of
from lookdown.store.file_versions import file_digest, picture_stamp
from lookdown.store.project import Project
from lookdown.store.resume import SavedResults
from lookdown.web.library import Library, printable
from lookdown.web.limits import Limits, Refusal, too_large
from lookdown.web.pictures import File, Shown
from lookdown.web.screening import screen

Footprint = list[tuple[float, float]]
"""Corners as longitude and latitude; none if the picture has no position."""


def by_content(library: Library) -> dict[str, Shown]:
    """Of equal files, the first stands for all. One that cannot be read is known by its path."""
    listed = reversed(library.listing().values())
    return {file_digest(shown.file.path) or shown.file.version: shown for shown in listed}


def in_order(name: str) -> list[Any]:
    """'2.jpg' comes before '10.jpg', and case does not matter."""
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"([0-9]+)", name.casefold()))]


class Shelf:
    def __init__(self, project: Project, library: Library, limits: Limits) -> None:
        self._project, self._library, self._limits = project, library, limits
        self._lock = threading.Lock()
        self.in_folder: dict[str, Shown] = {}
        self._screened: set[str] = set()
        self.refresh()
        for draft in project.uploads.glob(f"{DRAFT_PREFIX}*"):
            if draft.stat().st_mtime < time.time() - 3600:  # a kill broke its upload off
                draft.unlink()

    def refresh(self) -> None:
        """Only new and changed files are read."""
        with self._lock:
            before, self.in_folder = self.in_folder, by_content(self._library)
            known = self._project.names()
            names = {one: shown.name for one, shown in self.in_folder.items() if known.get(one) != shown.name}
            if names or before.keys() != self.in_folder.keys():
                self._project.name_pictures(names)

    def pictures(self) -> list[dict[str, Any]]:
        """One whose file has gone stays for as long as it has answers."""
        uploads, answered = {path.name for path in self._uploads()}, self._project.answers_per_picture()
        places = dict.fromkeys(answered, "missing") | dict.fromkeys(uploads, "upload")
        places |= dict.fromkeys(self.in_folder, "folder")
        names = sorted(self._project.names().items(), key=lambda one: in_order(one[1]))
        return [{"id": one, "name": name, "place": places[one]} for one, name in names if one in places]

    def find(self, picture: str) -> Shown:
        if (name := self._project.name_of(picture)) is None:
            raise Refusal(404, "that image is no longer in the project")
        if (shown := self.in_folder.get(picture)) and not self._library.is_unchanged(shown):
            self.refresh()
        if shown := self.in_folder.get(picture):
            if shown.file.version not in self._screened:
                with shown.naming():
                    screen(shown.file.path, None)
                self._screened.add(shown.file.version)
            return shown
        if (upload := self._project.uploads / picture).is_file():
            return Shown(name, File(upload, picture))
        raise Refusal(
            404, f"{name} is missing. Put it back in the folder, or drop it here, to go on with it."
        )

    def footprint(self, picture: str) -> Footprint:
        saved, listed = SavedResults("footprints"), self.in_folder.get(picture)
        with suppress(Refusal, LookdownError):
            stamp = picture_stamp((listed or self.find(picture)).file.path)
            if (known := saved.get(stamp, Footprint)) is None:
                saved.save(stamp, known := shot_of(str(self.find(picture).file.path)).outline)
            return known
        return []

    def read_positions(self, stopping: threading.Event) -> None:
        """Ahead of the first map and total, which would otherwise wait for every file to be opened."""
        for picture in takewhile(lambda _: not stopping.is_set(), reversed(self.in_folder)):
            with suppress(Refusal, LookdownError):
                shot_of(str(self.find(picture).file.path))
            self.footprint(picture)

    async def add(self, name: str, chunks: AsyncIterable[bytes]) -> str:
        """`name` may hold the folders that the file was dropped in. It is never used as a path."""
        draft = self._project.uploads / f"{DRAFT_PREFIX}{secrets.token_hex(16)}"
        shown, content = Shown(printable(name).strip("/") or "image", File(draft, "")), hashlib.sha256()
        room = self._limits.stored_bytes - sum(path.stat().st_size for path in self._uploads())
        try:
            draft.parent.mkdir(mode=0o700, exist_ok=True)
            with shown.naming(), draft.open("wb") as file:
                async for chunk in chunks:
                    if (room := room - len(chunk)) < 0:
                        raise too_large(f"{draft}: the size of all uploads", self._limits.stored_bytes)
                    content.update(chunk)
                    file.write(chunk)
            await asyncio.to_thread(self._keep, shown, content.hexdigest())
        except OSError as error:
            raise Refusal(507, f"{shown.name}: the server cannot store it: {error.strerror}") from None
        finally:
            draft.unlink(missing_ok=True)
        return content.hexdigest()

    def remove(self, picture: str) -> None:
        if picture in self.in_folder:
            raise Refusal(400, "the served folder is never changed")
        if self._project.name_of(picture) is not None:
            self._project.remove_picture(picture)
            (self._project.uploads / picture).unlink(missing_ok=True)

    def _keep(self, draft: Shown, picture: str) -> None:
        with draft.naming():
            screen(draft.file.path, self._limits)
            _read_to_its_end(draft.file.path)
        if picture not in self.in_folder:
            flush_to_disk(draft.file.path)
            draft.file.path.replace(self._project.uploads / picture)
            self._project.name_pictures({picture: draft.name})

    def _uploads(self) -> list[Path]:
        return list(self._project.uploads.glob("[0-9a-f]*"))


def _read_to_its_end(path: Path) -> None:
    """Refuses a file that was cut short. A mosaic's last bytes hold its last corner, or its overviews."""
    with open_picture(path) as picture:
        width, height = picture.size
        picture.read(Box(width - 1, height - 1, width, height))
        if width * height <= Limits.photo_pixels:
            picture.read(side=64)
