"""Corrected boxes with their images, as a COCO dataset in a zip file."""

import json
import re
import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from lookdown.core.boxes import Box
from lookdown.imagery import PICTURE_SUFFIXES, open_picture
from lookdown.language.nouns import canonical
from lookdown.web.limits import Refusal
from lookdown.web.pictures import Shown


class Marked(NamedTuple):
    """Every `label` in a region of an image."""

    image: Shown
    label: str
    region: Box
    boxes: Sequence[Box]
    drawn: Collection[Box] = ()
    """Those of them that a person drew."""


def write_annotations(path: Path, marked: Sequence[Marked]) -> None:
    """Where nobody looked for a class is a crowd region of it, so that training takes it for unknown."""
    by_image: dict[str, list[Marked]] = defaultdict(list)
    for one in marked:
        if not canonical(one.label):
            raise Refusal(400, f"{one.label!r} is no name for a class")
        by_image[one.image.file.version].append(one._replace(label=canonical(one.label)))
    labels = sorted({one.label for group in by_image.values() for one in group})
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    with zipfile.ZipFile(path, "w", strict_timestamps=False) as archive:
        for number, group in enumerate(by_image.values(), 1):
            shown = group[0].image
            with open_picture(shown.file.path) as picture:
                name, (width, height), stored = _file_name(shown), picture.size, picture.stored_box
                drawn = {stored(box) for one in group for box in one.drawn}
                group = [
                    one._replace(region=stored(one.region), boxes=list(map(stored, one.boxes)))
                    for one in group
                ]
            archive.write(shown.file.path, name)
            if (beside := Path(f"{shown.file.path}.aux.xml")).is_file() and not beside.is_symlink():
                archive.write(beside, f"{name}.aux.xml")
            images.append({"id": number, "file_name": name, "width": width, "height": height})
            for category, label in enumerate(labels, 1):
                own = [one for one in group if one.label == label]
                unknown = _uncovered(Box(0, 0, width, height), [one.region for one in own])
                for box, crowd in [*((box, 0) for box in _latest(own)), *((box, 1) for box in unknown)]:
                    shape = {"bbox": [box.x1, box.y1, box.width, box.height], "area": box.area}
                    ids = {"id": len(annotations) + 1, "image_id": number, "category_id": category}
                    annotations.append(ids | shape | {"iscrowd": crowd, "drawn_by_hand": box in drawn})
        coco = {
            "info": {"description": "Boxes proposed by a model and corrected in Lookdown"},
            "images": images,
            "annotations": annotations,
            "categories": [{"id": number, "name": label} for number, label in enumerate(labels, 1)],
        }
        archive.writestr("annotations.json", json.dumps(coco))


def _file_name(shown: Shown) -> str:
    """Safe on any system, and different for different pictures, so that downloads can be merged."""
    name = Path(shown.name)
    suffix = name.suffix.lower() if name.suffix.lower() in PICTURE_SUFFIXES - {".vrt"} else ".tif"
    stem = re.sub(r"[^\w-]+", "_", name.stem)[:60]
    return f"images/{stem}-{shown.file.version[:8]}{suffix}"


def _latest(marked: Sequence[Marked]) -> Iterator[Box]:
    """Where regions overlap, the last one's boxes stand, so that no object is there twice."""
    for number, one in enumerate(marked):
        later = [other.region for other in marked[number + 1 :]]
        yield from (box for box in one.boxes if not any(region.contains(*box.centre) for region in later))


def _uncovered(bounds: Box, regions: Sequence[Box]) -> Iterator[Box]:
    """Rectangles that make up `bounds` without the regions."""
    inside = sorted(filter(None, (region.within(bounds) for region in regions)))
    edges = sorted({bounds.y1, bounds.y2, *(y for region in inside for y in (region.y1, region.y2))})
    for top, bottom in pairwise(edges):
        left = bounds.x1
        for region in (one for one in inside if one.y1 <= top < one.y2):
            if left < region.x1:
                yield Box(left, top, region.x1, bottom)
            left = max(left, region.x2)
        if left < bounds.x2:
            yield Box(left, top, bounds.x2, bottom)
