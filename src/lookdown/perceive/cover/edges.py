"""Moves the edges between classes from where a model's cells end to where the colours change."""

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.nn.functional import interpolate, pad

_REACHES = (1, 2, 4)
_ROUNDS = 3
_STEPS = [(dy * far, dx * far) for far in _REACHES for dy in (-1, 0, 1) for dx in (-1, 0, 1) if dy or dx]
_NOISE = 4.0
"""A difference of colour, in 8-bit levels, that says nothing."""
MARGIN = max(_REACHES) * _ROUNDS
"""How many pixels away another can change a pixel's chances."""


def resized(chances: Tensor, size: tuple[int, int]) -> Tensor:
    return interpolate(chances[None], size[::-1], mode="bilinear")[0]


def snapped(chances: Tensor, image: Image.Image) -> Tensor:
    """(class, row, column) at the image's size. Each pixel takes after its neighbours of like colour."""
    colours: NDArray[np.uint8] = np.array(image)
    guide = torch.from_numpy(colours).permute(2, 0, 1).float()
    gaps = torch.stack([(other - guide).abs().mean(0) for other in _neighbours(guide)])
    weights = (-gaps / (0.25 * gaps.mean(0) + _NOISE / 4)).softmax(0)
    chances = resized(chances, image.size)
    for _ in range(_ROUNDS):
        around, chances = _neighbours(chances), torch.zeros_like(chances)
        for weight, other in zip(weights, around, strict=True):
            chances.addcmul_(weight, other)
    return chances


def _neighbours(planes: Tensor) -> list[Tensor]:
    far, (height, width) = max(_REACHES), planes.shape[1:]
    padded = pad(planes, (far,) * 4, mode="replicate")
    return [padded[:, far + dy :, far + dx :][:, :height, :width] for dy, dx in _STEPS]
