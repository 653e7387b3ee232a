"""Reads files of a bounded size, and writes them whole or not at all, never over the user's own."""

import io
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lookdown.core.errors import LookdownError

Location = str | os.PathLike[str]
MAX_DATA_BYTES = 4_000_000_000
"""Of a file of labels, questions or predictions."""
MAX_TYPED_BYTES = 10_000_000
"""Of a file that a person writes, such as a list of questions or classes."""
DRAFT_PREFIX = ".lookdown-part-"


def as_paths(given: Location | Iterable[Location]) -> list[Path]:
    return [Path(given)] if isinstance(given, str | os.PathLike) else [Path(path) for path in given]


def size_in_words(size: int) -> str:
    return f"{size / 1e9:g} GB" if size >= 1e9 else f"{size / 1e6:g} MB"


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise LookdownError(f"{path}: not UTF-8 text; save it again as UTF-8") from None
    except OSError as error:
        raise LookdownError(f"{path}: {error.strerror}") from None


def read_bytes(path: Path, limit: int = MAX_DATA_BYTES) -> bytes:
    with _reading(path), path.open("rb") as file:
        size, received, parts = os.fstat(file.fileno()).st_size, 0, list[bytes]()
        while max(size, received) <= limit:  # a pipe shows its size only as it is read
            if not (part := file.read(max(size - received, 65536))):
                return b"".join(parts)
            parts.append(part)
            received += len(part)
    raise LookdownError(f"{path}: the file is past the limit of {size_in_words(limit)}")


def read_text(path: Path, limit: int = MAX_DATA_BYTES) -> str:
    with _reading(path):
        return io.TextIOWrapper(io.BytesIO(read_bytes(path, limit)), encoding="utf-8-sig").read()


def read_start(path: Path, characters: int) -> str:
    """Enough to tell what a text file holds, however large it is."""
    with _reading(path), path.open(encoding="utf-8-sig") as file:
        return file.read(characters)


def check_writable(path: Path) -> None:
    if path.is_dir():
        raise LookdownError(f"{path}: cannot be written: it is a folder")
    parent = next(folder for folder in path.absolute().parents if folder.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise LookdownError(f"{path}: cannot be written: {parent} is not a folder that you can write to")


@dataclass(frozen=True)
class OutputKind:
    name: str
    recognises: Callable[[Path], bool]
    """Whether a file is an earlier output of this kind."""


def starting_with(name: str, pattern: str) -> OutputKind:
    """A kind of text file that is known by how it begins."""
    return OutputKind(name, lambda path: bool(re.match(pattern, read_start(path, 100_000))))


class Inputs:
    """The files that a command reads, under any name or link. They are listed only if an output exists."""

    def __init__(self, paths: Iterable[Location] = ()) -> None:
        self._paths = paths

    def __contains__(self, path: Path) -> bool:
        return (identity := _identity(path)) is not None and identity in self._identities

    @cached_property
    def _identities(self) -> set[tuple[int, int] | None]:
        return set(map(_identity, self._paths))


def _identity(path: Location) -> tuple[int, int] | None:
    with suppress(OSError, ValueError):
        stat = Path(path).stat()
        return stat.st_dev, stat.st_ino
    return None


def check_output(path: Path, kind: OutputKind, inputs: Inputs, overwrite: bool = False) -> None:
    """Refuse to replace an input; and without `overwrite`, all but an empty file or one of this kind."""
    check_writable(path)
    if not os.path.lexists(path):
        return
    if path in inputs:
        raise LookdownError(f"{path}: this is an input, which is never replaced; choose another name")
    if path.exists() and not path.is_file():
        raise LookdownError(f"{path}: cannot be written: it is a device or a pipe")
    with suppress(LookdownError, OSError):  # what cannot be read is not known to be ours
        if overwrite or path.stat().st_size == 0 or kind.recognises(path):
            return
    raise LookdownError(f"{path}: exists, and is not {kind.name}; choose another name, or pass --overwrite")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """A full disk, or any other refusal of the system, becomes a message about `path`."""
    try:
        yield
    except OSError as error:
        raise LookdownError(f"{path}: cannot be written: {error.strerror or error}") from None


def flush_to_disk(path: Path) -> None:
    """Or a power cut soon after its rename could leave it empty."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft path that becomes `path` once the block ends well, so no half-written file is left."""
    draft = path.with_name(f"{DRAFT_PREFIX}{os.getpid()}.{path.name}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            flush_to_disk(draft)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")
