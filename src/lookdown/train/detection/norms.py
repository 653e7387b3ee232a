"""Batch norm over groups of a fixed size, so that a crop's loss does not depend on how a batch is split."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn


def normalise_in_groups(network: nn.Module, size: int) -> None:
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.forward = partial(_in_groups, module.forward, size)  # type: ignore[method-assign]


def _in_groups(normalise: Callable[[Tensor], Tensor], size: int, features: Tensor) -> Tensor:
    return (
        normalise(features) if len(features) <= size else torch.cat([*map(normalise, features.split(size))])
    )
