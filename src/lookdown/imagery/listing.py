"""Finds the pictures in a folder."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path

PICTURE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".heic", ".heif", ".avif", ".png", ".webp", ".bmp"}
    | {".tif", ".tiff", ".jp2", ".vrt"}
)
VIDEO_SUFFIXES = frozenset({".mp4", ".mov", ".m4v"})
UNREAD_SUFFIXES = frozenset(
    {".dng", ".arw", ".cr2", ".cr3", ".nef", ".orf", ".raf", ".rw2", ".gpr", ".iiq"}
    | {".gif", ".jxl", ".psd", ".ecw", ".sid", ".ntf", ".nitf"}
)
"""Pictures that are listed only so that each is refused by name."""
_log = logging.getLogger(__name__)


def list_pictures(folder: Path, follow_links: bool = True, videos: bool = False) -> list[Path]:
    """Every picture below `folder`, without hidden files such as the `._` ones that macOS leaves."""
    files = sorted(path for path in _files(folder, follow_links) if videos or not is_named_as_video(path))
    readable = {path.with_suffix("") for path in files if path.suffix.lower() in PICTURE_SUFFIXES}
    twins = {p for p in files if p.suffix.lower() in UNREAD_SUFFIXES and p.with_suffix("") in readable}
    if twins:
        _log.warning(
            "note: files left out, since a picture of the same name is read: %d, such as %s",
            len(twins),
            min(twins),
        )
    return [path for path in files if path not in twins]


def is_named_as_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def _files(folder: Path, follow_links: bool) -> Iterator[Path]:
    """Links are followed last, and no folder is entered twice."""
    roots, seen, wanted = (
        [folder],
        set(folder.resolve().parents),
        PICTURE_SUFFIXES | UNREAD_SUFFIXES | VIDEO_SUFFIXES,
    )
    for root in roots:
        for parent, folders, names in os.walk(root, onerror=_unreadable):
            if (real := Path(parent).resolve()) in seen:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "__MACOSX")
            if follow_links:
                roots += filter(Path.is_symlink, (Path(parent, name) for name in folders))
            paths = (Path(parent, name) for name in names if not name.startswith("."))
            yield from (path for path in paths if path.suffix.lower() in wanted)


def _unreadable(error: OSError) -> None:
    _log.warning("note: %s is left out: %s", error.filename, error.strerror)
