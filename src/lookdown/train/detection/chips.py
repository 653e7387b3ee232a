"""Pieces of the training pictures, held in memory at the network's scale."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from lookdown.core.boxes import Box
from lookdown.imagery import open_picture
from lookdown.models.detectors.centre_point import TILE
from lookdown.perceive.tiling import OVERLAP, STRETCH, ZOOMS, tiles
from lookdown.train.detection.labelled_pictures import LabelledPicture, Marks

CHIP_SIDE = 2048
LARGEST = 192
"""Longer objects are learnt from a reduced view, which is where the scan will meet them."""
_SMALLEST_FROM_AFAR = 10
_SAMPLE_SIDE = 640


@dataclass(frozen=True)
class Chip:
    image: Image.Image
    marks: Marks
    from_afar: bool = False


def chips_of(scene: LabelledPicture, zoom: float) -> Iterator[Chip]:
    """The views that the scan will take of it: at full detail and, if it is large, from further off."""
    longest = max(scene.region.width, scene.region.height)
    with open_picture(scene.path) as picture:
        for reduction in ZOOMS:
            scale = zoom / reduction
            for tile in tiles(scene.region, CHIP_SIDE / scale, TILE * OVERLAP / scale):
                size = max(1, round(tile.width * scale)), max(1, round(tile.height * scale))
                window = picture.read(tile, max(size))
                if window.valid_share == 0:
                    continue
                marks = scene.marks.within(tile, 0.5)
                marks = marks.moved(tile.x1, tile.y1, size[0] / tile.width, size[1] / tile.height)
                if reduction > 1:
                    marks = marks.only(marks.sides >= _SMALLEST_FROM_AFAR)
                yield Chip(window.image.resize(size, Image.Resampling.BILINEAR), marks, reduction > 1)
            if longest * scale <= TILE * STRETCH:
                return


def sample_tiles(chips: Sequence[Chip], count: int, random: np.random.Generator) -> list[Image.Image]:
    """At most `count`, at full detail and unchanged."""
    close = (chip.image for chip in chips if not chip.from_afar)
    places = [(image, tile) for image in close for tile in tiles(Box(0, 0, *image.size), _SAMPLE_SIDE, 0)]
    return [places[n][0].crop(places[n][1]) for n in random.permutation(len(places))[:count]]
