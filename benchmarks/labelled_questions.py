"""Questions about real pictures, with the truths that the sets' own labels give.

Each picture gets as many absent things as present ones. A thing is taken as absent only where the labels are
exhaustive, or where the kind of scene rules it out.
"""

import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from lookdown.datasets.load import load_annotations

FITTING = ("ucmerced", "dubai-seg", "hit-uav", "aerial-cars")
"""Levels are chosen on the training splits of these. The other sets are left out whole."""
LEFT_OUT = ("nwpu-vhr10", "visdrone", "flood", "urban-trees-rgb", "survey")

_SCENES = {
    "agricultural": ("farm field",),
    "airplane": ("airplane", "airport"),
    "baseballdiamond": ("baseball field",),
    "beach": ("beach", "water"),
    "buildings": ("building",),
    "denseresidential": ("house", "building"),
    "forest": ("forest", "tree"),
    "freeway": ("highway", "road"),
    "golfcourse": ("golf course", "grass"),
    "harbor": ("harbour", "boat", "water"),
    "intersection": ("intersection", "road"),
    "mediumresidential": ("house", "tree"),
    "overpass": ("bridge", "road"),
    "parkinglot": ("parking lot", "car"),
    "river": ("river", "water"),
    "runway": ("runway",),
    "storagetanks": ("storage tank",),
    "tenniscourt": ("tennis court",),
}
_RARE = ("airplane", "baseball field", "beach", "harbour", "runway", "storage tank", "golf course", "stadium")
_WILD, _BUILT = ("agricultural", "beach", "forest"), ("car", "building", "boat", "bridge", "parking lot")
_GO_TOGETHER = ({"airplane", "runway", "airport"}, {"beach", "harbour", "boat"})
_NAMES = {
    "harbor": "harbour",
    "ground track field": "running track",
    "pedestrian": "person",
    "motor": "motorcycle",
}
_ASKED = {
    "dubai-seg": ("building", "road", "water", "vegetation"),
    "hit-uav": ("person", "car", "bicycle"),
    "aerial-cars": ("car", "truck", "bus"),
    "nwpu-vhr10": ("airplane", "ship", "baseball diamond", "tennis court", "running track", "bridge"),
    "visdrone": ("person", "car", "truck", "bus", "bicycle", "motorcycle"),
    "urban-trees-rgb": ("tree",),
}
_NEVER = {
    "aerial-cars": ("airplane", "boat", "beach"),
    "visdrone": ("airplane", "boat", "beach", "cow"),
    "flood": ("airplane", "storage tank", "desert", "snow"),
    "urban-trees-rgb": ("airplane", "harbour", "snow"),
    "survey": ("airplane", "harbour", "snow", "stadium"),
}
_ALWAYS = {"flood": ("water", "flood"), "survey": ("tree", "grass")}


@dataclass
class Labelled:
    image: str
    present: list[str]
    absent: list[str]
    counts: dict[str, int] = field(default_factory=dict)
    scene: str = ""
    other_scene: str = ""


def pictures(data: Path, source: str, fitting: bool, most: int) -> Iterator[Labelled]:
    draw = random.Random(source)
    if source in ("flood", "survey"):
        paths = sorted(data.glob("flood/*/images/*.jpg" if source == "flood" else "survey/*.JPG"))
        found = [Labelled(str(path), [*_ALWAYS[source]], [*_NEVER[source]]) for path in paths]
    elif source == "ucmerced":
        paths = sorted(data.glob(f"ucmerced/{'train' if fitting else 'test'}/*/*.jpg"))
        found = [_of_scene(path, draw) for path in paths if path.parent.name in _SCENES]
    else:
        annotations = sorted(load_annotations(data / source), key=lambda one: one.image)
        if source == "dubai-seg":
            annotations = [one for one in annotations if ("tile7" in one.image) != fitting]
        elif source in FITTING:
            annotations = [one for one in annotations if (one.split == "train") == fitting]
        found = [_of_labels(one, source) for one in annotations]
    for one in draw.sample(found, min(most, len(found))):
        each = max(1, min(len(one.present), len(one.absent), 2))
        one.present, one.absent = (draw.sample(n, min(each, len(n))) for n in (one.present, one.absent))
        yield one


def _of_scene(path: Path, draw: random.Random) -> Labelled:
    present = _SCENES[path.parent.name]
    close = {name for group in _GO_TOGETHER if group & {*present} for name in group}
    absent = [n for n in (*_RARE, *_BUILT * (path.parent.name in _WILD)) if n not in {*present, *close}]
    other = draw.choice([name for name in absent if name in _RARE])
    return Labelled(str(path), [*present], absent, scene=present[0], other_scene=other)


def _of_labels(annotation, source: str) -> Labelled:
    asked = _ASKED[source]
    if annotation.areas is not None:
        present = [name for name in asked if annotation.areas.get(name, 0) > 0.03]
        return Labelled(annotation.image, present, [name for name in asked if name not in annotation.areas])
    counts = Counter(_NAMES.get(one.label, one.label) for one in annotation.objects)
    absent = [] if annotation.ignored else [name for name in asked if not counts[name]]
    present = [name for name in asked if counts[name]]
    exact = {} if annotation.ignored else {name: counts[name] for name in asked}
    return Labelled(annotation.image, present, [*absent, *_NEVER.get(source, ())], exact)
