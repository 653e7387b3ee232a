from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lookdown.core.boxes import Box, Detection
from lookdown.core.prompts import Prompt, Reply


class Model(Protocol):
    """An image and all its questions in, one reply each out. It may have any of `ModelTraits` too."""

    name: str
    input_side: int
    """The longest side, in pixels, that is worth showing it."""

    def answer(self, image: Image.Image, prompts: Sequence[Prompt]) -> list[Reply]: ...


class ModelTraits:
    """What a model may say of itself, and what holds if it does not. Inherit it to have them type-checked."""

    specialist: bool = False
    """It was trained on questions like these. It gets each exactly as asked, and its reply is passed on."""
    writes: bool = False
    """Although a specialist, it writes freely, and so can be asked to think again."""
    box_scale: str = ""
    """Of the boxes that a specialist writes."""
    box_dialect: str = ""
    """The notation in which a general model writes boxes."""
    sure_from: float = 0.7
    """The confidence below which a specialist's reply is unsure."""
    judges_choices_singly: bool = False
    """It does better with a yes/no question for each choice."""


@dataclass(frozen=True, slots=True)
class TileResult:
    detections: list[Detection]
    """In the tile's pixels."""
    saturated: bool = False
    """The model ran out of boxes, so there may be more objects."""
    strangeness: float = 0
    """How far the tile lies from what the detector learnt. Over 1 is unfamiliar."""


class Detector(Protocol):
    """Boxes in one tile. It may have any of `DetectorTraits` too.

    One that is made of several, or chooses its own scale, has `plan(picture, labels) -> list[Look]`.
    """

    name: str
    labels: tuple[str, ...] | None
    """The classes it knows; None if it takes any name."""
    tile_side: int
    threshold: float
    """The score from which a box is counted."""
    aerial: bool
    """It was trained on pictures from the air, so its finding nothing means something."""

    def detect(self, tile: Image.Image, labels: Sequence[str], min_score: float) -> TileResult: ...


class Look(NamedTuple):
    """One pass over a picture."""

    labels: tuple[str, ...]
    member: str = ""
    """The attribute that holds the detector for it, if not the detector itself."""
    reduction: float | None = None
    """The picture's pixels in one of a tile's."""
    strangeness: float = 0
    """Of the whole picture, as in `TileResult`."""
    caution: float = 1
    """Its scores are raised to this power, where it is known to see things that are not there."""
    found_too: tuple[str, ...] = ()
    """All that is worth finding in the same pass, for later questions."""

    def detector_of(self, detector: Detector) -> Detector:
        return getattr(detector, self.member) if self.member else detector


class DetectorTraits:
    """What a detector may say of itself, and what holds if it does not."""

    thresholds: Mapping[str, float] = MappingProxyType({})
    """A counting threshold for each label, in place of `threshold`."""
    ground_resolution: float | None = None
    """The metres a pixel at which it wants its tiles."""
    coarsest: Mapping[str, float] = MappingProxyType({})
    """For a label, the metres a pixel past which it does not look. From half of it, it is in doubt."""
    multi_scale: bool = True
    """It is also shown reduced views, for what is too large for a tile."""
    overlap: float = 0.2
    """The share of a tile that its neighbour sees too."""
    general_purpose: bool = False
    """It has not learnt the user's own pictures, so its counts get the margins measured on unseen ones."""
    rough: frozenset[str] = frozenset()
    """The labels that need wider margins still."""
    same_object: float = 0.5
    """The IoU above which two of its boxes are one object."""
    unproven: frozenset[str] = frozenset()
    """The labels that it failed to find in validation."""
    caveat: str = ""
    """Why every count of it is unsure."""


class Outliner(Protocol):
    """A square image of `input_side` pixels and boxes in it in, a mask of that size for each box out."""

    name: str
    input_side: int

    def masks(self, image: Image.Image, boxes: Sequence[Box]) -> Iterable[NDArray[np.bool_]]: ...


class Segmenter(Protocol):
    """What covers the ground in one tile. It may have any of `SegmenterTraits` too."""

    name: str
    tile_side: int

    @property
    def labels(self) -> tuple[str, ...] | None:
        """The classes it knows. With None it takes any names, of which the last is always 'other'."""

    def segment(self, tile: Image.Image, labels: Sequence[str]) -> NDArray[np.float32]:
        """The chance of each label, as (label, row, column), on a grid of any fineness over the tile."""


class SegmenterTraits:
    """What a segmenter may say of itself, and what holds if it does not."""

    finest: float | None = None
    """The metres a pixel to which finer pictures are reduced. With one, small pictures are enlarged too."""
    fair_chance: float = 0.25
    """From this chance, a pixel may be of a class that is not its likeliest."""
    slack: float = 0.1
    """How far past those pixels a share's range reaches: about the share by which a half may be off."""
    slacks: Mapping[str, float] = MappingProxyType({})
    """For some labels, in place of `slack`."""
    uses_infrared: bool = False
    """Its labels are the starter's, and infrared bands may overrule it."""
    needs_colour: bool = False
    """Its shares of a grey picture are unsure."""
    caveat: str = ""
    """Why every share of it is unsure."""


_Traits = TypeVar("_Traits", ModelTraits, DetectorTraits, SegmenterTraits)


def _filled_in(traits: _Traits, owner: object) -> _Traits:
    vars(traits).update(
        {name: getattr(owner, name) for name in type(traits).__annotations__ if hasattr(owner, name)}
    )
    return traits


def model_traits(model: object) -> ModelTraits:
    return _filled_in(ModelTraits(), model)


def detector_traits(detector: Detector) -> DetectorTraits:
    return _filled_in(DetectorTraits(), detector)


def segmenter_traits(segmenter: Segmenter) -> SegmenterTraits:
    return _filled_in(SegmenterTraits(), segmenter)


def is_specialist(model: Model | None) -> bool:
    return model_traits(model).specialist


def can_write(model: Model) -> bool:
    return model_traits(model).writes or not is_specialist(model)
