"""The frozen encoder under the starter weights and under everything that is learnt from one picture."""

import hashlib
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import layer_norm
from transformers import AutoModel

from lookdown.models.runtime import kernels
from lookdown.models.runtime.batch_halving import needing_memory
from lookdown.models.runtime.hardware import Hardware, choose_hardware
from lookdown.models.runtime.pretrained import fetch_weights

ENCODER = "facebook/dinov2-small"
CELL = 16
"""The pixels of an image that one row or column of features stands for."""
LAYERS = (4, 7, 10)
"""Early ones tell textures apart, and late ones things. Those after the last are not run."""
_MEAN, _SPREAD = (123.7, 116.3, 103.5), (58.4, 57.1, 57.4)


def content_key(image: Image.Image) -> tuple[tuple[int, int], bytes]:
    """Equal for equal pixels, so that what was made of a tile can be kept."""
    return image.size, hashlib.sha1(image.tobytes(), usedforsecurity=False).digest()


class PatchEncoder:
    def __init__(self, name: str, hardware: Hardware) -> None:
        self.name, self.hardware = name, hardware
        self._network: Any = fetch_weights(AutoModel, name, hardware.dtype).to(hardware.device)
        self._positions = lru_cache(maxsize=16)(self._positions_of)
        if kernels.available(hardware):
            kernels.use_own_attention(self._network.config)
            kernels.pack_linears(self._network, hardware.dtype)
            for layer in self._network.encoder.layer:
                layer.mlp.fc1.activation, layer.mlp.activation_fn = ("gelu", [], "tanh"), nn.Identity()

    @torch.no_grad()
    @needing_memory("one tile")
    def __call__(self, image: Image.Image, layers: Sequence[int] = LAYERS) -> Tensor:
        """(row, column, feature) on the processor, with a row or column for about every `CELL` pixels."""
        columns, rows = (max(1, round(side / CELL)) for side in image.size)
        patch, embeddings = self._network.config.patch_size, self._network.embeddings
        sized = image.resize((columns * patch, rows * patch), Image.Resampling.BICUBIC)
        pixels = (torch.from_numpy(np.array(sized)[None]) - torch.tensor(_MEAN)) / torch.tensor(_SPREAD)
        tokens = embeddings.patch_embeddings(pixels.permute(0, 3, 1, 2).to(embeddings.cls_token))
        tokens = torch.cat([embeddings.cls_token, tokens], dim=1) + self._positions(rows, columns)
        kept = []
        for number, layer in enumerate(self._network.encoder.layer[: max(layers)], 1):
            tokens = layer(tokens)
            if number in layers:
                kept.append(layer_norm(tokens[0, 1:].float(), tokens.shape[-1:]))
        return torch.cat(kept, dim=-1).unflatten(0, (rows, columns)).cpu()

    def _positions_of(self, rows: int, columns: int) -> Tensor:
        patch, embeddings = self._network.config.patch_size, self._network.embeddings
        shape = torch.empty(1, 1 + rows * columns, self._network.config.hidden_size, device="meta")
        return embeddings.interpolate_pos_encoding(shape, rows * patch, columns * patch)


@lru_cache(maxsize=2)
def _loaded(name: str, hardware: Hardware) -> PatchEncoder:
    return PatchEncoder(name, hardware)


def patch_encoder(hardware: Hardware | None = None, name: str = ENCODER) -> PatchEncoder:
    """One for the whole process."""
    return _loaded(name, hardware or choose_hardware())
