from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from lookdown.core.errors import LookdownError
from lookdown.core.files import DRAFT_PREFIX

LOCK = ".lock"


@contextmanager
def only_writer(folder: Path) -> Iterator[None]:
    """Make the folder, and keep other runs out of it. A killed one lets go; its drafts are cleared."""
    lock = FileLock(folder / LOCK, timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise LookdownError(f"{folder}: another run is writing here") from None
    except OSError as error:
        raise LookdownError(f"{folder}: cannot be used as a folder: {error.strerror}") from None
    try:
        for draft in folder.glob(f"{DRAFT_PREFIX}*"):
            draft.unlink(missing_ok=True)
        yield
    finally:
        lock.release()
