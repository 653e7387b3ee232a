"""How far a tile lies from what a network learnt.

A tile's signature is the mean and spread of each channel before each batch norm, beside those of training.
Its distance is that to the nearest signature of a training tile. One of zeros stands for training's average.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

KNOWN_TILES = 64
LIMIT_FROM_THE_AVERAGE = 0.35
"""For a folder that keeps no signatures. It errs towards doubt."""
_FARTHEST = 4.0
"""Of one channel. One that never fired in training would else outweigh all the others."""


def norms_in(*layers: nn.Module) -> list[nn.BatchNorm2d]:
    return [one for layer in layers for one in layer.modules() if isinstance(one, nn.BatchNorm2d)]


@contextmanager
def signing(norms: Iterable[nn.BatchNorm2d], pixels: Tensor) -> Iterator[list[Tensor]]:
    """Fills with the parts of the signature of `pixels`, which lead the batch. Black ones are no data."""
    parts: list[Tensor] = []
    sign = partial(_sign, parts, (pixels.sum(-1) > 0)[None, None].float())
    with ExitStack() as stack:
        for norm in norms:
            stack.enter_context(norm.register_forward_pre_hook(sign))
        yield parts


def distance(signature: Tensor, known: Tensor) -> float:
    return (known - signature).square().mean(1).min().sqrt().item()


def _sign(parts: list[Tensor], has_data: Tensor, norm: nn.BatchNorm2d, inputs: tuple[Tensor]) -> None:
    assert norm.running_mean is not None and norm.running_var is not None
    features = inputs[0][0]
    step = max(1, min(features.shape[1:]) // 48)
    features = features[:, ::step, ::step].float()
    weights = interpolate(has_data, features.shape[1:])[0]
    weights = weights / weights.sum().clamp(min=1)
    mean = (features * weights).sum((1, 2))
    variance = ((features - mean[:, None, None]).square() * weights).sum((1, 2)) + norm.eps
    learnt = norm.running_var + norm.eps
    gaps = torch.cat([(mean - norm.running_mean) / learnt.sqrt(), (variance / learnt).log() / 2])
    parts.append(gaps.clamp(-_FARTHEST, _FARTHEST))
