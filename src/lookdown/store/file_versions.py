"""Tells, without reading them, whether a picture or a model is still what it was."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from lookdown.core.errors import PictureError
from lookdown.store.resume import digest

_MODEL_FILES = {".json", ".safetensors", ".jinja", ".txt", ".model", ".bin", ".pt"}


def picture_stamp(path: Path) -> str:
    return _stamp(picture_files(path))


def picture_files(path: Path) -> list[str]:
    return _picture_files(path, set())


def _picture_files(path: Path, seen: set[Path]) -> list[str]:
    """The picture, the files in which GDAL looks for its position, mask and overviews, and a VRT's parts."""
    name, suffix = str(path), path.suffix.lower()
    files = [name + end for end in ("", ".aux.xml", ".msk", ".ovr")]
    for other in (".aux", ".tab", ".wld", f"{suffix}w", f"{suffix[:2]}{suffix[-1:]}w"):
        files += [name.removesuffix(path.suffix) + spelling for spelling in (other, other.upper())]
    if suffix == ".vrt" and path.resolve() not in seen:
        from lookdown.imagery.raster import open_dataset

        seen.add(path.resolve())
        with suppress(PictureError), open_dataset(path) as dataset:
            files += [file for part in dataset.files for file in _picture_files(Path(part), seen)]
    return files


def model_stamp(name: str) -> str | None:
    """Of a folder and the bases it was trained on, or of a Hugging Face id; None until it is downloaded."""
    if not Path(name).is_dir():
        from lookdown.models.runtime.downloads import downloaded_snapshot

        return snapshot.name if (snapshot := downloaded_snapshot(name)) else None
    stamps = [_stamp(sorted(path for path in Path(name).iterdir() if path.suffix in _MODEL_FILES))]
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):  # loading it will name any fault
        config = json.loads(Path(name, "config.json").read_bytes())["model"]
        bases = [base for key, base in config.items() if key.endswith("base") and base]
        stamps += [model_stamp(base) or "" for base in bases if Path(base).resolve() != Path(name).resolve()]
    return digest(stamps)


def _stamp(files: Iterable[str | Path]) -> str:
    found = []
    for path in files:
        with suppress(OSError):
            stat = os.stat(path)  # noqa: PTH116
            # The change time too, since `cp -p` and `exiftool -P` keep the other.
            found.append((str(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    return digest(found)
