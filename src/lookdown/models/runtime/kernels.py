"""Swaps a model's layers for faster equivalents on x86 processors."""

import ctypes
import math
import platform
from itertools import pairwise, zip_longest
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from torch.nn.utils import fuse_conv_bn_weights
from torch.utils._pytree import tree_map_only
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from lookdown.models.runtime.hardware import Hardware, cpu_has_bfloat16

ATTENTION = "lookdown"
_USUAL_ROWS = 512
_WEIGHTS_IN_A_PART = 4 << 20  # few enough that malloc reuses their room
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_FEW_PAIRS, _TOO_MANY_PAIRS = 40_000, 4_000_000


def available(hardware: Hardware) -> bool:
    x86 = torch.cpu.get_capabilities().get("architecture") == "x86_64"
    return (
        hardware.on_cpu and x86 and torch.backends.mkldnn.is_available() and hardware.dtype != torch.float16
    )


def _computed_in(dtype: torch.dtype) -> torch.dtype:
    """oneDNN has no bfloat16 products for AVX2, and emulates them slowly on plain AVX-512."""
    return torch.float32 if dtype == torch.bfloat16 and not cpu_has_bfloat16() else dtype


def keep_freed_memory() -> None:
    """glibc hands each layer's buffers back to the system, and faults them in again for the next layer."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 128 << 20)
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 32 << 20)


class PackedLinear(nn.Module):
    """A linear layer whose weights are laid out once for oneDNN. It returns the precision it is given.

    For its first `patience` uses it reads the weights as they are stored, a little more slowly. That spares
    a short run the time and the memory of a second copy. It always does so with bfloat16 weights on a CPU
    that cannot multiply them.
    """

    def __init__(self, linear: nn.Linear, dtype: torch.dtype, patience: int = 0) -> None:
        super().__init__()
        self.weight, self._dtype = linear.weight.detach(), _computed_in(dtype)
        self._patience = patience if self.weight.dtype != dtype or dtype == self._dtype else math.inf
        self.bias = None if linear.bias is None else linear.bias.detach().to(self._dtype)
        self.activation: tuple[str, list[float], str] = ("none", [], "")
        self._lay_out_if_due()

    def forward(self, x: Tensor) -> Tensor:
        self._lay_out_if_due()
        product = self._product if self.weight.is_mkldnn else self._product_in_parts
        return product(x.to(self._dtype), self.weight, self.bias).to(x.dtype)

    def _lay_out_if_due(self) -> None:
        if self._patience <= 0 and not self.weight.is_mkldnn:
            self.weight = torch.ops.mkldnn._reorder_linear_weight(self.weight.to(self._dtype), _USUAL_ROWS)

    def _product(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, *self.activation)

    def _product_in_parts(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        self._patience -= 1
        rows = _WEIGHTS_IN_A_PART // weight.shape[1]
        parts = zip_longest(weight.split(rows), () if bias is None else bias.split(rows))
        return torch.cat([self._product(x, part.to(self._dtype), offsets) for part, offsets in parts], -1)


def pack_linears(root: nn.Module, dtype: torch.dtype, patience: int = 0) -> None:
    keep_freed_memory()
    # A list of the old layers too would keep all their weights alive until the end.
    for parent in [module for module in root.modules() if type(module) is not nn.Linear]:
        if isinstance(parent, nn.MultiheadAttention):  # it reads its layers' weights directly
            continue
        for name, child in parent.named_children():
            if type(child) is nn.Linear:
                setattr(parent, name, PackedLinear(child, dtype, patience))
        _fuse_gelu(parent)


def _fuse_gelu(mlp: Any) -> None:
    """In the MLP of CLIP and SigLIP towers, where a separate GELU costs half as much as the product."""
    activation = getattr(getattr(mlp, "config", None), "hidden_act", None)
    layers = {name for name, _ in mlp.named_children()}
    if activation == "gelu_pytorch_tanh" and layers == {"fc1", "activation_fn", "fc2"}:
        mlp.fc1.activation, mlp.activation_fn = ("gelu", [], "tanh"), nn.Identity()


def _attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    **options: Any,
) -> tuple[Tensor, None]:
    """Attention a head at a time on oneDNN, which beats torch's fused kernel at middling lengths."""
    causal = options.get("is_causal", getattr(module, "is_causal", True))
    unusual_mask = causal is not False if attention_mask is None else attention_mask.dtype == torch.bool
    scale, pairs = options.get("scaling") or query.shape[-1] ** -0.5, query.shape[2] * key.shape[2]
    if unusual_mask or len(query) > 1:
        return sdpa_attention_forward(module, query, key, value, attention_mask, **options)
    if torch.is_autocast_enabled("cpu") and attention_mask is not None and pairs < _TOO_MANY_PAIRS:
        return _attention_to_train(query * scale, key, value, attention_mask), None
    emulated = query.dtype != _computed_in(query.dtype)
    if query.requires_grad or emulated or not _FEW_PAIRS < pairs < _TOO_MANY_PAIRS:
        mixed = scaled_dot_product_attention(query, key, value, attention_mask, scale=scale, enable_gqa=True)
        return mixed.transpose(1, 2).contiguous(), None
    groups = (query[0] * scale).contiguous().unflatten(0, (key.shape[1], -1))  # the heads that share a key
    heads = []
    for queries, keys, values in zip(groups, key[0].contiguous(), value[0].mT.contiguous(), strict=True):
        scores = _product(queries, keys)
        if attention_mask is not None:
            scores += attention_mask[0]
        heads.append(_product(torch.softmax(scores, -1, out=scores), values).transpose(0, 1))
    return torch.cat(heads, dim=1)[None], None


