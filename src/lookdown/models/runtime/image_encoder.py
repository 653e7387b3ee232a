"""A frozen image encoder: any vision backbone that transformers loads, timm's and CLIP's included."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from transformers import AutoImageProcessor, AutoModel

from lookdown.core.errors import LookdownError
from lookdown.models.runtime import kernels
from lookdown.models.runtime.batch_halving import Halving
from lookdown.models.runtime.hardware import choose_device, choose_hardware
from lookdown.models.runtime.pretrained import fetch, fetch_network


class ImageEncoder:
    def __init__(self, name: str) -> None:
        self.name = name
        network, absent = fetch_network(AutoModel, name, torch.float32)
        if network.main_input_name != "pixel_values" and not hasattr(network, "get_image_features"):
            raise LookdownError(f"model {name}: a {network.config.model_type} model does not encode images")
        if missing := [key for key in absent if "pooler" not in key]:
            raise LookdownError(f"model {name}: {len(missing)} weights are missing, such as {missing[0]}")
        self._processor = fetch(AutoImageProcessor.from_pretrained, name)
        # A classifier's checkpoint has no pooler, and transformers makes up a random one.
        self._pooler_is_trained = not absent
        self._network = network.eval().requires_grad_(False).to(choose_device())
        self._halving = Halving("one picture")

    def speed_up(self) -> None:
        if kernels.available(choose_hardware("float32")):
            # Patience spares layers that are never called, such as those whose weights timm reads itself.
            kernels.pack_linears(self._network, torch.float32, patience=1)

    @torch.inference_mode()
    def encode(self, images: Sequence[Image.Image]) -> NDArray[np.float32]:
        """One vector an image."""
        pixels = self._processor(images=list(images), return_tensors="pt")["pixel_values"]
        vectors = self._halving.run(
            lambda times: pixels.split(max(1, len(pixels) >> times)),
            lambda parts: list(map(self._encode, parts)),
        )
        return torch.cat(vectors).numpy()

    def _encode(self, pixels: torch.Tensor) -> torch.Tensor:
        run = getattr(self._network, "get_image_features", self._network)
        return self._pooled(run(pixel_values=pixels.to(self._network.device))).float().cpu()

    def _pooled(self, output: Any) -> torch.Tensor:
        if self._pooler_is_trained and getattr(output, "pooler_output", None) is not None:
            return output.pooler_output.flatten(1)
        features = output.last_hidden_state
        return features.mean(dim=(2, 3)) if features.ndim == 4 else features[:, 0]
