"""What the names of files and folders say. Paths are strings with forward slashes: Path is too slow here."""

import re
from functools import lru_cache

_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training", "trainval", "trainset"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "valset"), "val"),
    **dict.fromkeys(("test", "testing", "testset"), "test"),
}
_PLAIN_WORDS = frozenset(
    {"image", "images", "img", "imgs", "jpegimages", "data", "photos", "pictures", "frames", "rgb", "dcim"}
)
_MEASURE = re.compile(
    r"[\d.]+[-_ ]*(ft|foot|feet|m|met(re|er)|cm|inch|t|ton(ne)?|k[vw]|stor(e?y|ie)|floor|lane|way|door"
    r"|seat(er)?|wheel(er|ed)?|axle|engine|bay|bed(room)?|x[-_ ]*\d+)s?[-_ ]*(?![a-z0-9])",
    re.IGNORECASE,
)


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def stem_of(path: str) -> str:
    name = path.rpartition("/")[2]
    return name.rpartition(".")[0] or name


def suffix_of(path: str) -> str:
    stem, dot, suffix = path.rpartition("/")[2].rpartition(".")
    return dot + suffix.lower() if stem else ""


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", name.lower())


def starts_with_measure(name: str) -> bool:
    """Such as "20 ft container" or "2-storey house", whose number is part of the name."""
    return bool(_MEASURE.match(name))


@lru_cache(maxsize=4096)
def without_splits(path: str) -> tuple[str, ...]:
    """The parts of a path that say more than train, val or test."""
    return tuple(part for part in path.split("/") if not split_of_root(part))


@lru_cache(maxsize=4096)
def split_in(path: str) -> str:
    """The split named by the last part of `path` that names exactly one; empty if there is none."""
    for part in reversed(path.split("/")):
        named = {_SPLIT_WORDS[word] for word in words_of(part) if word in _SPLIT_WORDS}
        if len(named) == 1:
            return named.pop()
    return ""


def split_of_root(name: str) -> str:
    """Stricter, since a project's own folder may well be called "test flights"."""
    found = re.fullmatch(r"(?:.*[-_])?([a-z]+?)(?:20\d\d|-dev|-challenge)?", name.lower())
    return _SPLIT_WORDS.get(found[1], "") if found else ""


@lru_cache(maxsize=4096)
def holds_any_images(folder_name: str) -> bool:
    """The name says no more than "pictures are here", unlike that of a class or a video."""
    words = words_of(folder_name)
    return any(word in _PLAIN_WORDS for word in words) or (
        bool(words) and all(word in _SPLIT_WORDS for word in words)
    )


def is_only_for_images(folder_name: str) -> bool:
    """Such as images, JPEGImages or train2017, but not "holiday photos"."""
    words = words_of(folder_name)
    return (
        bool(words)
        and all(word in _PLAIN_WORDS or word in _SPLIT_WORDS or len(word) < 3 for word in words)
        and holds_any_images(folder_name)
    )
