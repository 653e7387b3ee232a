"""The ways that models write boxes. A dialect is declared, never guessed from the numbers."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from lookdown.core.boxes import Box
from lookdown.core.errors import LookdownError
from lookdown.imagery.picture import Size

_N = r"\s*(-?\d{1,9}(?:\.\d+)?)\s*"
_BRACES = re.compile(rf"<{_N}>\s*<{_N}>\s*<{_N}>\s*<{_N}>(?:\s*\|\s*<{_N}>)?")
_LIST = re.compile(rf"\[{_N},{_N},{_N},{_N}\]")  # also finds what is whole in fenced or truncated JSON
_PAIRS = re.compile(rf"\({_N},{_N}\)\s*,\s*\({_N},{_N}\)")
_FLORENCE = re.compile(r"<loc_(\d{1,4})>\s*" * 4)
_PALIGEMMA = re.compile(r"<loc(\d{4})>\s*" * 4)


class Frame(NamedTuple):
    """Turns a dialect's numbers into pixels: pixel = number * step - offset."""

    x_step: float
    y_step: float
    x_offset: float = 0
    y_offset: float = 0


def _pixels(size: Size, shown: Size) -> Frame:
    return Frame(1, 1)


def _parts(count: int) -> Callable[[Size, Size], Frame]:
    return lambda size, shown: Frame(size[0] / count, size[1] / count)


def _padded_square(size: Size, shown: Size) -> Frame:
    side = max(size)
    return Frame(side, side, (side - size[0]) / 2, (side - size[1]) / 2)


def qwen_size(size: Size, min_pixels: int = 56 * 56, max_pixels: int = 16384 * 28 * 28) -> Size:
    """The size to which Qwen2.5-VL's processor brings an image."""
    width, height = (round(side / 28) * 28 for side in size)
    if min_pixels <= width * height <= max_pixels:
        return width, height
    bound, whole = (max_pixels, math.floor) if width * height > max_pixels else (min_pixels, math.ceil)
    shrink = math.sqrt(size[0] * size[1] / bound)
    width, height = (max(28, whole(side / shrink / 28) * 28) for side in size)
    return width, height


def _resized_pixels(**limits: int) -> Callable[[Size, Size], Frame]:
    def frame(size: Size, shown: Size) -> Frame:
        width, height = qwen_size(shown, **limits)
        return Frame(size[0] / width, size[1] / height)

    return frame


def _turned(box: Box, degrees: float) -> Box:
    """The upright box around a rotated one, which is the same whichever way it turns."""
    cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    across, down = (box.width * cos + box.height * sin) / 2, (box.width * sin + box.height * cos) / 2
    x, y = box.centre
    return Box(x - across, y - down, x + across, y + down)


@dataclass(frozen=True, slots=True)
class Dialect:
    name: str
    pattern: re.Pattern[str]
    template: str
    frame: Callable[[Size, Size], Frame]
    """Of the image's full size and the size at which the model was shown it."""
    request: str
    """Added to a question, so that a model answers in this dialect."""
    y_first: bool = False

    def read(self, text: str, size: Size, shown: Size | None = None) -> list[Box]:
        """Every box in `text`, in pixels of the full-size image."""
        frame, boxes = self.frame(size, shown or size), []
        for found in self.pattern.finditer(text):
            a, b, c, d, *angle = (float(number) for number in found.groups() if number)
            xs, ys = ((b, d), (a, c)) if self.y_first else ((a, c), (b, d))
            x1, x2 = sorted(x * frame.x_step - frame.x_offset for x in xs)
            y1, y2 = sorted(y * frame.y_step - frame.y_offset for y in ys)
            boxes.append(_turned(Box(x1, y1, x2, y2), *angle) if any(angle) else Box(x1, y1, x2, y2))
        return boxes

    def write(self, box: Box, size: Size, shown: Size | None = None) -> str:
        frame = self.frame(size, shown or size)
        x1, x2 = ((x + frame.x_offset) / frame.x_step for x in (box.x1, box.x2))
        y1, y2 = ((y + frame.y_offset) / frame.y_step for y in (box.y1, box.y2))
        return self.template.format(*((y1, x1, y2, x2) if self.y_first else (x1, y1, x2, y2)))


_IN_BRACES = "{{" + "<{:.0f}>" * 4 + "}}"
_IN_LIST = "[{:.0f}, {:.0f}, {:.0f}, {:.0f}]"
_IN_PAIRS = "<|box_start|>({:.0f},{:.0f}),({:.0f},{:.0f})<|box_end|>"

_AS_BRACES = "Give each box as {<x1><y1><x2><y2>}, in %s of the image's width and height."
_AS_JSON = 'Give the boxes as JSON: [{"bbox_2d": [x1, y1, x2, y2]}].'
_AS_GEMINI = 'Give the boxes as JSON: [{"box_2d": [ymin, xmin, ymax, xmax]}], from 0 to 1000.'
_AS_COORDINATES = "Give the bounding box coordinates."

DIALECTS = {
    dialect.name: dialect
    for dialect in [
        Dialect("pixels", _BRACES, _IN_BRACES, _pixels, "Give each box as {<x1><y1><x2><y2>}, in pixels."),
        Dialect("hundredths", _BRACES, _IN_BRACES, _parts(100), _AS_BRACES % "hundredths"),
        Dialect("thousandths", _BRACES, _IN_BRACES, _parts(1000), _AS_BRACES % "thousandths"),
        Dialect("minigpt-v2", _BRACES, _IN_BRACES, _parts(100), ""),
        Dialect("geochat", _BRACES, "{{" + "<{:.0f}>" * 4 + "|<0>}}", _parts(100), ""),
        Dialect("llava", _LIST, "[{:.3f}, {:.3f}, {:.3f}, {:.3f}]", _padded_square, _AS_COORDINATES),
        Dialect("qwen2-vl", _PAIRS, _IN_PAIRS, _parts(1000), _AS_COORDINATES),
        Dialect("qwen2.5-vl", _LIST, _IN_LIST, _resized_pixels(), _AS_JSON),
        Dialect("qwen3-vl", _LIST, _IN_LIST, _parts(1000), _AS_JSON),
        Dialect("internvl", _LIST, f"<box>[{_IN_LIST}]</box>", _parts(1000), _AS_COORDINATES),
        Dialect("gemini", _LIST, _IN_LIST, _parts(1000), _AS_GEMINI, y_first=True),
        Dialect("florence-2", _FLORENCE, "<loc_{:.0f}>" * 4, _parts(1000), ""),
        Dialect("paligemma", _PALIGEMMA, "<loc{:04.0f}>" * 4, _parts(1024), "", y_first=True),
    ]
}


def dialect_named(name: str) -> Dialect:
    """One of DIALECTS. 'qwen2.5-vl:N' is for a processor whose max_pixels is N."""
    family, _, limit = name.strip().lower().partition(":")
    if family == "qwen2.5-vl" and limit.isdecimal() and int(limit):
        return replace(
            DIALECTS[family], name=f"{family}:{limit}", frame=_resized_pixels(max_pixels=int(limit))
        )
    if limit or family not in DIALECTS:
        raise LookdownError(f"no box dialect is called {name!r}; there are {', '.join(DIALECTS)}")
    return DIALECTS[family]


def holds_boxes(text: str) -> bool:
    """Whether any dialect would find a box here."""
    return any(pattern.search(text) for pattern in (_BRACES, _LIST, _PAIRS, _FLORENCE, _PALIGEMMA))
