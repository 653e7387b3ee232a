"""VisDrone detection: left, top, width, height, score, category, truncation, occlusion."""

from collections.abc import Iterator

from lookdown.core.boxes import corners, in_ignored
from lookdown.datasets.annotations import Annotation, LabelSet
from lookdown.datasets.readers.classes import numbered_class
from lookdown.datasets.readers.rows import Row, is_number, numbers, read_label_files
from lookdown.datasets.readers.source import Source, add_box

_UNSCORED = "other"
_NAMES = "ignore pedestrian people bicycle car van truck tricycle awning-tricycle bus motor"
_CLASSES = dict(enumerate([*_NAMES.split(), _UNSCORED]))
_FIELDS = ("left", "top", "width", "height", "score", "category")


def recognises(row: Row) -> bool:
    return len(row) == 8 and all(map(is_number, row))


def read(source: Source, files: list[str]) -> Iterator[Annotation]:
    for annotation in read_label_files(source, files, add_row, label_of, LabelSet("visdrone", "")):
        apply_ignore_rules(source, annotation)
        annotation.sequence = annotation.image.rpartition("_d_")[0].rpartition("_")[0]
        yield annotation


def label_of(row: Row) -> str:
    return numbered_class(_CLASSES, float(row[5]))


def add_row(annotation: Annotation, row: Row) -> None:
    left, top, width, height, score, _ = numbers(row, _FIELDS)
    label = label_of(row)
    add_box(annotation, label if score or not label else _UNSCORED, left, top, left + width, top + height)


def apply_ignore_rules(source: Source, annotation: Annotation) -> None:
    """The benchmark scores neither what lies half inside an ignored region, nor its class "others"."""
    scored = [found for found in annotation.objects if found.label != _UNSCORED]
    if annotation.ignored and scored:
        inside = in_ignored(corners([found.box for found in scored]), annotation.ignored)
        for found in (found for found, drop in zip(scored, inside, strict=True) if drop):
            where = f"{found.label} at {found.x1:g},{found.y1:g}"
            source.skip(annotation.image, where, "it lies inside an ignored region, so it is not counted")
        scored = [found for found, drop in zip(scored, inside, strict=True) if not drop]
    annotation.ignored += [found.box for found in annotation.objects if found.label == _UNSCORED]
    annotation.objects = scored
