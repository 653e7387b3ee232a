"""The work done on the page: a folder with one SQLite file and the uploads. Pictures go by content."""

import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from lookdown.store.database import Database, decoded, encoded
from lookdown.store.records import Entry, Job, KeptLayer

FILE = "project.sqlite"
_SCHEMA = """
CREATE TABLE about (key TEXT, revision INTEGER, reset INTEGER);
CREATE TABLE folders (path TEXT PRIMARY KEY);
CREATE TABLE pictures (digest TEXT PRIMARY KEY, name TEXT);
CREATE TABLE layers (id INTEGER PRIMARY KEY, picture REFERENCES pictures ON DELETE CASCADE, body TEXT);
CREATE INDEX layers_of ON layers (picture);
CREATE TABLE entries (
    id INTEGER PRIMARY KEY AUTOINCREMENT, picture REFERENCES pictures ON DELETE CASCADE,
    layer INTEGER REFERENCES layers, revision INTEGER, body TEXT
);
CREATE INDEX entries_of ON entries (picture);
CREATE INDEX entries_sharing ON entries (layer);
CREATE INDEX entries_since ON entries (revision);
CREATE TABLE jobs (id INTEGER PRIMARY KEY AUTOINCREMENT, revision INTEGER, body TEXT);
CREATE TABLE answered (
    job INTEGER REFERENCES jobs ON DELETE CASCADE, picture TEXT,
    entry INTEGER REFERENCES entries ON DELETE CASCADE, PRIMARY KEY (job, picture)
);
CREATE INDEX answered_by ON answered (entry);
CREATE TABLE imported (key TEXT PRIMARY KEY)
"""


