"""The files of a source, listed once, and the image that a label means."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from posixpath import join, normpath

from lookdown.core.errors import LookdownError
from lookdown.datasets.manifest import MANIFEST
from lookdown.datasets.readers.paths import (
    folder_of,
    holds_any_images,
    name_of,
    split_in,
    stem_of,
    words_of,
)
from lookdown.imagery import PICTURE_SUFFIXES

_SYSTEM_FOLDERS = ("__MACOSX", "$RECYCLE.BIN", "System Volume Information", "lost+found")
_MASK_WORDS = frozenset(
    {"mask", "masks", "label", "labels", "lab", "annotation", "annotations", "ann", "gt", "truth", "seg"}
    | {"segmentation", "segmentationclass", "groundtruth"}
)
_MASK_ENDING = re.compile(r"[-_. ](mask|label|lab|gt|seg)$")
_MASK_SUFFIXES = (".png", ".tif", ".tiff", ".bmp")


def walk(folder: str, _seen: set[str] | None = None) -> Iterator[str]:
    """Every file below `folder` in name order, without hidden files and datasets built inside it."""
    seen = set() if _seen is None else _seen
    if (real := os.path.realpath(folder)) in seen:  # a link to a folder already listed
        return
    seen.add(real)
    try:
        with os.scandir(folder) as entries:
            found = sorted((entry.name, entry.is_dir()) for entry in entries if entry.name[0] != ".")
    except OSError as error:
        raise LookdownError(f"{folder}: {error.strerror}") from None
    for name, is_folder in found:
        path = f"{folder.rstrip('/')}/{name}"
        if not is_folder:
            yield path
        elif name not in _SYSTEM_FOLDERS and not Path(path, MANIFEST).exists():
            yield from walk(path, seen)


def _folded(name: str) -> str:
    """The same for any case, and for accents stored apart from their letters, as macOS does."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name).lower()


def is_picture(path: str) -> bool:
    return path[path.rfind(".") :].lower() in PICTURE_SUFFIXES


def image_stem_of_mask(mask: str) -> str:
    return _MASK_ENDING.sub("", stem_of(mask).lower())


def separate_masks(pictures: list[str], root: str) -> tuple[list[str], list[str]]:
    """Photographs and masks. Masks are named as such, in a folder where some have a photograph."""

    @lru_cache(maxsize=4096)
    def named_for_masks(folder: str) -> bool:
        return not _MASK_WORDS.isdisjoint(words_of(folder.removeprefix(root)))

    possible = {
        path
        for path in pictures
        if path.lower().endswith(_MASK_SUFFIXES)
        and (named_for_masks(folder_of(path)) or _MASK_ENDING.search(stem_of(path).lower()))
    }
    if not possible:
        return pictures, []
    stems = {stem_of(path).lower() for path in pictures if path not in possible}
    folders = {folder_of(path) for path in possible if image_stem_of_mask(path) in stems}
    masks = {path for path in possible if folder_of(path) in folders}
    return [path for path in pictures if path not in masks], sorted(masks)


class Pictures:
    """Finds an image by the name a label gives it, whatever its case, suffix or former folder."""

    def __init__(self, paths: Iterable[str], root: str) -> None:
        self.root = root
        self.by_folder: defaultdict[str, list[str]] = defaultdict(list)
        self._by_stem: defaultdict[str, list[str]] = defaultdict(list)
        for path in dict.fromkeys(paths):
            folder, _, name = path.rpartition("/")
            self.by_folder[folder].append(path)
            self._by_stem[_folded(name.rpartition(".")[0])].append(path)
        self._folder_names = {name_of(folder).lower() for folder in self.by_folder}
        self._closeness = lru_cache(maxsize=65536)(self._closeness_of)

    def has_stem(self, stem: str) -> bool:
        return _folded(stem) in self._by_stem

    def stem_leading(self, name: str) -> str:
        """The image's stem that starts a name such as site3_tents; empty if there is none."""
        starts = (name[: cut.start()] for cut in re.finditer(r"[-_ .]", name))
        return max(filter(self.has_stem, starts), key=len, default="")

    def named(self, name: str, label_file: str) -> list[str]:
        """The best matches for a name written inside `label_file`; more than one if it is ambiguous."""
        written_folder, _, file_name = name.strip().replace("\\", "/").rpartition("/")
        file_name = _folded(file_name)
        has_suffix = is_picture(file_name)
        found = self._by_stem.get(file_name.rpartition(".")[0] if has_suffix else file_name, [])
        if not written_folder and len(found) == 1:
            return found
        exact = normpath(join(folder_of(label_file), name.strip().replace("\\", "/")))
        if exact in found or (has_suffix and Path(exact).is_file()):
            return [exact]
        found = [path for path in found if self._could_have_moved(written_folder, folder_of(path))]
        same_suffix = [path for path in found if name_of(path).lower() == file_name]
        return self._closest(same_suffix or found, f"{label_file}/{written_folder}")

    def beside(self, label_file: str, stem: str) -> list[str]:
        """The best matches for a label file that belongs to one image."""
        found = self._by_stem.get(_folded(stem), [])
        return self._closest(found, folder_of(label_file), must_agree=True)

    def _closest(self, found: list[str], hint: str, must_agree: bool = False) -> list[str]:
        if len(found) == 1:
            return found if self._closeness(hint, folder_of(found[0]), must_agree) >= 0 else []
        scores = [self._closeness(hint, folder_of(path), must_agree) for path in found]
        best = max(scores, default=0)
        return [path for path, score in zip(found, scores, strict=True) if score == best >= 0]

    def _closeness_of(self, hint: str, folder: str, must_agree: bool) -> int:
        """How much two folders' names have in common; -1 if they belong to different splits or videos."""
        hint, folder = (path.removeprefix(self.root).lower() for path in (hint, folder))
        splits = split_in(hint), split_in(folder)
        parts = set(folder.split("/"))
        if must_agree:
            own = name_of(hint)
            other_video = own in self._folder_names and own not in parts and not holds_any_images(own)
            if other_video or (all(splits) and splits[0] != splits[1]):
                return -1
        return 4 * len(parts & set(hint.split("/"))) + 2 * (splits[0] == splits[1]) + (hint == folder)

    def _could_have_moved(self, written: str, actual: str) -> bool:
        """False for "video1/0001.jpg" against "video2/0001.jpg", which is another picture."""
        was, now = name_of(written).lower(), name_of(actual).lower()
        if was in ("", ".", ".."):
            return True
        splits = split_in(written), split_in(actual.removeprefix(self.root))
        if was == now:
            return not all(splits) or splits[0] == splits[1]
        if was in self._folder_names:
            return False
        return actual == self.root or holds_any_images(now) or holds_any_images(was)
