import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from lookdown.core.boxes import Box, Detection
from lookdown.core.masks import Mask
from lookdown.language.cover_words import WET, kind_of_ground

_COLOURS = ("#ffe119", "#ff4fd8", "#00e5ff", "#ff7043", "#76ff03", "#ffffff", "#b388ff")
_OF_GROUND = {"water": "#1e78ff", "building": "#f03030", "road": "#ffd800", "tree": "#00873c"}
_OF_GROUND |= {
    "low vegetation": "#96f050",
    "vegetation": "#2dc83c",
    "bare ground": "#c88c46",
    "paved": "#c0b4e6",
}
_OPACITY = 125


def draw_boxes(image: Image.Image, detections: Iterable[Detection], scale: float = 1.0) -> Image.Image:
    """A copy with the boxes on it, and a legend, since a label on each would hide small objects.

    `scale` is the size of `image` over the size that the boxes refer to.
    """
    drawn = image.convert("RGB")
    line = max(1, round(max(drawn.size) / 800))
    by_label: dict[str, list[Detection]] = {}
    for found in detections:
        by_label.setdefault(found.label, []).append(found)
    colours = label_colours(sorted(by_label))
    for label, group in by_label.items():
        for found in group:
            outline(drawn, [value * scale for value in found.box], colours[label], line)
    _legend(drawn, {f"{label}: {len(by_label[label])}": colour for label, colour in colours.items()})
    return drawn


def class_colours(classes: Sequence[str]) -> list[tuple[int, ...]]:
    colours: list[str] = []
    for number, name in enumerate(classes):
        usual = _OF_GROUND.get("water" if name.split(" ")[0] in WET else kind_of_ground(name) or "")
        colours.append(usual if usual and usual not in colours else _COLOURS[(number + 1) % len(_COLOURS)])
    return [ImageColor.getrgb(colour) for colour in colours]


def see_through(mask: Mask, box: Box, size: tuple[int, int]) -> Image.Image:
    """To be laid over that part of the picture. It has a palette."""
    palette = np.zeros((256, 4), np.uint8)
    for number, colour in enumerate(class_colours(mask.classes), 1):
        palette[number] = (*colour, _OPACITY)
    image = Image.fromarray(mask.read(box, size))
    image.putpalette(palette.tobytes(), "RGBA")
    return image


def draw_mask(image: Image.Image, mask: Mask) -> Image.Image:
    """A copy with the classes over it, and their legend at the bottom."""
    over = see_through(mask, Box(0, 0, *mask.size), image.size).convert("RGBA")
    drawn = Image.alpha_composite(image.convert("RGBA"), over).convert("RGB")
    _legend(drawn, dict(zip(mask.classes, class_colours(mask.classes), strict=True)), at_bottom=True)
    return drawn


def _legend(image: Image.Image, colours: Mapping[str, Any], at_bottom: bool = False) -> None:
    size, pen = max(11, max(image.size) // 70), ImageDraw.Draw(image)
    font, top = ImageFont.load_default(size), (image.height - (len(colours) * 1.3 + 0.8) * size) * at_bottom
    for row, (text, colour) in enumerate(colours.items()):
        place = size // 2, top + (row * 1.3 + 0.4) * size
        pen.text(place, text, fill=colour, font=font, stroke_width=max(2, size // 7), stroke_fill="black")


def outline(image: Image.Image, box: Sequence[float], colour: str, line: int) -> None:
    """Just outside the box, so that the line hides nothing of it."""
    # Pillow steps along the whole of an edge, which takes minutes for one that ends far off the image.
    x1, y1, x2, y2 = (min(max(value, -2 * line), max(image.size) + 2 * line) for value in box)
    corners = (min(x1, x2) - line, min(y1, y2) - line, max(x1, x2) + line, max(y1, y2) + line)
    ImageDraw.Draw(image).rectangle(corners, outline=colour, width=line)


def label_colours(labels: list[str]) -> dict[str, str]:
    """A label keeps its colour from picture to picture, unless another one here has taken it."""
    chosen: dict[str, str] = {}
    for label in labels:
        free = [colour for colour in _COLOURS if colour not in chosen.values()] or list(_COLOURS)
        usual = _COLOURS[zlib.crc32(label.encode()) % len(_COLOURS)]
        chosen[label] = usual if usual in free else free[0]
    return chosen
