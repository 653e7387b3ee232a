"""Puts a dataset's files in place all together, so that no stop leaves a part that passes for the whole.

A hidden folder inside the dataset's holds `new` while it is written. The files that it replaces then move
to `old`, and `new` is renamed `ready`. Before that rename a stop is undone, and after it completed.
"""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from lookdown.core.errors import LookdownError
from lookdown.core.files import flush_to_disk, writing
from lookdown.core.locking import LOCK, only_writer
from lookdown.datasets.manifest import MANIFEST

SCRATCH = ".lookdown-draft"
_NEW, _OLD, _READY = (Path(SCRATCH, name) for name in ("new", "old", "ready"))


@contextmanager
def drafting(folder: Path, to_replace: Callable[[], Sequence[str]]) -> Iterator[Path]:
    """Yield an empty folder whose files move to `folder` if the block ends well, and vanish if not.

    `to_replace` names the files that make way. It is called once what a killed build left is cleared up.
    """
    with writing(folder), _scratch_in(folder):
        _settle(folder)
        try:
            replaced = to_replace()
            (folder / _NEW).mkdir()
            yield folder / _NEW
            _make_way(folder, replaced)
            (folder / _NEW).rename(folder / _READY)
        except UnicodeEncodeError as error:
            name = error.object[: error.end + 40][-120:]
            raise LookdownError(f"{name!a}: not valid Unicode; rename the file") from None
        finally:
            _settle(folder)


def recover(folder: Path) -> None:
    """Clears up after a killed build, if there was one."""
    if (folder / SCRATCH).exists():
        with writing(folder), _scratch_in(folder):
            _settle(folder)


def require_finished(folder: Path) -> None:
    if (folder / SCRATCH).exists() and (_waiting(folder) or list(folder.iterdir()) == [folder / SCRATCH]):
        raise LookdownError(f"{folder}: this dataset was not written to the end; run its command again")


@contextmanager
def _scratch_in(folder: Path) -> Iterator[None]:
    """Keeps other builds out, and afterwards removes the folders that are left empty."""
    if folder.exists() and not folder.is_dir():
        raise LookdownError(f"{folder}: is a file; the dataset needs a folder")
    scratch = folder / SCRATCH
    made = [path for path in scratch.parents if not path.exists()]
    scratch.mkdir(parents=True, exist_ok=True)
    locked = False
    try:
        with only_writer(scratch):
            locked = True
            yield
    finally:
        with suppress(OSError):
            if locked:
                (scratch / LOCK).unlink(missing_ok=True)
            for path in (scratch, *made):
                path.rmdir()


def _make_way(folder: Path, replaced: Sequence[str]) -> None:
    for path in (folder / _NEW).iterdir():
        if path.name not in replaced and os.path.lexists(folder / path.name):
            raise LookdownError(f"{folder / path.name}: appeared during the build, and is not overwritten")
        flush_to_disk(path)
    (folder / _OLD).mkdir()
    for name in sorted(replaced, key=lambda name: name != MANIFEST):
        (folder / name).rename(folder / _OLD / name)


def _waiting(folder: Path) -> list[Path]:
    """The files that `folder` lacks. The manifest leaves first and comes last: it marks a whole set."""
    source = folder / (_READY if (folder / _READY).exists() else _OLD)
    return sorted(source.glob("*"), key=lambda path: path.name == MANIFEST)


def _settle(folder: Path) -> None:
    for path in _waiting(folder):
        path.replace(folder / path.name)
    for part in (_NEW, _OLD, _READY):  # in this order, or the old files would seem to be waiting
        if (folder / part).exists():
            shutil.rmtree(folder / part)
