"""What file names say about which images belong together, and in which order they were taken."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from datetime import datetime

from lookdown.datasets.annotations import Annotation
from lookdown.datasets.readers.paths import folder_of, stem_of

RUNS = 20
"""How many stretches a single numbered series is cut into."""
NAMED_SERIES = "sequence or mosaic, as the file names show"
_MOST_FRAMES_A_SECOND = 30
# Tiles of one scene (P0706__1__0___824) and an exporter's copies (name_jpg.rf.<hash>).
_COPY_ENDING = re.compile(r"(_[a-z]{3,4})?\.rf\.\w+$|__[\d.]+__\d+___\d+$")
_HASH = re.compile(r"(?<![^\W_])(?:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|[\da-f]{6,})(?![^\W_])", re.I)
_TIME = re.compile(r"(?<!\d)(20\d\d)\D?([01]\d)\D?([0-3]\d)\D{0,4}([0-2]\d)\D?([0-5]\d)\D?([0-5]\d)")
# Letters may follow, as in DJI_0001_D and DJI_0001_T, which are one shot by two cameras.
_NUMBERED_ENDING = re.compile(r"(([-_ .][xyrc]?\d+)+|\d+)\D*$")
_LAST_NUMBER = re.compile(r"[-_ .]?\d+\D*$")

Name = tuple[str, str]
"""A folder and a stem."""


def plain_names(annotations: Sequence[Annotation]) -> list[Name]:
    """Without what exporters add to a name. Copies and tiles of one picture get the same."""
    stems = [_COPY_ENDING.sub("", stem_of(annotation.image)) for annotation in annotations]
    found = [(one.start(), one[0]) for stem in set(stems) for one in _HASH.finditer(stem)]
    uses = Counter(text for _, text in found)
    # A hash is in one name only. One of digits alone is told from a counter by the others in its place.
    lettered = Counter(
        (start, len(text)) for start, text in found if uses[text] == 1 and not text[1:].isdigit()
    )

    def unhashed(one: re.Match[str]) -> str:
        return "" if lettered[one.start(), len(one[0])] > 2 and uses[one[0]] == 1 else one[0]

    plain = [_HASH.sub(unhashed, stem) for stem in stems]
    return [
        (folder_of(annotation.image), short if re.search(r"\d", short) else stem)
        for annotation, stem, short in zip(annotations, stems, plain, strict=True)
    ]


def in_natural_order(name: Name) -> tuple[str, list[tuple[int, str]]]:
    return name[0], [(len(part) * part.isdigit(), part) for part in re.split(r"(\d+)", name[1])]


def video_of(name: Name) -> Name | None:
    """What the name shares with the video's other frames, if it calls itself a frame."""
    return (name[0], _LAST_NUMBER.sub("", name[1])) if re.search(r"frame\D?\d+\D*$", name[1], re.I) else None


def time_in(name: Name) -> datetime | None:
    try:
        return (
            datetime.strptime("".join(found.groups()), "%Y%m%d%H%M%S")
            if (found := _TIME.search(name[1]))
            else None
        )
    except ValueError:
        return None


def sequences(
    annotations: Sequence[Annotation], names: Sequence[Name], split_by: str
) -> tuple[str, Sequence[Hashable]]:
    """The videos or mosaics that the labels or the names show. Without any, no words and the names."""
    if split_by == "image":
        return "image", [annotation.image for annotation in annotations]
    if any(annotation.sequence for annotation in annotations):
        return "sequence", [annotation.sequence or annotation.image for annotation in annotations]
    if split_by == "auto" and all(annotation.scene for annotation in annotations):
        return "image", names
    for ending in (_NUMBERED_ENDING, _LAST_NUMBER):
        series = [(folder, ending.sub("", stem)) for folder, stem in names]
        sizes = Counter(series)
        # Numbers that differ from one image to the next, such as the time, name no sequence.
        least = _MOST_FRAMES_A_SECOND + 1 if any(map(time_in, sizes)) else 2
        in_series = sum(size for size in sizes.values() if size >= least)
        if max(sizes.values()) <= 0.9 * len(series) and in_series > 0.25 * len(series):
            return NAMED_SERIES, series
    return ("sequence", [""] * len(names)) if split_by == "sequence" else ("", names)


def units(annotations: Sequence[Annotation]) -> Sequence[Hashable]:
    """For each image what it must stay with, going by labels and names alone."""
    names = plain_names(annotations)
    unit, keys = sequences(annotations, names, "auto")
    order = [] if unit else sorted(set(names), key=in_natural_order)
    run_of = {name: position * RUNS // len(order) for position, name in enumerate(order)}
    return keys if unit else [run_of[name] for name in names]
