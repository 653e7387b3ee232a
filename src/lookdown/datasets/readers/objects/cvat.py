"""CVAT's own XML, for images and for video."""

from collections import defaultdict
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from lookdown.core.boxes import Box
from lookdown.datasets.annotations import Annotation, LabelSet
from lookdown.datasets.readers.objects.shapes import (
    Shape,
    add_shapes,
    around,
    ellipse,
    is_true,
    polygon,
    turned,
)
from lookdown.datasets.readers.objects.voc import parse_xml, size_in
from lookdown.datasets.readers.paths import split_in
from lookdown.datasets.readers.rows import numbers
from lookdown.datasets.readers.source import (
    Broken,
    Source,
    class_name,
    class_names,
    is_whole_number,
    scene_name,
)


def recognises(source: Source, file: str) -> bool:
    root = parse_xml(file)
    return root.tag == "annotations" and any(child.tag in ("image", "track") for child in root)


def read(source: Source, files: list[str]) -> list[Annotation]:
    tagged: list[tuple[Annotation, list[str]]] = []
    for file in files:
        with source.reading(file):
            tagged += _read_file(source, file, parse_xml(file))
    source.use_tags(tagged)
    return [annotation for annotation, _ in tagged]


def _read_file(source: Source, file: str, root: Element) -> Iterator[tuple[Annotation, list[str]]]:
    declared = class_names(name.text or "" for name in root.findall("meta//labels/label/name"))
    frames = _frames(source, file, root)
    for image in (*root.findall("image"), *frames):
        name, subset = image.get("name", ""), image.get("subset", "")
        # A project's export keeps each subset's images in a folder of that name.
        in_subset = subset and source.pictures.named(f"{subset}/{name}", file)
        path = source.image_named(f"{subset}/{name}" if in_subset else name, file)
        split = split_in(subset) or source.split_of(file)
        if annotation := source.annotate(path, split, *size_in(image.get("width"), image.get("height"))):
            annotation.labelled_by(LabelSet("cvat", file, declared))
            annotation.sequence = file if frames else ""
            add_shapes(source, annotation, file, list(_shapes(source, file, annotation, image)))
            yield annotation, [scene_name(tag.get("label", "")) for tag in image.findall("tag")]


def _frames(source: Source, file: str, root: Element) -> list[Element]:
    """A video's tracks as the images that CVAT's other export would hold. One in `every` is kept."""
    tracks = root.findall("track")
    if len({track.get("task_id") for track in tracks}) > 1:
        raise Broken("it holds the tracks of several videos; export it as 'CVAT for images'")
    shapes = defaultdict(list)
    for track in tracks:
        for shape in track:
            if not is_whole_number(frame := shape.get("frame", "").strip()):
                raise Broken(f"track {track.get('id')}: frame is {frame!r}, not a whole number")
            if not is_true(shape.get("outside")):
                shape.set("label", track.get("label", ""))
                shapes[int(frame)].append(shape)
    size = {side: root.findtext(f"meta//original_size/{side}", "") for side in ("width", "height")}
    frames = {number: Element("image", size, name=f"frame_{number:06}") for number in sorted(shapes)}
    for number, image in frames.items():
        image.extend(shapes[number])
        source.accounted_for.update(source.pictures.named(image.get("name", ""), file))
    return source.sampled(list(frames.values()))


def _shapes(source: Source, file: str, annotation: Annotation, image: Element) -> Iterator[Shape]:
    for position, element in enumerate(image, 1):
        if element.tag == "tag":
            continue
        label, where = "", f"{image.get('name')}, shape {position}"
        try:
            label = class_name(element.get("label", ""))
            difficult = is_true(element.findtext("attribute[@name='difficult']"))
            # Grouped outlines are the visible parts of one object. Grouped boxes are only related.
            group = element.get("group_id", "0") if element.tag in ("polygon", "mask") else "0"
            outlines = polygon(_points(element)) if element.tag == "polygon" else ()
            for box in _boxes(element):
                yield Shape(where, label, box, None if group == "0" else group, difficult, outlines)
        except Broken as error:
            source.lose(annotation, label, file, where, error)


def _boxes(element: Element) -> list[Box]:
    def values(*names: str) -> list[float]:
        return numbers([element.get(name, "").replace(",", ".") for name in names], names)

    [rotation] = values("rotation") if element.get("rotation") else [0]
    match element.tag:
        case "box":
            return [turned(Box(*values("xtl", "ytl", "xbr", "ybr")), rotation)]
        case "ellipse":
            x, y, across, down = values("cx", "cy", "rx", "ry")
            return [ellipse(x, y, across, down, rotation)]
        case "mask":
            left, top, width, height = values("left", "top", "width", "height")
            return [Box(left, top, left + width, top + height)]
        case "polygon" | "polyline":
            return [around(_points(element))]
        case "points":
            return [around([point]) for point in _points(element)]
    raise Broken(f"a {element.tag} is not read")


def _points(element: Element) -> list[list[float]]:
    pairs = element.get("points", "").strip("; ").split(";")
    return [numbers(pair.split(",", 1), ("x", "y")) for pair in pairs]
