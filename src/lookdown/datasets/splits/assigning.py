"""Keeps the sources' own splits, makes the others, and finds the images that are in two."""

import hashlib
import os
from collections import defaultdict

from lookdown.datasets.annotations import SPLITS, Annotation
from lookdown.datasets.likeness import Likeness
from lookdown.datasets.log import Duplicate, Log
from lookdown.datasets.options import Options
from lookdown.datasets.readers.paths import name_of
from lookdown.datasets.splits.dividing import divide


def assign_splits(
    annotations: list[Annotation], options: Options, log: Log, likeness: Likeness
) -> list[Annotation]:
    """All but the training copies of held-out images."""
    copies = _copies(annotations)
    _report_copies(copies, log)
    copies_of = {id(annotation): group for group in copies for annotation in group}
    undecided = defaultdict(list)
    for annotation in annotations:
        if not annotation.split:
            undecided[annotation.source].append(annotation)
    for source, images in undecided.items():
        own = any(annotation.split for annotation in annotations if annotation.source == source)
        what = (
            f"has {len(images):,} images with no split, which are"
            if own
            else "has no splits of its own, so it is"
        )
        log.note(f"{source}: {what} {divide(images, copies_of, options, likeness)}")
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


def _report_copies(copies: list[list[Annotation]], log: Log) -> None:
    """Those within one source, whatever their splits."""
    by_source = defaultdict[str, list[tuple[Annotation, Annotation]]](list)
    for first, *others in copies:
        by_source[first.source] += [
            (first, one) for one in others if one.source == first.source and one.image != first.image
        ]
    for source, pairs in by_source.items():
        disputed = [pair for pair in pairs if len({(one.scene, len(one.objects)) for one in pair}) > 1]
        for found, how in ((pairs, "are copies of another"), (disputed, "are labelled unlike their copy")):
            if found:
                example = " and ".join(name_of(one.image) for one in found[0])
                log.note(f"{source}: images that {how}: {len(found):,}, such as {example}")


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


def find_near_copies(annotations: list[Annotation], likeness: Likeness) -> list[Duplicate]:
    """Each held-out image that looks nearly the same as one of an earlier split, with the closest."""
    found = []
    for position, split in enumerate(SPLITS):
        held = [annotation for annotation in annotations if annotation.split == split]
        earlier = [annotation for annotation in annotations if annotation.split in SPLITS[:position]]
        for own, other in likeness.near_copies([a.image for a in held], [a.image for a in earlier]).items():
            found.append(Duplicate(_shown(held[own]), split, _shown(earlier[other]), earlier[other].split))
    return found
