from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from PIL import Image

from lookdown.core.boxes import Detection
from lookdown.core.prompts import Prompt, Reply


class Model(Protocol):
    """An image and all its questions in, one reply each out.

    It may also have:
    - `specialist: bool` (False): it picks among the answers that it was trained on. It gets each question
      exactly as asked, and its reply is passed on as it is.
    - `writes: bool` (False): although a specialist, it writes freely, and so can be asked to think again.
    - `box_scale: str` (""): the scale of the boxes that a specialist writes.
    - `sure_from: float` (0.7): the confidence below which a specialist's reply is unsure.
    - `judges_choices_singly: bool` (False): it does better with a yes/no question for each choice.
    """

    name: str
    input_side: int
    """The longest side, in pixels, that is worth showing it."""

    def answer(self, image: Image.Image, prompts: Sequence[Prompt]) -> list[Reply]: ...


def is_specialist(model: Model | None) -> bool:
    return getattr(model, "specialist", False)


def can_write(model: Model) -> bool:
    return getattr(model, "writes", not is_specialist(model))


@dataclass(frozen=True, slots=True)
class TileResult:
    detections: list[Detection]
    """In the tile's pixels."""
    saturated: bool = False
    """The model ran out of boxes, so there may be more objects."""


class Detector(Protocol):
    """Boxes in one tile.

    It may also have:
    - `thresholds: Mapping[str, float]`: a counting threshold for each label, in place of `threshold`.
    - `ground_resolution: float | None`: the metres a pixel at which it wants its tiles.
    - `multi_scale: bool` (True): it is also shown reduced views, for what is too large for a tile.
    - `same_object: float` (0.5): the IoU above which two of its boxes are one object.
    - `unproven: frozenset[str]`: the labels that it failed to find in validation.
    - `caveat: str`: why every count of it is unsure.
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
