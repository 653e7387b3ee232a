"""Draws the random crops of a step: most around an object, since nearly all of an aerial picture is empty."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image, ImageFilter

from lookdown.core.boxes import Box
from lookdown.models.detectors.centre_point import COARSEST
from lookdown.train.detection.chips import LARGEST, Chip
from lookdown.train.detection.labelled_pictures import Marks

AROUND_OBJECTS = 0.75
_SHORTEST_CROP, _LONGEST_CROP = 128, 256
_FEW_PICTURES, _MANY_PICTURES = 100, 1000
_LEAST_VISIBLE = 0.4


class Cropper:
    def __init__(self, chips: Sequence[Chip], pictures: int) -> None:
        self._chips = chips
        # With few pictures the danger is learning them by heart; with many, it is running out of time.
        plenty = math.log(pictures / _FEW_PICTURES) / math.log(_MANY_PICTURES / _FEW_PICTURES)
        self._variety = 1 - min(max(plenty, 0), 1)
        self._owners = np.repeat(np.arange(len(chips)), [len(chip.marks.boxes) for chip in chips])
        self._boxes = np.concatenate([chip.marks.boxes for chip in chips])
        classes = np.concatenate([chip.marks.classes for chip in chips])
        lengths = (self._boxes[:, 2:] - self._boxes[:, :2]).max(1)
        # Rare classes come up more often than their share, and so do objects that are alone in a picture.
        company = np.bincount(self._owners)[self._owners] ** 0.3
        chances = np.bincount(classes)[classes] ** -0.5 / company * np.where(lengths > LARGEST, 0.1, 1)
        self._objects_so_far = np.cumsum(chances)
        self._ground_so_far = np.cumsum(
            [chip.image.width * chip.image.height * chip.marks.complete.any() + 1e-9 for chip in chips]
        )
        fitting = 1.5 * np.percentile(lengths, 90)
        self.side = int(np.clip(math.ceil(fitting / COARSEST) * COARSEST, _SHORTEST_CROP, _LONGEST_CROP))

    def draw(self, random: np.random.Generator) -> Chip:
        spread = 0.25 + 0.4 * self._variety
        span = self.side * np.exp(random.uniform(-spread, spread) + random.uniform(-0.08, 0.08, 2))
        if random.random() < AROUND_OBJECTS:
            number = _pick(self._objects_so_far, random)
            chip, box = self._chips[self._owners[number]], self._boxes[number]
            corner = box[2:] - span + random.random(2) * (span - (box[2:] - box[:2]))
        else:
            chip = self._chips[_pick(self._ground_so_far, random)]
            corner = random.random(2) * chip.image.size - span / 2
        slack = chip.image.size - span
        corner = np.clip(corner, np.minimum(slack, 0), np.maximum(slack, 0))
        window = Box(*np.round([*corner, *(corner + span)]).tolist())
        image = chip.image.crop(window).resize((self.side, self.side), Image.Resampling.BILINEAR)
        marks = chip.marks.within(window, _LEAST_VISIBLE)
        marks = marks.moved(window.x1, window.y1, self.side / window.width, self.side / window.height)
        return self._turned(self._recoloured(image, random), marks, random)

    def _turned(self, image: Image.Image, marks: Marks, random: np.random.Generator) -> Chip:
        transpose, upside_down = (random.random() < self._variety) & (random.random(2) < 0.5)
        side = self.side
        for wanted, turn, order, shift in (
            (random.random() < 0.5, Image.Transpose.FLIP_LEFT_RIGHT, [2, 1, 0, 3], [side, 0, side, 0]),
            (upside_down, Image.Transpose.FLIP_TOP_BOTTOM, [0, 3, 2, 1], [0, side, 0, side]),
            (transpose, Image.Transpose.TRANSPOSE, [1, 0, 3, 2], [0, 0, 0, 0]),
        ):
            if wanted:
                boxes, unknown = (abs(shift - part[:, order]) for part in (marks.boxes, marks.unknown))
                image, marks = image.transpose(turn), replace(marks, boxes=boxes, unknown=unknown)
        return Chip(image, marks)

    def _recoloured(self, image: Image.Image, random: np.random.Generator) -> Image.Image:
        strength = 0.4 + 0.6 * self._variety
        if random.random() < 0.2 * self._variety:
            image = image.filter(ImageFilter.GaussianBlur(random.uniform(0.3, 1)))
        contrast, gamma = np.exp(strength * random.uniform(-0.4, 0.4, 2))
        tints = np.exp(self._variety * random.uniform(-0.08, 0.08, (3, 1)))
        levels = (
            (np.linspace(0, 1, 256) ** gamma - 0.45) * contrast + 0.45 + strength * random.uniform(-0.1, 0.1)
        )
        return image.point(np.clip(255 * levels * tints, 0, 255).round().astype(int).ravel().tolist())


def _pick(chances_so_far: np.ndarray, random: np.random.Generator) -> int:
    return int(np.searchsorted(chances_so_far, random.random() * chances_so_far[-1]))
