from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from transformers import AutoImageProcessor

from lookdown.models.runtime.pretrained import fetch


class Normaliser:
    """Whole pictures in a model's own colour range. Its processor would cut their edges off."""

    def __init__(self, model: str) -> None:
        processor = fetch(AutoImageProcessor.from_pretrained, model)
        of_timm = getattr(processor, "data_config", None)
        mean, spread = (
            (of_timm["mean"], of_timm["std"]) if of_timm else (processor.image_mean, processor.image_std)
        )
        self._mean, self._spread = 255 * torch.tensor(mean), 255 * torch.tensor(spread)

    def __call__(self, images: Sequence[Image.Image], side: int) -> Tensor:
        squares = np.stack([np.asarray(one.resize((side, side), Image.Resampling.BICUBIC)) for one in images])
        return ((torch.from_numpy(squares) - self._mean) / self._spread).permute(0, 3, 1, 2)
