"""Pascal VOC: an XML file for each image."""

import re
from collections.abc import Iterator
from math import degrees
from xml.etree.ElementTree import Element, ParseError, fromstring

from lookdown.core.boxes import Box
from lookdown.core.files import read_bytes
from lookdown.datasets.annotations import Annotation, LabelSet
from lookdown.datasets.readers.objects.shapes import around, is_true, turned
from lookdown.datasets.readers.paths import folder_of
from lookdown.datasets.readers.rows import numbers
from lookdown.datasets.readers.source import Broken, Source, add_box, class_name, read_or_broken

_MAX_BYTES = 100_000_000
_EDGES = ("xmin", "ymin", "xmax", "ymax")
_DOCTYPE = re.compile(rb"<\x00*!\x00*D\x00*O\x00*C")  # in any encoding that the parser reads


def recognises(source: Source, file: str) -> bool:
    return parse_xml(file).tag.lower() == "annotation"


def read(source: Source, files: list[str]) -> Iterator[Annotation]:
    for file in files:
        try:
            root = parse_xml(file)
        except Broken as error:
            source.skip(file, "", str(error))
            continue
        image = source.image_of(file, root.findtext("filename") or "")
        size = size_in(root.findtext("size/width"), root.findtext("size/height"))
        if annotation := source.annotate(image, source.split_of(folder_of(file)), *size):
            annotation.labelled_by(LabelSet("voc", folder_of(file)))
            for position, element in enumerate(root.findall("object"), 1):
                label = ""
                try:
                    label = class_name(element.findtext("name") or "")
                    if not is_true(element.findtext("deleted")):
                        add_box(annotation, label, *_box(element), is_true(element.findtext("difficult")))
                except Broken as error:
                    source.lose(annotation, label, file, f"object {position}", error)
            yield annotation


def parse_xml(file: str) -> Element:
    content = read_or_broken(read_bytes, file, _MAX_BYTES)
    # Entities, and so every way to make a parser fetch files or fill memory, need a DOCTYPE.
    if _DOCTYPE.search(content):
        raise Broken("XML with a DOCTYPE is refused, since it can declare entities")
    try:
        return fromstring(content.lstrip())
    except (ParseError, LookupError, ValueError) as error:
        raise Broken(f"not valid XML: {error}") from None


def size_in(width: str | None, height: str | None) -> tuple[int, int]:
    """Zeros if either is unreadable."""
    try:
        return int(float(width or "")), int(float(height or ""))
    except (ValueError, OverflowError):
        return 0, 0


def _numbers(element: Element, *names: str) -> list[float]:
    return numbers([(element.findtext(name) or "").replace(",", ".") for name in names], names)


def _box(element: Element) -> Box:
    # Taken as written: the original challenge counts from 1, but labelling tools and aerial sets do not.
    if (box := element.find("bndbox")) is not None:
        rotation = element.find("attributes/attribute[name='rotation']")  # CVAT's
        return turned(Box(*_numbers(box, *_EDGES)), 0 if rotation is None else _numbers(rotation, "value")[0])
    if (box := element.find("robndbox")) is not None:  # roLabelImg's
        x, y, width, height, angle = _numbers(box, "cx", "cy", "w", "h", "angle")
        return turned(Box(x - width / 2, y - height / 2, x + width / 2, y + height / 2), degrees(angle))
    if points := element.findall("polygon/pt"):  # the LabelMe website's
        return around(_numbers(point, "x", "y") for point in points)
    raise Broken("bndbox is missing")
