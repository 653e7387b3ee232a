"""Reads one source into one annotation for each image and split."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from lookdown.core.errors import LookdownError
from lookdown.datasets.annotations import SPLITS, Annotation, LabelSet
from lookdown.datasets.readers.formats import FORMATS, recognise
from lookdown.datasets.readers.merging import labels_in, merge, same_boxes
from lookdown.datasets.readers.objects.voc import parse_xml
from lookdown.datasets.readers.paths import (
    folder_of,
    name_of,
    split_in,
    split_of_root,
    stem_of,
    suffix_of,
    words_of,
)
from lookdown.datasets.readers.source import Broken, Source

_GEOMETRY = re.compile(r"box|points|polygon|coordinates|regions|shapes|x_?min|geometry", re.IGNORECASE)
_PICTURE = re.compile(r"\.(jpe?g|png|tiff?)\b", re.IGNORECASE)


@dataclass
class _Reading:
    format: str
    annotations: list[Annotation]
    reported: tuple[slice, slice]
    """What it added to the log's skipped records and missing images."""

    def images(self) -> int:
        return len({annotation.image for annotation in self.annotations})

    def fullness(self) -> tuple[int, int, int]:
        """Empty images come last, since a format may only assume that they are."""
        labels = [len(a.objects) + len(a.questions) + len(a.captions) for a in self.annotations]
        labelled = {one.image for one, number in zip(self.annotations, labels, strict=True) if number}
        return len(labelled), sum(labels), self.images()


def read_source(source: Source) -> tuple[list[Annotation], list[str]]:
    """The annotations in the order of their images' paths, and the formats they came from."""
    log = source.log
    before = len(log.skipped), len(log.missing_images)
    found = recognise(source)
    if not source.options.format and "folders" in found:
        # Beside boxes, masks or tracks, folders stand for videos or sites and not for classes.
        if any(FORMATS[name].holds in ("objects", "areas") for name in found):
            del found["folders"]
        elif len(found) == 1:
            _refuse_unread_labels(source)
    readings = _without_rivals(source, [_read(source, name, files) for name, files in found.items()])
    source.forget_outlines()
    annotations = [annotation for reading in readings for annotation in reading.annotations]
    _report_unreadable(source)
    if not annotations:
        raise _nothing_read(source, *before)
    _settle_splits(source, annotations)
    merged = merge(source, annotations)
    if not source.is_file:
        unlabelled = source.own_pictures - source.accounted_for - {annotation.image for annotation in merged}
        log.unlabelled_images += map(source.shown, sorted(unlabelled))
    return merged, [reading.format for reading in readings if reading.annotations]


def _refuse_unread_labels(source: Source) -> None:
    """Labels of objects that were not understood must not give way to the names of the folders."""
    for file in source.unread:
        is_paired, fault = source.pictures.has_stem(stem_of(file)), ""
        if not is_paired and suffix_of(file) in ("", ".txt"):
            continue
        try:
            if _GEOMETRY.search(start := source.start(file)) and (is_paired or _PICTURE.search(start)):
                fault = "it seems to mark objects, in no known format"
        except Broken as error:
            fault = str(error) if suffix_of(file) != ".xml" or is_paired else ""
        if fault:
            raise LookdownError(f"{file}: {fault}; if the folders are the classes, pass --format folders")


def _report_unreadable(source: Source) -> None:
    """Notes and side files abound, so they are not reported for their format. But these may be labels."""
    for file in source.unread:
        if file not in source.accounted_for:
            with source.reading(file):
                if suffix_of(file) == ".txt":
                    source.start(file)
                elif suffix_of(file) == ".xml" and "annotation" in name_of(file).lower():
                    parse_xml(file)


def _read(source: Source, name: str, files: list[str]) -> _Reading:
    skipped, missing = len(source.log.skipped), len(source.log.missing_images)
    annotations = list(FORMATS[name].read(source, files))
    added = slice(skipped, len(source.log.skipped)), slice(missing, len(source.log.missing_images))
    return _Reading(name, annotations, added)


