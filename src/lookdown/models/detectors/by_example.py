"""Finds what looks like a few marked boxes, by a frozen encoder's features and no training.

A class's template is its examples' mean feature, weighted against what is common in the picture
(linear discriminant analysis). Objects are the peaks of its response.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import avg_pool2d, grid_sample, interpolate, max_pool2d
from torchvision.ops import nms

from lookdown.core.boxes import Box, Corners, Detection
from lookdown.core.errors import LookdownError
from lookdown.core.examples import Example
from lookdown.models.protocols import DetectorTraits, TileResult
from lookdown.models.runtime.patch_encoder import ENCODER, patch_encoder

NAME = f"{ENCODER}, by example"
TILE, OBJECT_SIDE = 448, 42
_SHRINKAGE, _MATCH = 40.0, 0.7


class MarkedTile(NamedTuple):
    image: Image.Image
    examples: Sequence[Example]
    boxes: Corners
    """Theirs, in its pixels."""

    @property
    def centres(self) -> Tensor:
        return torch.from_numpy(self.boxes).unflatten(1, (2, 2)).mean(1)


def zoom_for(side: float) -> float:
    """In steps, so that one more example seldom changes it."""
    return float(2 ** (round(2 * math.log2(OBJECT_SIDE / side)) / 2))


def _colours(image: Image.Image, points: Tensor) -> Tensor:
    small = image.resize((56, 56), Image.Resampling.BOX)
    places = (points / torch.tensor(image.size) * 56).int().clamp(0, 55).tolist()
    return torch.tensor([small.getpixel(place) for place in places]).reshape(-1, 3).float()


class LookAlikes(DetectorTraits):
    name, threshold, aerial, multi_scale, same_object = NAME, 0.5, True, False, 0.25

    def __init__(self, tiles: Sequence[MarkedTile], zoom: float, ground_resolution: float | None) -> None:
        self._zoom, self.tile_side, self.ground_resolution = zoom, round(TILE / zoom), ground_resolution
        self._examples = [one for tile in tiles for one in tile.examples]
        self._names = list(dict.fromkeys(one.name for one in self._examples))
        self.labels = tuple(self._names) if all(self._names) else None
        grids = [self._features(tile.image) for tile in tiles]
        common = torch.cat([grid.flatten(0, 1) for grid in grids])
        self._mean, spread = common.mean(0), common.std(0, correction=0)
        self._spread = spread + 0.1 * spread.mean() + 1e-6
        common = (common - self._mean) / self._spread
        self._white = torch.linalg.inv(common.T @ common / len(common) + _SHRINKAGE * torch.eye(len(spread)))
        self._marked = torch.cat(
            [
                self._at(grid, tile.centres, tile.image)
                for tile, grid in zip(tiles, grids, strict=True)
                if tile.examples
            ]
        )
        self._colours = torch.cat([_colours(tile.image, tile.centres) for tile in tiles])
        self._templates = [self._template(name) for name in self._names]

    def _template(self, name: str) -> tuple[Tensor, float]:
        own = [n for n, one in enumerate(self._examples) if one.name == name and not one.counter]
        templates = self._marked[own] @ self._white
        responses, count = templates @ self._marked[own].T, len(own)
        mean = responses.mean()
        if mean <= 0:
            raise LookdownError("the examples do not stand out from the rest of the image")
        held = (responses.sum() - responses.trace()) / (count * (count - 1)) if count > 1 else 0.7 * mean
        side = float(torch.tensor([self._examples[n].box.area for n in own]).median().sqrt())
        return templates.mean(0) / max(held, 0.4 * mean), side

    def detect(self, tile: Image.Image, labels: Sequence[str], min_score: float) -> TileResult:
        grid, found = self._features(tile), []
        for name, (template, side) in zip(self._names, self._templates, strict=True):
            response = ((grid - self._mean) / self._spread @ template)[None, None]
            response = interpolate(response, scale_factor=2, mode="bicubic")[0]
            scores = torch.sigmoid((response[0] - _MATCH) * 10)
            peaks = (max_pool2d(response, 3, 1, 1) == response)[0] & (scores >= min_score)
            centres = (peaks.nonzero().flip(1) + 0.5) * tile.width / response.shape[2]
            boxes, scores = torch.cat([centres - side / 2, centres + side / 2], 1), scores[peaks]
            wins = self._wins(name, self._at(grid, centres, tile), _colours(tile, centres))
            for n in nms(boxes, scores, 0.2).tolist():
                if wins[n]:
                    found.append(Detection(Box(*boxes[n].tolist()), name or labels[0], float(scores[n])))
        return TileResult(found)

    def rejected(self, tile: MarkedTile) -> list[Example]:
        wins = self._wins(
            self._names[0],
            self._at(self._features(tile.image), tile.centres, tile.image),
            _colours(tile.image, tile.centres),
        )
        return [one for one, is_alike in zip(tile.examples, wins, strict=True) if not is_alike]

    def _wins(self, name: str, features: Tensor, colours: Tensor) -> Tensor:
        """Which are more like the class than like any other class, or any of its counter-examples."""
        kinds = [
            [n for n, one in enumerate(self._examples) if one[1:] == (each, False)] for each in self._names
        ]
        kinds += [[n] for n, one in enumerate(self._examples) if one[1:] == (name, True)]
        means = torch.stack([self._marked[rows].mean(0) for rows in kinds])
        alike = features @ self._white @ means.T / (means @ self._white * means).sum(1).sqrt()
        alike = alike / (features @ self._white * features).sum(1, keepdim=True).sqrt()
        alike -= torch.stack([torch.cdist(colours, self._colours[rows]).amin(1) for rows in kinds], 1) / 255
        return alike.argmax(1) == self._names.index(name)

    def _at(self, grid: Tensor, points: Tensor, tile: Image.Image) -> Tensor:
        places = (points / torch.tensor(tile.size) * 2 - 1)[None, None].float()
        features = grid_sample(grid.movedim(-1, 0)[None], places, "bilinear", "border", False)[0, :, 0].T
        return (features - self._mean) / self._spread

    def _features(self, tile: Image.Image) -> Tensor:
        size = max(1, round(tile.width * self._zoom)), max(1, round(tile.height * self._zoom))
        grid = patch_encoder()(tile.resize(size, Image.Resampling.BICUBIC))
        return (grid + avg_pool2d(grid.movedim(-1, 0), 3, 1, 1, count_include_pad=False).movedim(0, -1)) / 2
