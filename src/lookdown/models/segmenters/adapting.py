"""Lets a tile correct a segmenter: cells that look alike there are given like chances."""

import torch
from torch import Tensor

_DIRECTIONS, _RIDGE, _OF_THE_TILE = 64, 0.05, 0.7


def main_features(encoded: Tensor, colour: Tensor) -> Tensor:
    """(cell, feature): the ways in which the tile's cells differ most, their colours, and a constant."""
    encoded = encoded - encoded.mean(0)
    basis = torch.randn(encoded.shape[1], _DIRECTIONS, generator=torch.Generator().manual_seed(0))
    for _ in range(2):
        basis = torch.linalg.qr(encoded.T @ (encoded @ basis)).Q
    return torch.cat([encoded @ basis / 10, colour, torch.full((len(colour), 1), 3.0)], dim=1)


def adapted(chances: Tensor, features: Tensor) -> Tensor:
    """(cell, class). A linear rule is fitted to them, in which the surest cells count most."""
    weighted = features * chances.amax(1, keepdim=True) ** 2 / len(features)
    gram = weighted.T @ features + _RIDGE * torch.eye(features.shape[1])
    fitted = (features @ torch.linalg.solve(gram, weighted.T @ chances)).clamp(0, 1)
    mixed = torch.lerp(chances, fitted, _OF_THE_TILE)
    return mixed / mixed.sum(1, keepdim=True)
