"""SAM 2, behind the Outliner protocol."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.nn.functional import interpolate
from transformers import AutoConfig, Sam2Model

from lookdown.core.boxes import Box
from lookdown.core.errors import LookdownError
from lookdown.models.runtime.batch_halving import needing_memory
from lookdown.models.runtime.hardware import Hardware
from lookdown.models.runtime.pretrained import fetch, fetch_weights

INPUT_SIDE = 384
"""It learnt at 1024, which takes ten times as long."""
_BOXES_AT_ONCE = 16
_MEAN, _SPREAD = (123.7, 116.3, 103.5), (58.4, 57.1, 57.4)


class SamOutliner:
    def __init__(self, name: str, hardware: Hardware) -> None:
        if (kind := fetch(AutoConfig.from_pretrained, name).model_type) not in ("sam2", "sam2_video"):
            raise LookdownError(f"outliner {name}: a {kind} model is not SAM 2")
        self.name, self.input_side, self._hardware = name, INPUT_SIDE, hardware
        self._network: Any = fetch_weights(Sam2Model, name, torch.float32).to(hardware.device)
        # The rest stays in float32: bfloat16 cannot place a box to within a pixel.
        self._network.vision_encoder.to(hardware.dtype)
        self._network.vision_encoder.register_forward_hook(_in_float32)
        prompts = self._network.prompt_encoder
        shrink = prompts.input_image_size / INPUT_SIDE
        prompts.input_image_size = INPUT_SIDE
        prompts.image_embedding_size = tuple(round(side / shrink) for side in prompts.image_embedding_size)
        self._network.backbone_feature_sizes = [
            [round(side / shrink) for side in sides] for sides in self._network.backbone_feature_sizes
        ]

    def masks(self, image: Image.Image, boxes: Sequence[Box]) -> Iterator[NDArray[np.bool_]]:
        features = self._encoded(image)
        for start in range(0, len(boxes), _BOXES_AT_ONCE):
            yield from self._decoded(features, boxes[start : start + _BOXES_AT_ONCE])

    @torch.inference_mode()
    @needing_memory("one tile")
    def _encoded(self, image: Image.Image) -> list[Tensor]:
        pixels = (torch.from_numpy(np.array(image)[None]) - torch.tensor(_MEAN)) / torch.tensor(_SPREAD)
        pixels = pixels.permute(0, 3, 1, 2).to(self._hardware.device, self._hardware.dtype)
        return self._network.get_image_embeddings(pixels)

    @torch.inference_mode()
    @needing_memory("one tile")
    def _decoded(self, features: list[Tensor], boxes: Sequence[Box]) -> NDArray[np.bool_]:
        corners = torch.tensor([boxes], dtype=torch.float32, device=self._hardware.device)
        found = self._network(image_embeddings=features, input_boxes=corners, multimask_output=False)
        return (interpolate(found.pred_masks[0], self.input_side, mode="bilinear")[:, 0] > 0).cpu().numpy()


def _in_float32(_: object, __: object, output: Any) -> None:
    output.fpn_hidden_states = tuple(features.float() for features in output.fpn_hidden_states)
