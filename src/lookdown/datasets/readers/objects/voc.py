"""Pascal VOC: an XML file for each image."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError, fromstring

from lookdown.core.files import read_bytes
from lookdown.datasets.annotations import Annotation
from lookdown.datasets.readers.paths import folder_of, stem_of
from lookdown.datasets.readers.rows import numbers
from lookdown.datasets.readers.source import Broken, Source, add_box, class_name, read_or_broken

_MAX_BYTES = 100_000_000
_EDGES = ("xmin", "ymin", "xmax", "ymax")
_DOCTYPE = re.compile(rb"<\x00*!\x00*D\x00*O\x00*C")  # in any encoding that the parser reads


def recognises(source: Source, file: str) -> bool:
    return _parse(file).tag.lower() == "annotation"


def read(source: Source, files: list[str]) -> Iterator[Annotation]:
    for file in files:
        try:
            root = _parse(file)
        except Broken as error:
            source.skip(file, "", str(error))
            continue
        # Renaming leaves a stale name inside the file, so its own name comes first.
        named = (root.findtext("filename") or "").strip()
        by_name = named and not source.pictures.has_stem(stem_of(file))
        image = source.image_named(named, file) if by_name else source.image_beside(file)
        if annotation := source.annotate(image, source.split_of(folder_of(file)), *_size(root)):
            annotation.exhaustive = True
            for position, element in enumerate(root.findall("object"), 1):
                label = ""
                try:
                    label = class_name(element.findtext("name") or "")
                    difficult = (element.findtext("difficult") or "").strip().lower() in ("1", "true")
                    add_box(annotation, label, *_edges(element), difficult=difficult)
                except Broken as error:
                    source.lose(annotation, label, file, f"object {position}", error)
            yield annotation


def _parse(file: str) -> Element:
    content = read_or_broken(read_bytes, file, _MAX_BYTES)
    # Entities, and so every way to make a parser fetch files or fill memory, need a DOCTYPE.
    if _DOCTYPE.search(content):
        raise Broken("XML with a DOCTYPE is refused, since it can declare entities")
    try:
        return fromstring(content.lstrip())
    except (ParseError, LookupError, ValueError) as error:
        raise Broken(f"not valid XML: {error}") from None


def _size(root: Element) -> tuple[int, int]:
    size = root.find("size")
    try:
        return int(float(size.findtext("width"))), int(float(size.findtext("height")))  # type: ignore[union-attr, arg-type]
    except (AttributeError, TypeError, ValueError, OverflowError):
        return 0, 0


def _edges(element: Element) -> tuple[float, float, float, float]:
    box = element.find("bndbox")
    if box is None:
        raise Broken("bndbox is missing")
    # Taken as written: the original challenge counts from 1, but labelling tools and aerial sets do not.
    x1, y1, x2, y2 = numbers([(box.findtext(edge) or "").replace(",", ".") for edge in _EDGES], _EDGES)
    return x1, y1, x2, y2
