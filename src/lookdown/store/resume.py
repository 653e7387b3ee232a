"""Results that need not be worked out twice, such as the finished part of a command that was stopped."""

import hashlib
import logging
import os
import time
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from lookdown.core.errors import LookdownError
from lookdown.store.database import Database, decoded, encoded

KEPT_DAYS = 30
_SCHEMA = "CREATE TABLE results (name TEXT, key TEXT, result TEXT, saved REAL, PRIMARY KEY (name, key))"


def cache_folder() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "lookdown")
    return Path(os.path.expanduser(os.environ.get("LOOKDOWN_CACHE") or usual))  # noqa: PTH111


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


class SavedResults:
    """By key, in the user's cache folder or in a `file` of their own. With no `name`, it keeps nothing."""

    def __init__(self, name: str | None, folder: str = "unfinished", file: Path | None = None) -> None:
        self._name, self._file = name, file
        self._db = None if name is None else _open(file) if file else _database(cache_folder() / folder)

    def get(self, key: str, kind: Any) -> Any:
        """As a `kind`; None if there is none."""
        select = "SELECT result FROM results WHERE name = ? AND key = ?"
        with suppress(LookdownError, ValueError):
            if self._db and (result := self._db.value(select, self._name, key)):
                return decoded(result, kind)
        return None

    def all(self, kind: Any) -> list[Any]:
        """Oldest first."""
        select = "SELECT key FROM results WHERE name = ? ORDER BY rowid"
        results = (self.get(key, kind) for (key,) in (self._db.run(select, self._name) if self._db else ()))
        return [result for result in results if result is not None]

    def save(self, key: str, result: object) -> None:
        if self._db:
            values = self._name, key, encoded(result), time.time()
            self._db.run("INSERT OR REPLACE INTO results VALUES (?, ?, ?, ?)", *values)

    def close(self) -> None:
        if self._db and self._file:  # the cache is shared by the whole process
            self._db.close()

    def discard(self) -> None:
        if self._db:
            with suppress(LookdownError):
                self._db.run("DELETE FROM results WHERE name = ?", self._name)


def _database(folder: Path) -> Database | None:
    try:
        return _opened(folder, os.getpid())
    except LookdownError as error:  # as in a container with a read-only home: no reason to refuse the work
        _warn(str(error))
        return None


@lru_cache(maxsize=2)
def _opened(folder: Path, process: int) -> Database:
    """A connection must not be used across a fork."""
    database = _open(folder / "results.sqlite")
    database.run("DELETE FROM results WHERE saved < ?", time.time() - KEPT_DAYS * 86400)
    return database


def _open(file: Path) -> Database:
    database = Database(file, _SCHEMA)
    database.run("PRAGMA synchronous = NORMAL")
    return database


@cache
def _warn(cause: str) -> None:
    logging.getLogger(__name__).warning(
        "note: %s, so a stopped run will start again; set LOOKDOWN_CACHE", cause
    )
