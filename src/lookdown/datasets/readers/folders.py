"""Class folders: each image's class is the name of the folder it lies in."""

import re
from collections import defaultdict
from collections.abc import Iterator

from lookdown.datasets.annotations import Annotation
from lookdown.datasets.readers.paths import folder_of, holds_any_images, name_of, starts_with_measure
from lookdown.datasets.readers.source import Source, scene_name


def find(source: Source, forced: bool) -> list[str]:
    """Sibling folders with names of their own. A digit suggests a flight or a date, not a class."""
    siblings = defaultdict(list)
    for folder, images in source.pictures.by_folder.items():
        name = name_of(folder)
        if folder.startswith(f"{source.root}/") and images[0] in source.own_pictures:
            numbered = re.search(r"\d", name) and not starts_with_measure(name)
            siblings[folder_of(folder)].append((folder, not holds_any_images(name) and not numbered))
    groups = [
        group for group in siblings.values() if forced or sum(plain for _, plain in group) > len(group) / 2
    ]
    found = [folder for group in groups for folder, _ in group]
    return found if forced or len({name_of(folder) for folder in found}) > 1 else []


def read(source: Source, folders: list[str]) -> Iterator[Annotation]:
    for folder in folders:
        label = scene_name(name_of(folder))
        split = source.split_of(folder_of(folder))
        for image in source.pictures.by_folder[folder]:
            yield Annotation(image, split=split, scene=label)
