"""Boxes as text: `{<x1><y1><x2><y2>}`, in pixels, hundredths or thousandths of the image."""

import re
from collections.abc import Iterable, Sequence
from math import ceil
from typing import Literal

from lookdown.core.boxes import Box

BoxScale = Literal["pixels", "hundredths", "thousandths"]
STEPS: dict[str, int | None] = {"pixels": None, "hundredths": 100, "thousandths": 1000}

BOX_PATTERN = re.compile(r"\{" + r"\s*<\s*(-?\d{1,9}(?:\.\d+)?)\s*>" * 4 + r"\s*\}")


def write_boxes(boxes: Iterable[Sequence[float]], scale: str, width: float, height: float) -> str:
    """Whole numbers, as a model reads and writes them. No box is rounded away to nothing."""
    steps = STEPS[scale]
    across, down = (steps / width, steps / height) if steps else (1, 1)
    parts = []
    for x1, y1, x2, y2 in boxes:
        left, right = _whole_span(x1 * across, x2 * across)
        top, bottom = _whole_span(y1 * down, y2 * down)
        parts.append(f"{{<{left}><{top}><{right}><{bottom}>}}")
    return "".join(parts)


def _whole_span(low: float, high: float) -> tuple[int, int]:
    first, last = round(low), round(high)
    if first < last:
        return first, last
    start = int((low + high) / 2) if low < high else max(ceil(low) - 1, 0)
    return start, start + 1


def write_exact_boxes(boxes: Iterable[Sequence[float]]) -> str:
    """Pixels, to a hundredth of one."""
    text = "".join([f"{{<{x1:.2f}><{y1:.2f}><{x2:.2f}><{y2:.2f}>}}" for x1, y1, x2, y2 in boxes])
    return text.replace(".00>", ">")


def read_boxes(text: str, scale: str = "pixels", width: float = 0, height: float = 0) -> list[Box]:
    """Every box in `text`, in pixels."""
    steps = STEPS[scale]
    across, down = (width / steps, height / steps) if steps else (1, 1)
    return [
        Box(float(x1) * across, float(y1) * down, float(x2) * across, float(y2) * down)
        for x1, y1, x2, y2 in BOX_PATTERN.findall(text)
    ]


def rescale_boxes(text: str, old: str, new: str, width: float, height: float) -> str:
    """The same text with its boxes written in another scale."""
    if old == new:
        return text
    return BOX_PATTERN.sub(
        lambda found: write_boxes(read_boxes(found[0], old, width, height), new, width, height), text
    )
