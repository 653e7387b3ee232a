import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from markupsafe import Markup
from PIL import Image

from lookdown.core.boxes import Box
from lookdown.core.errors import LookdownError
from lookdown.imagery import LabelledPath, Picture, open_picture
from lookdown.imagery.drawing import outline
from lookdown.reporting.plots import image_tag

TRUTH, PREDICTION, REGION, IGNORED = "#22dd66", "#ff4040", "#ffd21f", "#c084fc"
FOUND = "#4da3ff"

_SMALL = 14
"""A lone box with shorter sides than this, in thumbnail pixels, is shown from closer up."""


def thumbnail(path: Path, boxes: Mapping[str, Sequence[Box]] | None = None, side: int = 480) -> Markup:
    """The picture with each colour's boxes outlined, or a line that says why it cannot be shown."""
    outlines = [(colour, box) for colour, group in (boxes or {}).items() for box in group]
    try:
        with open_picture(LabelledPath(path)) as picture:
            shown = _close_up([box for _, box in outlines], picture.bounds, side)
            image = picture.view(shown, side)
    except LookdownError as error:
        return Markup('<p class="muted">{}</p>').format(str(error))
    return outlined(image, shown, outlines, path.name)


def crop(picture: Picture, box: Box, colour: str, side: int = 220) -> Markup:
    """One object with the ground around it."""
    (x, y), reach = box.centre, 1.2 * max(box.width, box.height, 30)
    shown = picture.clip(Box(x - reach, y - reach, x + reach, y + reach))
    return outlined(picture.read(shown, side, enlarge=True).image, shown, [(colour, box)], "A close-up")


def outlined(image: Image.Image, shown: Box, outlines: Sequence[tuple[str, Box]], description: str) -> Markup:
    """`image` is the part `shown` of the picture that the boxes refer to."""
    scale = image.width / shown.width
    for colour, box in outlines:
        edges = [(edge - start) * scale for edge, start in zip(box, shown[:2] * 2, strict=True)]
        outline(image, edges, "#222222", 3)  # keeps it visible on snow and sand
        outline(image, edges, colour, 2)
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=80)
    return image_tag(encoded.getvalue(), "image/jpeg", description)


def _close_up(boxes: Sequence[Box], bounds: Box, side: int) -> Box:
    if len(boxes) != 1:
        return bounds
    shrink = max(bounds.width, bounds.height, side) / side
    zoom = min(_SMALL * shrink / max(boxes[0].width, boxes[0].height, 1), shrink)
    if zoom <= 1:
        return bounds
    width, height = round(bounds.width / zoom), round(bounds.height / zoom)
    x, y = boxes[0].centre
    left = round(min(max(x - width / 2, 0), bounds.width - width))
    top = round(min(max(y - height / 2, 0), bounds.height - height))
    return Box(left, top, left + width, top + height)
