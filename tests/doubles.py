"""Stand-ins whose right answers are known: objects are rectangles of pure colour."""

import numpy as np
import rasterio
from PIL import Image, ImageDraw
from scipy import ndimage

from lookdown import Box, Detection
from lookdown.core.prompts import Reply
from lookdown.models.protocols import TileResult

GROUND = (90, 110, 80)
PAINT = {"red": (255, 0, 0), "blue": (0, 0, 255), "green": (0, 255, 0), "yellow": (255, 255, 0)}
LABELS = {"red": "car", "blue": "car", "green": "person", "yellow": "truck"}


def scene(size, **boxes_by_colour):
    image = Image.new("RGB", size, GROUND)
    for colour, boxes in boxes_by_colour.items():
        for x1, y1, x2, y2 in boxes:
            ImageDraw.Draw(image).rectangle((x1, y1, x2 - 1, y2 - 1), fill=PAINT[colour])
    return image


def write_raster(path, bands, **profile):
    bands = np.moveaxis(np.asarray(bands), -1, 0) if isinstance(bands, Image.Image) else bands
    count, height, width = bands.shape
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(0.1, 0, 500_000, 0, -0.1, 6_000_000)}
    shape = {"driver": "GTiff", "width": width, "height": height, "count": count, "dtype": bands.dtype}
    with rasterio.open(path, "w", **shape | place | profile) as dataset:
        dataset.write(bands)
    return path


def _painted(image, colour):
    red, green, blue = (np.asarray(band) for band in image.split())
    near = [
        band > 215 if value else band < 40
        for band, value in zip((red, green, blue), PAINT[colour], strict=True)
    ]
    return near[0] & near[1] & near[2]


class StubDetector:
    """`scores` gives some colours another score than 0.95, such as that of a near miss."""

    name, threshold = "stub-detector", 0.5

    def __init__(self, limit=10_000, tile_side=512, aerial=True, sees=tuple(LABELS), scores=None):
        self.scores = dict.fromkeys(LABELS, 0.95) | (scores or {})
        self.limit, self.tile_side, self.aerial, self.sees = limit, tile_side, aerial, sees
        self.labels, self.calls = ("car", "person", "truck"), 0

    def detect(self, tile, labels, min_score):
        self.calls += 1
        found = [
            Detection(Box(xs.start, ys.start, xs.stop, ys.stop), LABELS[colour], self.scores[colour])
            for colour in self.sees
            if self.scores[colour] >= min_score and (mask := _painted(tile, colour)).any()
            for ys, xs in ndimage.find_objects(ndimage.label(mask)[0])
        ]
        return TileResult(found[: self.limit], saturated=len(found) >= self.limit)


class StubOutliner:
    """A box's mask is the patch of paint under its centre."""

    name, input_side = "stub-outliner", 256

    def __init__(self):
        self.windows = []

    def masks(self, image, boxes):
        self.windows.append(boxes)
        patches = ndimage.label(np.ptp(np.asarray(image), axis=2) > 140)[0]
        under = (patches[int(box.centre[1]), int(box.centre[0])] for box in boxes)
        return [(patches == number) & (number > 0) for number in under]


class StubModel:
    """Says yes if a colour, or a class of that colour, is named and in view. Else it says `words`."""

    input_side = 512

    def __init__(self, words="A field.", name="stub-model"):
        self.words, self.name, self.calls = words, name, []

    def answer(self, image, prompts):
        self.calls.append((image, list(prompts)))
        seen = [colour for colour in PAINT if _painted(image, colour).any()]
        return [self._reply(prompt, seen) for prompt in prompts]

    def _reply(self, prompt, seen):
        if not prompt.choices:
            return Reply(self.words, 0.9)
        if prompt.choices == ("yes", "no"):
            chosen = "yes" if any(f" {c}" in prompt.text or LABELS[c] in prompt.text for c in seen) else "no"
        else:
            chosen = next(
                (choice for choice in prompt.choices if choice in (*seen, self.words)), prompt.choices[0]
            )
        rest = 0.02 / (len(prompt.choices) - 1)
        return Reply(chosen, 0.98, {choice: 0.98 if choice == chosen else rest for choice in prompt.choices})


class StubSegmenter:
    """Blue is water and yellow is road. It sees them in cells of 4 pixels."""

    name, labels, tile_side = "stub-segmenter", ("water", "road", "other"), 512

    def __init__(self, slack=0):
        self.slack, self.calls = slack, 0

    def segment(self, tile, labels):
        self.calls += 1
        water, road = _painted(tile, "blue"), _painted(tile, "yellow")
        planes = [Image.fromarray(np.float32(plane)).reduce(4) for plane in (water, road, ~water & ~road)]
        return np.stack(planes)
