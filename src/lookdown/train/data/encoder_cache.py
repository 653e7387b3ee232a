"""Makes a frozen image encoder see each picture once."""

import hashlib
from typing import Any

import psutil
import torch
from cachetools import LRUCache
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only

_SHARE_OF_MEMORY = 0.15


def remember_outputs(encoder: nn.Module) -> None:
    room = psutil.virtual_memory().total * _SHARE_OF_MEMORY
    known: LRUCache[bytes, Any] = LRUCache(room, lambda output: sum(t.nbytes for t in _tensors(output)))
    encode = encoder.forward

    def forward(*arguments: Any, **options: Any) -> Any:
        given, digest = _tensors((arguments, options)), hashlib.sha256()
        for tensor in given:
            digest.update(repr(tensor.shape).encode())
            digest.update(tensor.cpu().flatten().view(torch.uint8).numpy().data)
        if (output := known.get(digest.digest())) is None:
            with torch.no_grad(), torch.autocast(given[0].device.type, enabled=False):
                output = _copied(encode(*arguments, **options), torch.device("cpu"))
            if known.getsizeof(output) <= room:
                known[digest.digest()] = output
        return _copied(output, given[0].device)

    encoder.forward = forward


def _tensors(nest: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(nest) if isinstance(leaf, Tensor)]


def _copied(output: Any, device: torch.device) -> Any:
    """Callers change what they are given, and what validation made cannot take part in a backward pass."""
    return tree_map_only(Tensor, lambda tensor: tensor.to(device, copy=True), output)
