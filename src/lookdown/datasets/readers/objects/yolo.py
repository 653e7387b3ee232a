"""YOLO boxes, oriented boxes and outlines: a text file for each image, in shares of its size."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, partial

from lookdown.datasets.annotations import Annotation, LabelSet
from lookdown.datasets.readers import classes
from lookdown.datasets.readers.classes import Legend
from lookdown.datasets.readers.objects.yolo_config import Config, read_configs
from lookdown.datasets.readers.paths import folder_of, stem_of, suffix_of
from lookdown.datasets.readers.rows import Row, is_number, numbers, read_label_files
from lookdown.datasets.readers.source import Broken, Source, add_box, class_names

_BOX = ("class", "centre x", "centre y", "width", "height")
_LIMIT = 1.5
"""Tools let a box overhang the image a little. Anything larger is pixels."""


def recognises(row: Row) -> bool:
    if len(row) < 5 or not all(map(is_number, row)):
        return False
    return len(row) == 5 or all(abs(float(field)) <= _LIMIT for field in row[1:5])


def read(source: Source, files: list[str]) -> Iterator[Annotation]:
    configs = read_configs(source)
    legends = classes.Legends(source, files, [config.file for config in configs])
    by_folder = defaultdict(list)
    for file in files:
        by_folder[folder_of(file)].append(file)
    labelled: dict[str, LabelSet] = {}
    for folder, group in by_folder.items():
        images = [image for file in group if configs for image in source.pictures.beside(file, stem_of(file))]
        own = [config for config in configs if config.governs(folder, images)]
        if not (names := legends.of(group[0], [config.file for config in own])):
            source.note(
                f"no file names the classes of {source.shown(folder)}, so they are numbered; "
                "name them with --classes"
            )
        label_set, label_of = LabelSet("yolo", folder, class_names(names.values()) or None), _labeller(names)
        add_row = partial(_add_row, label_of, any(config.has_keypoints for config in own or configs))
        yield from read_label_files(source, group, add_row, partial(_row_label, label_of), label_set)
        labelled |= dict.fromkeys(images, label_set)
    for config in configs:
        source.listed_splits |= config.splits()
        yield from _backgrounds(source, config, labelled)


def _backgrounds(source: Source, config: Config, labelled: dict[str, LabelSet]) -> Iterator[Annotation]:
    """By Ultralytics' rules an image with no label file has no objects, unless its whole split has none."""
    # Labels that are unreadable, or in another format, are still a sign that an image is not empty.
    others = (file for file in source.nearby if suffix_of(file) in (".xml", ".json"))
    has_a_file = {stem_of(file).lower() for file in (*source.unread, *others)}
    for images in config.members.values():
        sets = {folder_of(image): labelled[image] for image in images if image in labelled}
        for image in images if sets else ():
            if image in labelled or stem_of(image).lower() in has_a_file:
                continue
            labelled[image] = sets.get(folder_of(image)) or next(iter(sets.values()))
            if annotation := source.annotate(image, ""):
                annotation.labelled_by(labelled[image])
                source.note(
                    f"images of {source.shown(config.file)} with no label file are taken to have no objects, "
                    "as Ultralytics takes them"
                )
                yield annotation


def _labeller(names: Legend) -> Callable[[str], str]:
    @cache
    def label_of(written: str) -> str:
        [number] = numbers([written], ["class"])
        return classes.numbered_class(names, number)

    return label_of


def _row_label(label_of: Callable[[str], str], row: Row) -> str:
    return label_of(row[0])


def _add_row(label_of: Callable[[str], str], has_keypoints: bool, annotation: Annotation, row: Row) -> None:
    across, down, shapes = annotation.width, annotation.height, []
    if len(row) < 7 or has_keypoints:
        _, x, y, width, height = numbers(row, _BOX)
        x1, y1, x2, y2 = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    else:
        corners = (len(row) - 1) // 2  # a last, odd field is a confidence
        values = numbers(row, ("class", *("x", "y") * corners))
        xs, ys = values[1::2], values[2::2]
        x1, y1, x2, y2 = min(xs), min(ys), max(xs), max(ys)
        shapes = [[value for x, y in zip(xs, ys, strict=True) for value in (x * across, y * down)]]
    if x2 > _LIMIT or y2 > _LIMIT:
        raise Broken("the coordinates are not between 0 and 1; YOLO takes shares of the image, not pixels")
    add_box(annotation, label_of(row[0]), x1 * across, y1 * down, x2 * across, y2 * down, shapes=shapes)
