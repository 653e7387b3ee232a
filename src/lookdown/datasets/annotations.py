"""What every reader produces: all that one source knows about one image."""

from math import isclose
from typing import Any, NamedTuple

from msgspec import Struct, field

from lookdown.core.boxes import Box
from lookdown.core.questions import Question

SPLITS = ("train", "val", "test")
ANY_CLASS = "*"


class Object(Struct, gc=False):
    """One labelled thing, in pixels of the upright image. A point has no width and no height."""

    label: str
    x1: float
    y1: float
    x2: float
    y2: float
    difficult: bool = False
    """It counts, but is too hard to make out to be asked about by itself, or to be missed by a detector."""

    @property
    def box(self) -> Box:
        return Box(self.x1, self.y1, self.x2, self.y2)

    @property
    def is_point(self) -> bool:
        return self.x1 == self.x2 and self.y1 == self.y2


class Outline(Struct, gc=False):
    """The shape of an object, as it was written. Only a segmenter needs it, so it is read no further."""

    label: str
    shape: Any
    """A polygon's xs and ys in turn, a shapely geometry, or the JSON of a COCO segmentation."""
    size: tuple[int, int]
    """Of the image that it was drawn on."""
    box: Box
    """Its object's."""


class MaskFile(NamedTuple):
    path: str
    names: tuple[tuple[Any, str], ...]
    """Each value or colour that says something, with its class; an empty one for other ground."""


class Expression(Struct, gc=False):
    """Words that pick out some objects: one, several or none."""

    text: str
    objects: list[Object]


class LabelSet(NamedTuple):
    """A label file, or a folder of them, that was made with one list of classes in mind."""

    format: str
    name: str
    """Its path."""
    classes: frozenset[str] | None = None
    """Those that it declares, besides those that it uses. None if its format declares none."""
    partial: bool = False
    """Another set may rightly mark more objects of its classes, as a second GIS layer may."""


class Annotation(Struct, gc=False):
    image: str
    """An absolute path."""
    width: int = 0
    height: int = 0
    source: str = ""
    split: str = ""
    sequence: str = ""
    """The video or mosaic that the image is part of, where the format says so."""

    objects: list[Object] = field(default_factory=list)
    exhaustive: bool = False
    """`objects` holds every object of the source's classes but the `unsought`, so it can be counted."""
    label_set: LabelSet | None = None
    unsought: tuple[str, ...] = ()
    """The source's classes that nobody looked for in this image."""
    ignored: list[Box] = field(default_factory=list)
    """Regions that may hold unlabelled objects of any class."""
    crowds: list[Object] = field(default_factory=list)
    """Boxes around an unknown number of objects of one class."""
    uncounted: tuple[str, ...] = ()
    """Classes that lost an object to a broken record; ANY_CLASS if the class was unreadable too."""

    areas: dict[str, float] | None = None
    """From a mask: the share of the image that each class present covers."""
    masks: list[MaskFile] = field(default_factory=list)
    outlines: list[Outline] = field(default_factory=list)
    ground_area: float | None = None
    """Square metres, of a georeferenced image that has a mask."""
    scene: str = ""
    """The class of the whole image."""
    captions: list[str] = field(default_factory=list)
    expressions: list[Expression] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)

    altitude: float | None = None
    """Metres."""
    altitude_band: str = ""
    """For sources that give only low, medium or high."""
    weather: str = ""
    lighting: str = ""

    def labelled_by(self, label_set: LabelSet) -> None:
        self.exhaustive, self.label_set = True, label_set

    def outline_last(self, shape: Any) -> None:
        """Gives the object that was added last its shape."""
        last = self.objects[-1]
        self.outlines.append(Outline(last.label, shape, (self.width, self.height), last.box))

    def resize(self, width: int, height: int) -> bool:
        """Scales its boxes to that size; False, with nothing changed, if that is another shape."""
        if self.width and (self.width, self.height) != (width, height):
            across, down = width / self.width, height / self.height
            if not isclose(across, down, rel_tol=0.01):
                return False

            def scaled(box: Box) -> Box:
                return Box(box.x1 * across, box.y1 * down, box.x2 * across, box.y2 * down)

            described = [found for expression in self.expressions for found in expression.objects]
            for found in (*self.objects, *self.crowds, *described):
                found.x1, found.y1, found.x2, found.y2 = scaled(found.box)
            for outline in self.outlines:
                outline.box = scaled(outline.box)
            self.ignored = list(map(scaled, self.ignored))
        self.width, self.height = width, height
        return True