def _attention_to_train(query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
    """In bfloat16, plain products and their gradients take a third of the time of torch's fused kernel."""
    heads, rows = query.shape[1:3]
    scores = (query.reshape(key.shape[1], -1, key.shape[-1]) @ key[0].mT).view(heads, rows, -1)
    weights = (scores + mask[0].to(scores.dtype)).softmax(-1).view(key.shape[1], -1, key.shape[2])
    return (weights @ value[0]).view(1, heads, rows, -1).transpose(1, 2).contiguous()


def _product(rows: Tensor, others: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(rows, others, None, "none", [], "")


AttentionInterface.register(ATTENTION, _attention)
AttentionMaskInterface.register(ATTENTION, sdpa_mask)


def use_own_attention(config: Any) -> None:
    if config._attn_implementation == "sdpa":
        config._attn_implementation = ATTENTION


class PackedConv(nn.Module):
    """A convolution and the frozen batch norm after it, as one oneDNN call."""

    def __init__(self, conv: Any, norm: Any, dtype: torch.dtype) -> None:
        super().__init__()
        weight, bias = fuse_conv_bn_weights(
            conv.weight, conv.bias, norm.running_mean, norm.running_var, 1e-5, norm.weight, norm.bias
        )
        dtype = _computed_in(dtype)
        self.shape = (conv.padding, conv.stride, conv.dilation, conv.groups)
        folded = weight.detach().to(dtype).contiguous(memory_format=torch.channels_last)
        self.weight = torch.ops.mkldnn._reorder_convolution_weight(
            folded, *self.shape, [1, conv.in_channels, 64, 64]
        )
        self.bias = bias.detach().to(dtype)

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(self.bias.dtype).contiguous(memory_format=torch.channels_last)
        return torch.ops.mkldnn._convolution_pointwise(x, self.weight, self.bias, *self.shape, "none", [], "")


def speed_up_resnet(resnet: nn.Module, dtype: torch.dtype) -> None:
    for parent in list(resnet.modules()):
        for (conv_name, conv), (norm_name, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d) and type(norm).__name__.endswith("FrozenBatchNorm2d"):
                setattr(parent, conv_name, PackedConv(conv, norm, dtype))
                setattr(parent, norm_name, nn.Identity())
    resnet.register_forward_hook(lambda _, __, maps: tree_map_only(Tensor, Tensor.float, maps))
