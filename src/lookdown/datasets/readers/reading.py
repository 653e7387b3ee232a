"""Reads one source into one annotation for each image and split."""

from collections.abc import Iterable
from dataclasses import dataclass

from lookdown.core.errors import LookdownError
from lookdown.datasets.annotations import Annotation
from lookdown.datasets.readers.formats import FORMATS, recognise
from lookdown.datasets.readers.paths import folder_of, name_of, split_in, split_of_root, stem_of, words_of
from lookdown.datasets.readers.source import Broken, Source


@dataclass
class _Reading:
    format: str
    annotations: list[Annotation]
    reported: tuple[slice, slice]
    """What it added to the log's skipped records and missing images."""

    def fullness(self) -> tuple[int, int]:
        labels = sum(len(a.objects) + len(a.questions) + len(a.captions) for a in self.annotations)
        return len({annotation.image for annotation in self.annotations}), labels

    def image_names(self) -> set[str]:
        return {name_of(annotation.image) for annotation in self.annotations}


def read_source(source: Source) -> tuple[list[Annotation], list[str]]:
    """The annotations in the order of their images' paths, and the formats they came from."""
    log = source.log
    before = len(log.skipped), len(log.missing_images)
    found = recognise(source)
    # Beside boxes, masks or tracks, folders stand for videos or sites and not for classes.
    if not source.options.format and any(FORMATS[name].holds in ("objects", "areas") for name in found):
        found.pop("folders", None)
    readings = _without_rivals(source, [_read(source, name, files) for name, files in found.items()])
    source.forget_outlines()
    annotations = [annotation for reading in readings for annotation in reading.annotations]
    if not annotations:
        raise _nothing_read(source, *before)
    _settle_splits(source, annotations)
    merged = _merge(source, annotations)
    if not source.is_file:
        unlabelled = source.own_pictures - source.accounted_for - {annotation.image for annotation in merged}
        log.unlabelled_images += map(source.shown, sorted(unlabelled))
    return merged, [reading.format for reading in readings if reading.annotations]


def _read(source: Source, name: str, files: list[str]) -> _Reading:
    skipped, missing = len(source.log.skipped), len(source.log.missing_images)
    annotations = list(FORMATS[name].read(source, files))
    added = slice(skipped, len(source.log.skipped)), slice(missing, len(source.log.missing_images))
    return _Reading(name, annotations, added)


def _without_rivals(source: Source, readings: list[_Reading]) -> list[_Reading]:
    """Of two formats with the same kind of label for the same images, only the fuller."""
    if len(readings) < 2:
        return readings
    kept: list[_Reading] = []
    for reading in sorted(readings, key=_Reading.fullness, reverse=True):
        rivals = (other for other in kept if FORMATS[other.format].holds == FORMATS[reading.format].holds)
        fuller = next((other for other in rivals if other.image_names() & reading.image_names()), None)
        if fuller is None:
            kept.append(reading)
            continue
        source.note(
            f"found both {fuller.format} ({fuller.fullness()[0]:,} images) and {reading.format} "
            f"({reading.fullness()[0]:,} images); using the fuller, {fuller.format}. "
            f"--format {reading.format} reads the other"
        )
        source.accounted_for.update(annotation.image for annotation in reading.annotations)
    for reading in reversed(readings):  # faults in a format that is not used are beside the point
        if not any(reading is other for other in kept):
            del source.log.skipped[reading.reported[0]], source.log.missing_images[reading.reported[1]]
    return [reading for reading in readings if any(reading is other for other in kept)]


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
    """A list such as train.txt decides, then the label file's path, the image's, and the source's name."""
    listed = _split_lists(source)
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
        and len(words_of(stem_of(file))) == 1
        and split_in(stem_of(file))
    ]
    listed = {}
    # Later splits win, since trainval.txt also names the validation images.
    for file in sorted(lists, key=lambda file: ("train", "val", "test").index(split_in(stem_of(file)))):
        try:
            lines = source.text(file).splitlines()
        except Broken as error:
            raise LookdownError(f"{file}: {error}") from None
        for line in filter(str.strip, lines):
            if len(images := source.pictures.named(line, file)) == 1:
                listed[images[0]] = split_in(stem_of(file))
    return listed


def _merge(source: Source, annotations: Iterable[Annotation]) -> list[Annotation]:
    merged: dict[tuple[str, str], Annotation] = {}
    split_of: dict[str, str] = {}
    # Labels without a split come last, and join those of the same image that have one.
    for annotation in sorted(annotations, key=lambda annotation: not annotation.split):
        annotation.split = annotation.split or split_of.get(annotation.image, "")
        split_of[annotation.image] = annotation.split
        first = merged.setdefault((annotation.image, annotation.split), annotation)
        if first is not annotation:
            _absorb(source, first, annotation)
    return [merged[key] for key in sorted(merged)]


def _absorb(source: Source, first: Annotation, second: Annotation) -> None:
    if first.exhaustive and second.exhaustive and first.objects != second.objects:
        source.skip(first.image, "", "two files label its objects differently; the fuller is used")
    if (second.exhaustive, len(second.objects)) > (first.exhaustive, len(first.objects)):
        for name in ("objects", "exhaustive", "ignored", "crowds", "uncounted", "width", "height"):
            setattr(first, name, getattr(second, name))
    first.captions += second.captions
    first.expressions += second.expressions
    first.questions += second.questions
    for name in (
        "width",
        "height",
        "sequence",
        "areas",
        "scene",
        "altitude",
        "altitude_band",
        "weather",
        "lighting",
    ):
        if not getattr(first, name) and getattr(second, name) is not None:
            setattr(first, name, getattr(second, name))
