"""An SQLite file that threads and processes share. A change is whole or absent, whatever stops it."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from lookdown.core.errors import LookdownError

FORMAT_VERSION = 1


def encoded(value: object) -> str:
    return json.dumps(msgspec.to_builtins(value, enc_hook=lambda number: number.item()))


def decoded(text: str, kind: Any) -> Any:
    return msgspec.convert(json.loads(text), kind)


class Database:
    def __init__(self, path: Path, schema: str) -> None:
        self.path, self._lock = path, threading.RLock()
        with self._naming_faults("opened"):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)
            self._connection = sqlite3.connect(path, 60, isolation_level=None, check_same_thread=False)
        try:
            self._prepare(schema)
        except LookdownError:
            self.close()
            raise

    def _prepare(self, schema: str) -> None:
        self.run("PRAGMA foreign_keys = ON")
        self.run("PRAGMA secure_delete = ON")
        with self.transaction():
            if (version := self.value("PRAGMA user_version")) > FORMAT_VERSION:
                raise LookdownError(
                    f"{self.path}: its format is version {version}; this Lookdown reads {FORMAT_VERSION}"
                )
            for statement in (
                () if version else f"{schema}; PRAGMA user_version = {FORMAT_VERSION}".split(";")
            ):
                self.run(statement)

    def run(self, statement: str, *values: object) -> list[Any]:
        with self._lock, self._naming_faults("read" if statement.startswith("SELECT") else "written"):
            return self._connection.execute(statement, values).fetchall()

    def value(self, statement: str, *values: object) -> Any:
        """The first of the first row, if there is one."""
        return next((row[0] for row in self.run(statement, *values)), None)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Nobody else writes meanwhile. One within another is part of it."""
        with self._lock:
            if self._connection.in_transaction:
                yield
                return
            self.run("BEGIN IMMEDIATE")
            try:
                yield
                self.run("COMMIT")
            finally:
                self._connection.rollback()

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextmanager
    def _naming_faults(self, done: str) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, OSError) as error:
            raise LookdownError(
                f"{self.path}: cannot be {done}: {getattr(error, 'strerror', error)}"
            ) from None
