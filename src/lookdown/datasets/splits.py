"""Gives every image a split, so that no picture, video or mosaic is both trained and tested on."""

import hashlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from random import Random

from lookdown.datasets.annotations import SPLITS, Annotation
from lookdown.datasets.log import Duplicate, Log
from lookdown.datasets.options import Options
from lookdown.datasets.readers.paths import folder_of, stem_of

# Tiles of one scene (P0706__1__0___824, site_1024_512) and an exporter's copies (name_jpg.rf.<hash>).
_COPY_ENDING = re.compile(r"(_[a-z]{3,4})?\.rf\.\w+$|__[\d.]+__\d+___\d+$")
_NUMBERED_ENDING = re.compile(r"([-_ .][xyrc]?\d+)+$|\d+$")
_LAST_NUMBER = re.compile(r"[-_ .]?\d+$")
_RUNS = 20
"""How many stretches a single numbered series is cut into."""


def assign_splits(annotations: list[Annotation], options: Options, log: Log) -> list[Annotation]:
    """Keep the sources' own splits, make the others, and leave out training copies of held-out images."""
    copies = _copies(annotations)
    if not all(annotation.split for annotation in annotations):
        _make_splits(annotations, copies, options, log)
    dropped = set()
    for group in copies:
        kept = max(group, key=lambda annotation: SPLITS.index(annotation.split))
        for annotation in group:
            if annotation.split != kept.split:
                log.duplicates.append(
                    Duplicate(_shown(annotation), annotation.split, _shown(kept), kept.split)
                )
                dropped.add(id(annotation))
    if options.keep_duplicates:
        return annotations
    return [annotation for annotation in annotations if id(annotation) not in dropped]


def _shown(annotation: Annotation) -> str:
    return f"{annotation.source}: {'/'.join(annotation.image.split('/')[-2:])}"


def _copies(annotations: list[Annotation]) -> list[list[Annotation]]:
    """Annotations whose images have the same bytes. Only files of equal length are read."""
    by_length = defaultdict(list)
    for annotation in annotations:
        by_length[os.stat(annotation.image).st_size].append(annotation)  # noqa: PTH116
    by_content = defaultdict(list)
    for group in by_length.values():
        for annotation in group if len(group) > 1 else ():
            by_content[_digest(annotation.image)].append(annotation)
    return [group for group in by_content.values() if len(group) > 1]


def _digest(image: str) -> bytes:
    with open(image, "rb", buffering=0) as file:  # noqa: PTH123
        return hashlib.file_digest(file, "sha256").digest()


def _make_splits(
    annotations: list[Annotation], copies: list[list[Annotation]], options: Options, log: Log
) -> None:
    open_by_source = defaultdict(list)
    for annotation in annotations:
        if not annotation.split:
            open_by_source[annotation.source].append(annotation)
    copies_of = {id(annotation): group for group in copies for annotation in group}
    for source, undecided in open_by_source.items():
        unit, keys = units(undecided, options.split_by)
        groups = _groups(undecided, keys, copies_of)
        shares = "/".join(f"{share:g}" for share in options.split_shares)
        if len(groups) > 1:
            log.note(f"{source}: has no splits of its own, so it is divided {shares} by {unit}")
        else:
            log.note(f"{source}: is a single {unit.partition(' ')[0]}, so all of it is in one split")
        strata = defaultdict(list)
        for group in groups:
            # A picture that another source has already placed takes its whole sequence with it.
            placed = {copy.split for member in group for copy in copies_of.get(id(member), ()) if copy.split}
            if placed:
                _place(group, max(placed, key=SPLITS.index))
            else:
                strata[group[0].scene].append(group)
        for scene, stratum in strata.items():
            Random(f"{options.seed} {scene}").shuffle(stratum)
            _deal(stratum, options.split_shares)


def units(annotations: list[Annotation], split_by: str) -> tuple[str, Sequence[Hashable]]:
    """What must stay together, and for each image the one it belongs to."""
    if split_by == "image":
        return "image", [annotation.image for annotation in annotations]
    if any(annotation.sequence for annotation in annotations):
        return "sequence", [annotation.sequence or annotation.image for annotation in annotations]
    names = [(folder_of(a.image), _COPY_ENDING.sub("", stem_of(a.image))) for a in annotations]
    if split_by == "auto" and all(annotation.scene for annotation in annotations):
        return "image", names
    for ending in (_NUMBERED_ENDING, _LAST_NUMBER):
        series = [(folder, ending.sub("", stem)) for folder, stem in names]
        if max(Counter(series).values()) <= 0.9 * len(series):
            return "sequence or mosaic, as the file names show", series
    if split_by == "sequence":
        return "sequence", series
    # One numbered series may be one video, whose neighbouring frames are near copies.
    order = sorted(set(names), key=lambda name: (name[0], len(name[1]), name[1]))
    run_of = {name: position * _RUNS // len(order) for position, name in enumerate(order)}
    return "run of neighbouring file names", [run_of[name] for name in names]


def _groups(
    annotations: list[Annotation], keys: Sequence[Hashable], copies_of: dict[int, list[Annotation]]
) -> list[list[Annotation]]:
    """By key, with any two keys joined that share a picture."""
    joined: dict[Hashable, Hashable] = {}

    def head(key: Hashable) -> Hashable:
        while key in joined:
            key = joined[key]
        return key

    key_of_picture: dict[int, Hashable] = {}
    for annotation, key in zip(annotations, keys, strict=True):
        if copies := copies_of.get(id(annotation)):
            first, own = head(key_of_picture.setdefault(id(copies), key)), head(key)
            if own != first:
                joined[own] = first
    groups = defaultdict(list)
    for annotation, key in zip(annotations, keys, strict=True):
        groups[head(key)].append(annotation)
    return list(groups.values())


def _deal(groups: list[list[Annotation]], shares: Sequence[float]) -> None:
    """Each group, largest first, goes to the split furthest below its share. None stays empty needlessly."""
    total = sum(map(len, groups))
    wanted = dict(zip(SPLITS, shares, strict=True))
    room = {split: total * wanted[split] / sum(shares) for split in ("train", "test", "val") if wanted[split]}
    empty = list(room)
    # Only groups too large to fit anywhere jump the queue, so that the seed decides the rest.
    groups = sorted(groups, key=lambda group: -len(group) * (len(group) > 2 * total / len(groups)))
    for position, group in enumerate(groups):
        split = empty[0] if len(groups) - position <= len(empty) else max(room, key=room.__getitem__)
        room[split] -= len(group)
        empty = [other for other in empty if other != split]
        _place(group, split)


def _place(group: list[Annotation], split: str) -> None:
    for annotation in group:
        annotation.split = split
