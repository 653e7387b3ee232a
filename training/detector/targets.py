"""What the network should make of a crop: a hill on each object, and its box from the cells near the top."""

import numpy as np
import shapely
from PIL import Image, ImageDraw

from lookdown.models.detectors.centre_point import STRIDE
from lookdown.models.detectors.starter_network import CHANNELS, VEHICLES

SIDE = 384
CELLS = SIDE // STRIDE
FEATURE_STEP = 1 / 20
"""Features are kept as bytes, in steps of this."""
_SMALLEST, _LARGEST, _LEAST_SEEN = 5, 230, 0.35
_SPREAD, _LEAST_SPREAD = 0.2, 2.2
"""Of a hill: as a share of the object's length and width, and in pixels."""
_CENTRES = np.stack(np.meshgrid(*[(np.arange(CELLS) + 0.5) * STRIDE] * 2), -1)
Named = list[tuple[str, shapely.Polygon]]


def _channels(name: str) -> list[int]:
    return [CHANNELS.index(one) for one in (name, *["vehicle"] * (name in VEHICLES), "object")]


def targets(shapes: Named, unknown: Named, sized: bool) -> dict[str, np.ndarray]:
    heat, top = np.zeros((CELLS, CELLS, len(CHANNELS)), np.float32), np.zeros((CELLS, CELLS), np.float32)
    boxes, weights, box_weights = np.zeros((CELLS, CELLS, 4)), np.ones_like(top), np.zeros_like(top)
    unknown, frame = list(unknown), shapely.box(0, 0, SIDE, SIDE)
    for name, whole in shapes:
        if (shape := whole & frame).area == 0:
            continue
        size = shape.area**0.5
        if not _SMALLEST <= size <= _LARGEST or shape.area < _LEAST_SEEN * whole.area:
            unknown.append((name, shape.convex_hull))
            continue
        x1, y1, x2, y2 = (np.array(shape.bounds) / STRIDE + [-1, -1, 2, 2]).clip(0).astype(int)
        near = slice(y1, y2), slice(x1, x2)
        hill = _hill(shape, _CENTRES[near])
        for channel in _channels(name):
            heat[(*near, channel)] = np.maximum(heat[(*near, channel)], hill)
        own = hill > np.maximum(top[near], 0.03)
        weight = np.clip(
            24 / size, 0.25, 2
        )  # else the large ones, with their many cells, would drown the rest
        top[near][own], boxes[near][own], weights[near][own] = hill[own], shape.bounds, weight
        box_weights[near][own] = (hill * (hill > 0.25) / hill[hill > 0.25].sum() * sized)[own]
    return {
        "heat": (heat * 255).round().astype(np.uint8),
        "known": np.packbits(~_covered(unknown) | (heat > 0.03), axis=0),
        "boxes": boxes.astype(np.float16),
        "weights": np.stack([weights, box_weights], -1).astype(np.float16),
    }


def _hill(shape: shapely.Polygon, centres: np.ndarray) -> np.ndarray:
    sides = np.diff(shapely.get_coordinates(shapely.oriented_envelope(shape))[:3], axis=0)
    lengths = np.linalg.norm(sides, axis=1)
    middle = np.reshape(shape.bounds, (2, 2)).mean(0)
    along = (centres - middle) @ (sides / lengths[:, None]).T / np.maximum(_SPREAD * lengths, _LEAST_SPREAD)
    falls = (along**2).sum(-1) / 2
    return np.exp(falls.min() - falls)


def _covered(unknown: Named) -> np.ndarray:
    masks = [Image.new("1", (CELLS, CELLS)) for _ in CHANNELS]
    for name, shape in unknown:
        if len(outline := shapely.get_coordinates(shape) / STRIDE) > 2:
            for channel in _channels(name):
                ImageDraw.Draw(masks[channel]).polygon(outline.ravel().tolist(), fill=1, outline=1)
    return np.stack(masks, -1)