class Project:
    """Each change has a revision, so that a tab can ask for what is new. A removal is a reset."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.uploads = folder, folder / "lookdown-uploads"
        self._db = Database(folder / FILE, _SCHEMA)
        self.transaction, self.close = self._db.transaction, self._db.close
        with self.transaction():
            if not self._db.run("SELECT 1 FROM about"):
                self._db.run("INSERT INTO about VALUES (?, 1, 1)", secrets.token_urlsafe(18))
        self.key: str = self._db.value("SELECT key FROM about")
        """The secret of its link."""

    def revisions(self) -> tuple[int, int]:
        """The latest, and that of the latest reset."""
        return self._db.run("SELECT revision, reset FROM about")[0]

    @contextmanager
    def changing(self, reset: bool = False) -> Iterator[int]:
        with self.transaction():
            self._db.run("UPDATE about SET revision = revision + 1")
            if reset:
                self._db.run("UPDATE about SET reset = revision")
            yield self.revisions()[0]

    def clear(self) -> None:
        with self.changing(reset=True):
            for table in ("jobs", "entries", "pictures", "imported"):
                self._db.run(f"DELETE FROM {table}")
        shutil.rmtree(self.uploads, ignore_errors=True)

    def serves(self, folder: str) -> None:
        self._db.run("INSERT OR IGNORE INTO folders VALUES (?)", ascii(folder))

    def has_served(self, folder: str) -> bool:
        return bool(self._db.run("SELECT 1 FROM folders WHERE path = ?", ascii(folder)))

    def is_first_import(self, key: str) -> bool:
        return bool(self._db.run("INSERT OR IGNORE INTO imported VALUES (?) RETURNING 1", key))

    def names(self) -> dict[str, str]:
        return dict(self._db.run("SELECT digest, name FROM pictures"))

    def name_of(self, picture: str) -> str | None:
        return self._db.value("SELECT name FROM pictures WHERE digest = ?", picture)

    def answers_per_picture(self) -> dict[str, int]:
        return dict(self._db.run("SELECT picture, count(*) FROM entries GROUP BY picture"))

    def name_pictures(self, names: Mapping[str, str]) -> None:
        with self.changing(reset=True):
            for picture, name in names.items():
                upsert = "INSERT INTO pictures VALUES (?, ?) ON CONFLICT (digest) DO UPDATE SET name = ?"
                self._db.run(upsert, picture, name, name)

    def remove_picture(self, picture: str) -> None:
        with self.changing(reset=True):
            self._db.run("DELETE FROM pictures WHERE digest = ?", picture)
            for job in (job for job in self.jobs() if picture in job.pictures):
                self.save_job(replace(job, pictures=[one for one in job.pictures if one != picture]))

    def entries(self, since: int = 0) -> list[Entry]:
        return self._entries("revision > ?", since)

    def entries_of(self, picture: str) -> list[Entry]:
        return self._entries("entries.picture = ?", picture)

    def entries_in(self, job: int) -> list[Entry]:
        return self._entries("entries.id IN (SELECT entry FROM answered WHERE job = ?)", job)

    def entry(self, number: int) -> Entry | None:
        return next(iter(self._entries("entries.id = ?", number)), None)

    def add_entry(self, entry: Entry, sharing: Entry | None = None) -> int:
        """It takes the layer of `sharing` in place of its own."""
        with self.changing() as revision:
            layer = sharing and self._db.value("SELECT layer FROM entries WHERE id = ?", sharing.id)
            if entry.layer and not layer:
                insert = "INSERT INTO layers VALUES (NULL, ?, ?) RETURNING id"
                layer = self._db.value(insert, entry.picture, encoded(entry.layer))
            values = entry.picture, layer, revision, encoded(replace(entry, layer=None))
            return self._db.value("INSERT INTO entries VALUES (NULL, ?, ?, ?, ?) RETURNING id", *values)

    def save_layer(self, entry: Entry) -> None:
        with self.changing() as revision:
            layer = self._db.value("SELECT layer FROM entries WHERE id = ?", entry.id)
            self._db.run("UPDATE layers SET body = ? WHERE id = ?", encoded(entry.layer), layer)
            self._db.run("UPDATE entries SET revision = ? WHERE layer = ?", revision, layer)

    def remove_entry(self, number: int) -> None:
        with self.changing(reset=True):
            layer = self._db.value("DELETE FROM entries WHERE id = ? RETURNING layer", number)
            if not self._db.run("SELECT 1 FROM entries WHERE layer = ?", layer):
                self._db.run("DELETE FROM layers WHERE id = ?", layer)

    def jobs(self, since: int = 0) -> list[Job]:
        return self._jobs("revision > ?", since)

    def job(self, number: int) -> Job | None:
        return next(iter(self._jobs("id = ?", number)), None)

    def save_job(self, job: Job) -> int:
        """One without an id is added."""
        with self.changing() as revision:
            upsert = (
                "INSERT INTO jobs VALUES (?, ?, ?) ON CONFLICT (id)"
                " DO UPDATE SET revision = excluded.revision, body = excluded.body RETURNING id"
            )
            return self._db.value(upsert, job.id or None, revision, encoded(job))

    def remove_job(self, number: int) -> None:
        """Its answers stay with their pictures."""
        with self.changing(reset=True):
            self._db.run("DELETE FROM jobs WHERE id = ?", number)

    def answered(self, job: int) -> dict[str, int]:
        """Each picture's entry."""
        return dict(self._db.run("SELECT picture, entry FROM answered WHERE job = ?", job))

    def answer_with(self, job: int, picture: str, entry: int) -> None:
        with self.changing() as revision:
            self._db.run("INSERT OR REPLACE INTO answered VALUES (?, ?, ?)", job, picture, entry)
            self._db.run("UPDATE jobs SET revision = ? WHERE id = ?", revision, job)

    def _entries(self, condition: str, value: object) -> list[Entry]:
        select = "SELECT entries.id, revision, entries.body, layers.body FROM entries LEFT JOIN layers"
        rows = self._db.run(f"{select} ON layers.id = layer WHERE {condition} ORDER BY entries.id", value)
        return [
            replace(
                decoded(body, Entry), id=number, revision=revision, layer=layer and decoded(layer, KeptLayer)
            )
            for number, revision, body, layer in rows
        ]

    def _jobs(self, condition: str, value: object) -> list[Job]:
        rows = self._db.run(f"SELECT id, body FROM jobs WHERE {condition} ORDER BY id", value)
        return [replace(decoded(body, Job), id=number) for number, body in rows]
