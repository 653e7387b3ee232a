"""The finished part of a command that may yet be stopped, kept in the user's cache folder."""

import hashlib
import json
import logging
import os
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from lookdown.core.errors import LookdownError

KEPT_DAYS = 30


def cache_folder() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "lookdown")
    return Path(os.path.expanduser(os.environ.get("LOOKDOWN_CACHE") or usual))  # noqa: PTH111


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


class ResumeLog:
    """Results by key, in a file that only grows. With no `name`, it keeps nothing.

    Each record starts a line, and one that was cut short is no JSON. So neither a kill, a full disk nor the
    same command running twice at once can make a wrong record.
    """

    def __init__(self, name: str | None) -> None:
        self._path = None if name is None else cache_folder() / "unfinished" / f"{name}.jsonl"
        self._saved: dict[str, bytes] = {}
        self._begun = False
        if self._path:
            with suppress(OSError), self._path.open("rb") as lines:
                for line in lines:
                    key, _, record = line.partition(b" ")
                    self._saved[key.decode(errors="replace")] = record

    def take(self, key: str, kind: Any) -> Any:
        """The result that an earlier run saved, as a `kind`; None if there is no whole one."""
        try:
            return msgspec.convert(json.loads(self._saved.pop(key)), kind)
        except (KeyError, ValueError, msgspec.ValidationError):
            return None

    def save(self, key: str, result: object) -> None:
        if self._path is None or not (self._begun or self._begin(self._path.parent)):
            return
        record = json.dumps(msgspec.to_builtins(result, enc_hook=lambda number: number.item()))
        try:
            with self._path.open("ab") as file:
                file.write(f"\n{key} {record}".encode())
        except OSError as error:
            raise LookdownError(
                f"{self._path.parent}: cannot be written: {error.strerror}; make room and run this again"
            ) from None

    def discard(self) -> None:
        if self._path:
            with suppress(OSError):
                self._path.unlink()

    def _begin(self, folder: Path) -> bool:
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            for path in folder.glob("*.jsonl"):
                if path != self._path and path.stat().st_mtime < time.time() - KEPT_DAYS * 86400:
                    path.unlink()
        self._begun = folder.is_dir() and os.access(folder, os.W_OK)
        if not self._begun:  # as in a container with a read-only home, which is no reason to refuse the work
            self._path = None
            _warn(folder)
        return self._begun


@cache
def _warn(folder: Path) -> None:
    logging.getLogger(__name__).warning(
        "note: %s cannot be written, so a stopped run will start again; set LOOKDOWN_CACHE", folder
    )
