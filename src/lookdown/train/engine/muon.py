"""Muon: momentum whose matrix updates are made orthogonal. In short runs it learns faster than Adam."""

from collections.abc import Sequence
from typing import Any

import torch
from timm.optim.muon import zeropower_via_newtonschulz
from torch import Tensor
from torch.optim import AdamW

_MOMENTUM, _DECAY = 0.9, 0.05
_COEFFICIENTS = [(3.4445, -4.7750, 2.0315)]


class Muon(AdamW):
    """The `matrices` get Muon, scaled to take AdamW's learning rates; the rest of `trained` gets AdamW.

    torch's and timm's own always multiply in bfloat16, which takes a second a step on processors without it.
    """

    def __init__(
        self,
        trained: Sequence[Tensor],
        matrices: Sequence[Tensor],
        rate: float,
        dtype: torch.dtype,
        others_rate: float | None = None,
    ) -> None:
        chosen = set(matrices)
        others = [weight for weight in trained if weight not in chosen]
        groups: list[dict[str, Any]] = [
            {"params": matrices, "weight_decay": _DECAY, "orthogonal": True},
            {"params": others, "weight_decay": 0.0, "lr": others_rate or rate},
        ]
        super().__init__(groups, rate, betas=(0.9, 0.99), foreach=True)
        self._dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"] if group.get("orthogonal") else ():
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(self._direction(weight), alpha=group["lr"])
                weight.grad = None  # so that AdamW passes over it
        return super().step(closure)

    def _direction(self, weight: Tensor) -> Tensor:
        assert weight.grad is not None
        momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
        self.state[weight].setdefault("step", torch.zeros(()))  # AdamW's loading looks for it
        momentum.lerp_(weight.grad, 1 - _MOMENTUM)
        ahead = weight.grad.lerp(momentum, _MOMENTUM).movedim(1, -1)  # channels last, as it lies in memory
        matrix = zeropower_via_newtonschulz(ahead.flatten(1), 5, _COEFFICIENTS, dtype=self._dtype)
        return matrix.reshape(ahead.shape).movedim(-1, 1) * (0.2 * max(matrix.shape) ** 0.5)
