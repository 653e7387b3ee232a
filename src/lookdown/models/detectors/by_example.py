"""Finds what looks like a few marked boxes, by a frozen encoder's features and no training.

The template is the examples' mean feature, weighted against what is common in the picture
(linear discriminant analysis). Objects are the peaks of its response.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from statistics import median
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import avg_pool2d, layer_norm, max_pool2d, pad
from transformers import AutoModel

from lookdown.core.boxes import Box, Detection
from lookdown.core.errors import LookdownError
from lookdown.imagery import Picture
from lookdown.models.protocols import DetectorTraits, TileResult
from lookdown.models.runtime import kernels
from lookdown.models.runtime.batch_halving import needing_memory
from lookdown.models.runtime.hardware import choose_hardware
from lookdown.models.runtime.pretrained import fetch_weights

ENCODER = "facebook/dinov2-small"
OBJECT_PATCHES, TILE_PATCHES = 3, 24
SHRINKAGE = 20.0
MATCH = 0.72
"""A peak counts from this share of the response that an example gives to the other examples' template."""
SMALLEST_EXAMPLE, MAX_EXAMPLES = 4, 50
_MEAN, _SPREAD = (123.7, 116.3, 103.5), (58.4, 57.1, 57.4)


class PatchEncoder:
    def __init__(self, name: str) -> None:
        self._hardware = hardware = choose_hardware()
        self._network: Any = fetch_weights(AutoModel, name, hardware.dtype).to(hardware.device)
        self.name, self.patch = name, self._network.config.patch_size
        if kernels.available(hardware):
            kernels.pack_linears(self._network, hardware.dtype)

    @torch.inference_mode()
    @needing_memory("one tile")
    def __call__(self, image: Image.Image) -> Tensor:
        """(row, column, feature): a middle layer for texture, and the last for what things are."""
        pixels = (torch.from_numpy(np.array(image)[None]) - torch.tensor(_MEAN)) / torch.tensor(_SPREAD)
        pixels = pixels.permute(0, 3, 1, 2).to(self._hardware.device, self._hardware.dtype)
        states = self._network(pixels, output_hidden_states=True).hidden_states
        layers = (states[len(states) * 2 // 5][:, 1:].float(), states[-1][:, 1:].float())
        features = torch.cat([layer_norm(layer, layer.shape[-1:]) for layer in layers], dim=-1)
        grid = features.unflatten(1, (image.height // self.patch, -1)).cpu()
        # Blended with their neighbours, so that the two ends of an object do not make two peaks.
        near = avg_pool2d(grid.movedim(-1, 1), 3, 1, 1, count_include_pad=False).movedim(1, -1)
        return (grid + near)[0] / 2


@lru_cache(maxsize=1)
def _encoder(name: str) -> PatchEncoder:
    return PatchEncoder(name)


class ExampleDetector(DetectorTraits):
    labels: tuple[str, ...] | None = None
    threshold, aerial, multi_scale = 0.5, True, False
    same_object = 0.25
    caveat = "These are look-alikes of the marked examples: check the boxes, and mark one that was missed."

    def __init__(self, picture: Picture, examples: Sequence[Box], encoder: str = ENCODER) -> None:
        if not 1 <= len(examples) <= MAX_EXAMPLES:
            raise LookdownError(f"mark from 1 to {MAX_EXAMPLES} examples; three or so do well")
        side = median(math.sqrt(box.area) for box in examples)
        if side < SMALLEST_EXAMPLE:
            raise LookdownError(
                f"{picture.name}: examples under {SMALLEST_EXAMPLE} px are too small to match"
            )
        for box in examples:
            picture.require_data(box)
        self._encode = _encoder(encoder)
        self.name = f"{encoder}, by example"
        self._step = side / OBJECT_PATCHES  # the picture's pixels in one patch
        self.tile_side = round(TILE_PATCHES * self._step)
        place = picture.georeference
        self.ground_resolution = max(place.resolution(*examples[0].centre)) if place else None
        # Features depend on how much is seen around them, so the examples are seen in tiles too.
        tiles = [_square(picture, box, self.tile_side) for box in examples]
        grids = [self._features(picture.read(tile).image) for tile in tiles]
        marked = list(map(_under, examples, tiles, grids))
        background = [grid.flatten(0, 1) for grid in (*grids, *self._surroundings(picture, examples[0]))]
        self._weights, self._offset = _template(marked, torch.cat(background))

    def detect(self, tile: Image.Image, labels: Sequence[str], min_score: float) -> TileResult:
        response = self._features(tile) @ self._weights - self._offset
        scores = torch.sigmoid((response - MATCH) * 10)
        peaks = (max_pool2d(response[None], 3, 1, 1)[0] == response) & (scores >= min_score)
        padded, nudges = pad(response, (1, 1, 1, 1)), torch.tensor([-1.0, 0, 1])
        found = []
        for row, column in peaks.nonzero().tolist():
            near = (padded[row : row + 3, column : column + 3] - response[row, column] / 2).clamp(min=1e-6)
            x = (column + 0.5 + (near.sum(0) @ nudges / near.sum()).item()) * tile.width / response.shape[1]
            y = (row + 0.5 + (near.sum(1) @ nudges / near.sum()).item()) * tile.height / response.shape[0]
            half = self._step * OBJECT_PATCHES / 2  # square, as an object may lie any way round
            found.append(
                Detection(Box(x - half, y - half, x + half, y + half), labels[0], scores[row, column].item())
            )
        return TileResult(found)

    def _features(self, tile: Image.Image) -> Tensor:
        width, height = (max(1, round(side / self._step)) * self._encode.patch for side in tile.size)
        return self._encode(tile.resize((width, height), Image.Resampling.BICUBIC))

    def _surroundings(self, picture: Picture, example: Box) -> list[Tensor]:
        """The features of up to nine tiles around an example, where the picture surely has data."""
        side = self.tile_side
        x1, y1, x2, y2 = map(int, _square(picture, example, 3 * side))
        corners = product(range(x1, x2, side), range(y1, y2, side))
        windows = [picture.read(Box(x, y, x + side, y + side)) for x, y in corners]
        return [self._features(window.image) for window in windows if window.valid_share]


def _square(picture: Picture, around: Box, side: int) -> Box:
    """As nearly centred on the box as the picture's edges allow."""
    x, y = (
        max(0, min(round(c - side / 2), end - side))
        for c, end in zip(around.centre, picture.size, strict=True)
    )
    return picture.clip(Box(x, y, x + side, y + side))


def _under(box: Box, tile: Box, grid: Tensor) -> Tensor:
    """The features of the patch at the box's centre, and then of those around it."""
    x, y = box.centre
    row, column = (
        int((y - tile.y1) / tile.height * grid.shape[0]),
        int((x - tile.x1) / tile.width * grid.shape[1]),
    )
    near = grid[max(0, row - 1) : row + 2, max(0, column - 1) : column + 2].flatten(0, 1)
    return torch.cat([grid[row, column][None], near])


def _template(marked: Sequence[Tensor], background: Tensor) -> tuple[Tensor, Tensor]:
    """Weights and an offset that give the background 0, and an unseen example about 1."""
    mean, spread = background.mean(0), background.std(0, correction=0)
    spread = spread + 0.1 * spread.mean() + 1e-6
    common, marked = (background - mean) / spread, [(near - mean) / spread for near in marked]
    covariance = common.T @ common / len(common) + SHRINKAGE * torch.eye(len(mean))
    templates = torch.linalg.solve(covariance, torch.stack([near[0] for near in marked]).T).T
    responses = torch.stack([(near @ templates.T).amax(0) for near in marked])
    count = len(marked)
    own = responses.mean()
    # An example answers to its own template far more than a new object would.
    held_out = (responses.sum() - responses.trace()) / (count * (count - 1)) if count > 1 else 0.7 * own
    if own <= 0:
        raise LookdownError("the examples do not stand out from the rest of the image")
    weights = templates.mean(0) / spread / max(held_out, 0.4 * own)
    return weights, weights @ mean
