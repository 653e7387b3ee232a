"""Mixed precision for networks that train: products in bfloat16 where that is fast, the rest in float32."""

from typing import Any

import torch
from torch import Tensor, nn

from lookdown.models.runtime import kernels
from lookdown.models.runtime.hardware import Hardware, cpu_has_bfloat16


def product_precision(hardware: Hardware) -> torch.dtype:
    # float16 would need loss scaling, and overflows in models that were not trained for it.
    fast = hardware.dtype == torch.bfloat16 and (cpu_has_bfloat16() or not hardware.on_cpu)
    return torch.bfloat16 if fast else torch.float32


def mixed_precision(hardware: Hardware) -> torch.autocast:
    return torch.autocast(hardware.device.type, torch.bfloat16, product_precision(hardware) == torch.bfloat16)


class _FrozenProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, layer: "FrozenLinear") -> Tensor:
        context.layer = layer
        return layer.ahead(inputs)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.layer.back(gradient.contiguous()), None


class FrozenLinear(nn.Module):
    """A linear layer that passes gradients on but takes none, laid out for oneDNN in both directions."""

    def __init__(self, linear: nn.Linear, dtype: torch.dtype, training: bool) -> None:
        super().__init__()
        self.dtype, self.ahead = dtype, kernels.PackedLinear(linear, dtype)
        if training:
            transposed = nn.Linear(linear.out_features, linear.in_features, bias=False, device="meta")
            transposed.weight = nn.Parameter(linear.weight.detach().T.contiguous())
            self.back = kernels.PackedLinear(transposed, dtype)

    def forward(self, inputs: Tensor) -> Tensor:
        return _FrozenProduct.apply(inputs.to(self.dtype), self)


def speed_up_frozen(root: nn.Module, hardware: Hardware, training: bool) -> None:
    """Swap every linear layer under `root` that is frozen."""
    if not kernels.available(hardware):
        return
    for parent in list(root.modules()):
        for name, child in parent.named_children():
            if type(child) is nn.Linear and not child.weight.requires_grad:
                setattr(parent, name, FrozenLinear(child, product_precision(hardware), training))
