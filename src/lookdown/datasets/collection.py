"""Several sources read, checked and split: everything that comes before the questions."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from lookdown.core.errors import LookdownError
from lookdown.core.garbage_collection import without_garbage_collection
from lookdown.core.progress import Progress, quiet
from lookdown.datasets.annotations import Annotation
from lookdown.datasets.checking import check_images
from lookdown.datasets.likeness import Likeness
from lookdown.datasets.log import Log
from lookdown.datasets.options import Options, require_known
from lookdown.datasets.readers.conditions import NamePattern
from lookdown.datasets.readers.formats import FORMAT_ALIASES, FORMATS
from lookdown.datasets.readers.paths import name_of
from lookdown.datasets.readers.reading import read_source
from lookdown.datasets.readers.source import Source
from lookdown.datasets.splits import assign_splits


@dataclass
class Collection:
    annotations: list[Annotation]
    formats: dict[str, list[str]]
    """Of each source, by its name."""
    log: Log
    likeness: Likeness = field(default_factory=Likeness)


@without_garbage_collection()
def collect(
    paths: Sequence[Path],
    options: Options,
    progress: Progress = quiet,
    built: Mapping[str, str] | None = None,
) -> Collection:
    """`built` gives the splits that images have in a dataset that was made from these sources."""
    if options.format:
        name = FORMAT_ALIASES.get(options.format.lower(), options.format.lower())
        require_known("format", name, FORMATS)
        options = replace(options, format=name)
    pattern = NamePattern(options.name_pattern) if options.name_pattern else None
    collection = Collection([], {}, Log(), Likeness(progress))
    for source in _sources(paths, options, collection.log):
        progress(f"Reading {source.name}", 0, 1)
        annotations, collection.formats[source.name] = read_source(source)
        progress(f"Reading {source.name}", 1, 1)
        if not (usable := check_images(source, annotations, pattern, progress)):
            raise LookdownError(
                f"{source.path}: none of its images can be used: {collection.log.skipped[-1]}"
            )
        collection.annotations += usable
    if pattern and not pattern.matches:
        example = name_of(collection.annotations[0].image)
        raise LookdownError(
            f"the name pattern {options.name_pattern!r} fits no image; one is called {example}"
        )
    if built:
        _restore_splits(collection.annotations, built)
    collection.annotations = assign_splits(
        collection.annotations, options, collection.log, collection.likeness
    )
    return collection


def _restore_splits(annotations: list[Annotation], built: Mapping[str, str]) -> None:
    """Labels of one image in two splits stay as they are: they are duplicates, and settled as such."""
    uses = Counter(annotation.image for annotation in annotations)
    for annotation in annotations:
        if annotation.image in built and (uses[annotation.image] == 1 or not annotation.split):
            annotation.split = built[annotation.image]


def _sources(paths: Sequence[Path], options: Options, log: Log) -> list[Source]:
    if not paths:
        raise LookdownError("name at least one folder or file to build from")
    distinct = {path.resolve(): path for path in paths}
    sources = [Source(path, options, log) for path in distinct.values()]
    taken: set[str] = set()
    for number, source in enumerate(sources, 1):
        if source.name in taken:
            source.name = f"{source.name} {number}"
        taken.add(source.name)
        source.alone = len(sources) == 1
        if not source.pictures.by_folder and not source.manifest:  # labels for another source's images
            source.borrow_pictures(sorted(image for other in sources for image in other.own_pictures))
    return sources
