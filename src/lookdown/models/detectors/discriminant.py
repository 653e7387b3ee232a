"""Compares the encoder's features by what is rare in a picture (linear discriminant analysis)."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate

from lookdown.models.runtime.patch_encoder import CELL

_LAYER_WEIGHTS = (0.6, 0.6, 1.0)
_BLEND = 0.35
"""The share of a cell's neighbours in its feature, so that an object's two ends do not make two peaks."""
_SHRINKAGE, _GROUND_CELLS = 50.0, 600


def features_at(grid: Tensor, points: Tensor) -> Tensor:
    """Blended and interpolated, as `Discriminant.response` is. `points` are in the image's pixels."""
    places = points.float() / CELL - 0.5
    cells = places.floor()[..., None] + torch.arange(-1, 3)
    gaps = (cells - places[..., None]).abs()
    own, near = (1 - gaps).clamp(min=0), (2 - gaps).clamp(0, 1) / 3
    weights = sum(
        share * one[:, 1, :, None] * one[:, 0, None] for share, one in ((1 - _BLEND, own), (_BLEND, near))
    )
    columns, rows = (cells[:, n].long().clamp(0, grid.shape[1 - n] - 1) for n in (0, 1))
    return torch.einsum("nyx,nyxf->nf", weights, grid[rows[:, :, None], columns[:, None]].float())


class Discriminant:
    def __init__(self, grids: Sequence[Tensor]) -> None:
        cells, draw = sum(grid[..., 0].numel() for grid in grids), torch.Generator().manual_seed(0)
        samples = []
        for grid in grids:
            spots = torch.rand(_GROUND_CELLS * grid[..., 0].numel() // cells + 1, 2, generator=draw)
            samples.append(features_at(grid, spots * torch.tensor(grid.shape[1::-1]) * CELL))
        ground = torch.cat(samples)
        self._mean, spread = ground.mean(0), ground.std(0)
        layers = torch.tensor(_LAYER_WEIGHTS).repeat_interleave(len(spread) // len(_LAYER_WEIGHTS))
        self._scale = layers / (spread + 0.1 * spread.mean() + 1e-3)
        self._ground = ground = (ground - self._mean) * self._scale
        # Inverted over the cells, which are fewer than the features.
        self._inverse = torch.linalg.inv(
            ground @ ground.T + len(ground) * _SHRINKAGE * torch.eye(len(ground))
        )

    def described(self, grid: Tensor, points: Tensor) -> Tensor:
        """Ordinary ground is about 0."""
        return (features_at(grid, points) - self._mean) * self._scale

    def templates(self, described: Tensor) -> Tensor:
        """Without the ways in which the ground varies anyway."""
        return described - described @ self._ground.T @ self._inverse @ self._ground

    def likeness(self, first: Tensor, second: Tensor) -> Tensor:
        """Of each pair, from -1 to 1."""
        ours, theirs = self.templates(first), self.templates(second)
        lengths = (ours * first).sum(1, keepdim=True) * (theirs * second).sum(1)
        return ours @ second.T / lengths.clamp(min=1e-6).sqrt()

    def response(self, grid: Tensor, template: Tensor, size: Sequence[int]) -> Tensor:
        """Each place's description times the template, as a map of `size` rows and columns."""
        weights = template * self._scale
        own = (grid.float() @ weights - self._mean @ weights)[None, None]
        blended = own.lerp(avg_pool2d(own, 3, 1, 1, count_include_pad=False), _BLEND)
        return interpolate(blended, tuple(size), mode="bicubic")[0, 0]
