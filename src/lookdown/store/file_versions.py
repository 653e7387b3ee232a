"""Tells whether a picture or a model is still what it was.

A stamp reads no file, and changes when one is moved. A digest goes by content.
"""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from lookdown.core.errors import LookdownError, PictureError
from lookdown.imagery.sidecars import sidecars
from lookdown.models.loading import DEFAULT_DETECTOR, STARTER_DETECTOR
from lookdown.store.resume import SavedResults, digest

_MODEL_FILES = {".json", ".safetensors", ".jinja", ".txt", ".model", ".bin", ".pt"}


def picture_stamp(path: Path) -> str:
    return _stamp(picture_files(path))


def picture_files(path: Path) -> list[str]:
    return _picture_files(path, set())


def picture_digest(path: Path) -> str | None:
    """None if it is not there."""
    return _digest(picture_files(path))[:16] if path.is_file() else None


def file_digest(path: Path) -> str | None:
    """Its SHA-256, which is remembered until the file changes. None if it cannot be read."""
    try:
        stat = path.stat()
        return _file_digest(
            path, digest(path.name, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        )
    except OSError:
        return None


@lru_cache(maxsize=100_000)
def _file_digest(path: Path, stamp: str) -> str:
    known = SavedResults("digests")
    if (found := known.get(stamp, str)) is None:
        with path.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
        with suppress(LookdownError):
            known.save(stamp, found)
    return found


def _picture_files(path: Path, seen: set[Path]) -> list[str]:
    """The picture, its sidecars, and a VRT's parts."""
    files = [str(one) for one in (path, *sidecars(path))]
    if path.suffix.lower() == ".vrt" and path.resolve() not in seen:
        from lookdown.imagery.raster import open_dataset

        seen.add(path.resolve())
        with suppress(PictureError), open_dataset(path) as dataset:
            files += [file for part in dataset.files for file in _picture_files(Path(part), seen)]
    return files


def model_stamp(name: str) -> str | None:
    """Of a folder and the bases it was trained on, or of a Hugging Face id; None until it is downloaded."""
    if name == DEFAULT_DETECTOR:
        return _digest([STARTER_DETECTOR])
    if not Path(name).is_dir():
        from lookdown.models.runtime.downloads import downloaded_snapshot

        return snapshot.name if (snapshot := downloaded_snapshot(name)) else None
    bases = [model_stamp(base) or "" for base in _bases(name).values()]
    return digest([_stamp(_model_files(name)), *bases])


def model_digests(name: str, role: str) -> dict[str, str]:
    """Of the model under `role`, and of its bases under longer keys. What cannot be found is left out."""
    if name == DEFAULT_DETECTOR:
        return {role: _digest([STARTER_DETECTOR])}
    if not Path(name).is_dir():
        from lookdown.models.runtime.downloads import complete_download

        if model_stamp(name) is None:
            complete_download(name)  # its small files, which settle the revision
        return {role: revision} if (revision := model_stamp(name)) else {}
    found = {role: _digest(_model_files(name))}
    for key, base in _bases(name).items():
        found |= model_digests(base, f"{role} {key}")
    return found


def _model_files(folder: str) -> list[Path]:
    return sorted(path for path in Path(folder).iterdir() if path.suffix in _MODEL_FILES)


def _bases(folder: str) -> dict[str, str]:
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):  # loading it will name any fault
        config = json.loads(Path(folder, "config.json").read_bytes())["model"]
        bases = {key: base for key, base in config.items() if key.endswith("base") and base}
        return {key: base for key, base in bases.items() if Path(base).resolve() != Path(folder).resolve()}
    return {}


def _digest(files: Iterable[str | Path]) -> str:
    found = set()
    for path in files:
        with suppress(OSError), Path(path).open("rb") as file:
            found.add(hashlib.file_digest(file, "sha256").digest())
    return digest(sorted(found))  # a file system that ignores case finds a sidecar under two names


def _stamp(files: Iterable[str | Path]) -> str:
    found = []
    for path in files:
        with suppress(OSError):
            stat = os.stat(path)  # noqa: PTH116
            # The change time too, since `cp -p` and `exiftool -P` keep the other.
            found.append((str(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    return digest(found)
