import zlib
from collections.abc import Iterable, Sequence

from PIL import Image, ImageDraw, ImageFont

from lookdown.core.boxes import Detection

_COLOURS = ("#ffe119", "#ff4fd8", "#00e5ff", "#ff7043", "#76ff03", "#ffffff", "#b388ff")


def draw_boxes(image: Image.Image, detections: Iterable[Detection], scale: float = 1.0) -> Image.Image:
    """A copy with the boxes on it, and a legend, since a label on each would hide small objects.

    `scale` is the size of `image` over the size that the boxes refer to.
    """
    drawn = image.convert("RGB")
    pen = ImageDraw.Draw(drawn)
    line = max(1, round(max(drawn.size) / 800))
    by_label: dict[str, list[Detection]] = {}
    for found in detections:
        by_label.setdefault(found.label, []).append(found)
    colours = _colours(sorted(by_label))
    for label, group in by_label.items():
        for found in group:
            outline(drawn, [value * scale for value in found.box], colours[label], line)
    text_size = max(11, max(drawn.size) // 70)
    font = ImageFont.load_default(text_size)
    for row, (label, colour) in enumerate(colours.items()):
        place, text = (text_size // 2, (row * 1.3 + 0.4) * text_size), f"{label}: {len(by_label[label])}"
        pen.text(
            place, text, fill=colour, font=font, stroke_width=max(2, text_size // 7), stroke_fill="black"
        )
    return drawn


def outline(image: Image.Image, box: Sequence[float], colour: str, line: int) -> None:
    """Just outside the box, so that the line hides nothing of it."""
    # Pillow steps along the whole of an edge, which takes minutes for one that ends far off the image.
    x1, y1, x2, y2 = (min(max(value, -2 * line), max(image.size) + 2 * line) for value in box)
    corners = (min(x1, x2) - line, min(y1, y2) - line, max(x1, x2) + line, max(y1, y2) + line)
    ImageDraw.Draw(image).rectangle(corners, outline=colour, width=line)


def _colours(labels: list[str]) -> dict[str, str]:
    """A label keeps its colour from picture to picture, unless another one here has taken it."""
    chosen: dict[str, str] = {}
    for label in labels:
        free = [colour for colour in _COLOURS if colour not in chosen.values()] or list(_COLOURS)
        usual = _COLOURS[zlib.crc32(label.encode()) % len(_COLOURS)]
        chosen[label] = usual if usual in free else free[0]
    return chosen
