"""Checks each annotation against its image's header. No pixel is decoded."""

from pathlib import Path

from lookdown.core.errors import LookdownError
from lookdown.core.progress import Progress
from lookdown.datasets.annotations import Annotation
from lookdown.datasets.readers.conditions import NamePattern
from lookdown.datasets.readers.paths import suffix_of
from lookdown.datasets.readers.source import Source
from lookdown.imagery import open_picture, read_flight


def check_images(
    source: Source, annotations: list[Annotation], pattern: NamePattern | None, progress: Progress
) -> list[Annotation]:
    """Those whose image opens and fits its labels, with their size and flight conditions filled in."""
    usable = []
    named = 0
    for done, annotation in enumerate(annotations):
        if done % 500 == 0:
            progress(f"Checking {source.name}", done, len(annotations))
        altitude = _recorded_altitude(source, annotation.image)
        size = source.size_of(annotation.image)
        if size and _fit(source, annotation, *size):
            named += bool(pattern and pattern.apply(annotation))
            annotation.altitude = annotation.altitude or altitude
            usable.append(annotation)
    progress(f"Checking {source.name}", len(annotations), len(annotations))
    if 0 < named < len(usable):
        source.note(f"the name pattern fits only {named:,} of its {len(usable):,} images")
    return usable


def _fit(source: Source, annotation: Annotation, width: int, height: int) -> bool:
    labelled = annotation.width, annotation.height
    if not annotation.resize(width, height):
        sizes = f"{width} x {height} upright, but its labels are for {labelled[0]} x {labelled[1]}"
        source.skip(annotation.image, "", f"it is {sizes}")
        return False
    if labelled not in ((0, 0), (width, height)):
        source.note("some images were resized after labelling, so their boxes were scaled to match")
    return True


def _recorded_altitude(source: Source, image: str) -> float | None:
    suffix = suffix_of(image)
    try:
        if suffix in (".jpg", ".jpeg"):
            with open_picture(image) as picture:  # one look at the header gives the size too
                flight = picture.flight
                source.sizes.setdefault(image, picture.size)
        else:
            flight = read_flight(Path(image)) if suffix in (".tif", ".tiff", ".mpo") else None
    except LookdownError:
        return None  # reported when its size is asked for
    return flight.altitude if flight and flight.altitude and flight.altitude > 0 else None