def _without_rivals(source: Source, readings: list[_Reading]) -> list[_Reading]:
    """Of two formats with the same labels for the same images, only the fuller."""
    ranked = sorted(readings, key=_Reading.fullness, reverse=True) if len(readings) > 1 else []
    had_labels = [reading for reading in readings if reading.annotations]
    for fuller, reading in combinations(ranked, 2):
        if FORMATS[fuller.format].holds != FORMATS[reading.format].holds:
            continue
        if repeated := _repeated_sets(reading, fuller):
            source.note(
                f"found both {fuller.format} ({fuller.images():,} images) and {reading.format} "
                f"({reading.images():,} images); using the fuller, {fuller.format}. "
                f"--format {reading.format} reads the other"
            )
            source.accounted_for.update(annotation.image for annotation in reading.annotations)
            reading.annotations = [one for one in reading.annotations if one.label_set not in repeated]
    for reading in reversed(had_labels):
        if not reading.annotations:  # faults in a format that is not used are beside the point
            del source.log.skipped[reading.reported[0]], source.log.missing_images[reading.reported[1]]
    return readings


def _repeated_sets(reading: _Reading, fuller: _Reading) -> set[LabelSet | None]:
    """Those that share an image with `fuller`, unless all their classes and boxes are other ones."""

    def identity(annotation: Annotation) -> tuple[str, int]:  # each format may come with its own copies
        return name_of(annotation.image), Path(annotation.image).stat().st_size

    theirs = defaultdict(list)
    for annotation in fuller.annotations:
        theirs[identity(annotation)].append(annotation)
    their_labels = set().union(*map(labels_in, fuller.annotations))
    sharing, marked, alike = set(), set(), set()
    for annotation in reading.annotations:
        others = theirs.get(identity(annotation), [])
        boxes = annotation.objects + [found for other in others for found in other.objects]
        own = set(map(id, annotation.objects))
        same_box = any((id(one) in own) != (id(other) in own) for _, one, other in same_boxes(boxes))
        sharing |= {annotation.label_set} if others else set()
        marked |= {annotation.label_set} if annotation.objects else set()
        alike |= {annotation.label_set} if same_box or labels_in(annotation) & their_labels else set()
    return sharing - (marked - alike)


def _nothing_read(source: Source, skipped: int, missing: int) -> LookdownError:
    log = source.log
    if len(log.missing_images) > missing:
        return LookdownError(
            f"{source.path}: none of the images that its labels name was found "
            f"({log.missing_images[missing]}); say where they are with --images"
        )
    if len(log.skipped) > skipped:
        return LookdownError(f"{source.path}: no usable labels: {log.skipped[skipped]}")
    wanted = f"in the format {source.options.format}" if source.options.format else "in a known format"
    return LookdownError(f"{source.path}: no labels {wanted} were found")


def _settle_splits(source: Source, annotations: list[Annotation]) -> None:
    """data.yaml decides, then a list such as train.txt, then the paths of label file, image and source."""
    listed = _split_lists(source) | source.listed_splits
    whole = split_of_root(name_of(source.root))
    for annotation in annotations:
        folder = folder_of(annotation.image)
        annotation.source = source.name
        annotation.split = (
            listed.get(annotation.image)
            or annotation.split
            or ("" if annotation.scene else _split_below(source, folder))
            or whole
        )


def _split_below(source: Source, folder: str) -> str:
    inside = f"{folder}/".startswith(f"{source.root}/")
    return source.split_of(folder) if inside else split_of_root(name_of(folder))


def _split_lists(source: Source) -> dict[str, str]:
    lists = [
        file
        for file in source.nearby
        if file[-4:].lower() == ".txt"
        and not source.pictures.has_stem(stem_of(file))
        and len(set(words_of(stem_of(file))) - {"autosplit", "list"}) == 1
        and split_in(stem_of(file))
    ]
    listed: dict[str, str] = {}
    # Later splits win, since trainval.txt also names the validation images.
    for file in sorted(lists, key=lambda file: SPLITS.index(split_in(stem_of(file)))):
        for image in source.images_listed(file):
            earlier, listed[image] = listed.get(image, file), file
            if split_in(stem_of(earlier)) != split_in(stem_of(file)) and "trainval" not in name_of(earlier):
                source.note(
                    f"{source.shown(earlier)} and {source.shown(file)} share images; the second decides"
                )
    return {image: split_in(stem_of(file)) for image, file in listed.items()}
