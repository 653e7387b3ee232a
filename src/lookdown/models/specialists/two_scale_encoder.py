"""A frozen encoder's view of a picture at two scales: whole, and in quarters at twice the size."""

from typing import Any, NamedTuple

import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import layer_norm

from lookdown.core.errors import LookdownError
from lookdown.models.runtime.hardware import Hardware
from lookdown.models.runtime.image_encoder import ImageEncoder
from lookdown.models.runtime.mixed_precision import mixed_precision, speed_up_frozen
from lookdown.models.runtime.normalising import Normaliser

_DEPTHS = 4
_USUAL_SIDE, _LARGEST_SIDE = 224, 384


class Features(NamedTuple):
    content: Tensor
    layout: Tensor
    """Left less right, and top less bottom."""


class TwoScaleEncoder(ImageEncoder):
    def __init__(self, name: str, hardware: Hardware) -> None:
        super().__init__(name)
        self._hardware, self._normalise = hardware, Normaliser(name)
        self._tower: Any = getattr(self._network, "vision_model", self._network)
        self.parameters = sum(weight.numel() for weight in self._tower.parameters())
        own_side = getattr(self._tower.config, "image_size", None)
        # DINOv2 names the largest size that it has positions for, and takes any.
        self.side = own_side if isinstance(own_side, int) and own_side <= _LARGEST_SIDE else _USUAL_SIDE
        self.input_side = 4 * self.side  # every picture is squeezed to a square of half this
        if self._tower.config.model_type != "timm_wrapper":  # some of timm's layers read weights directly
            speed_up_frozen(self._tower, hardware, training=False)

    @torch.no_grad()
    def features(self, image: Image.Image) -> Features:
        side = self.side
        quarters = self._normalise([image], 2 * side).unfold(2, side, side).unfold(3, side, side)
        pixels = torch.cat([self._normalise([image], side), quarters[0].flatten(1, 2).transpose(0, 1)])
        try:
            with mixed_precision(self._hardware):
                states = self._tower(
                    pixels.to(self._hardware.device), output_hidden_states=True
                ).hidden_states
        except (ValueError, AssertionError) as error:
            raise LookdownError(f"model {self.name}: cannot encode {side} px pictures: {error}") from None
        depths = torch.linspace(0, len(states) - 1, _DEPTHS + 1).round().int()[1:].unique().tolist()
        summaries = [_summary(states[depth].float()) for depth in depths]
        crops = torch.cat([part for summary in summaries for part in summary], dim=1).cpu()
        means = summaries[-1][0][1:].cpu().unflatten(0, (2, 2))
        layout = torch.stack([means.mean(0).diff(dim=0)[0], means.mean(1).diff(dim=0)[0]])
        return Features(torch.cat([crops[0], crops[1:].mean(0)]), -layout)


def _summary(states: Tensor) -> list[Tensor]:
    """What each crop holds and how much that varies across it, and a transformer's class token."""
    if states.ndim == 4:
        return [states.mean((2, 3)), states.std((2, 3), correction=0)]
    tokens = layer_norm(states, states.shape[-1:])
    return [tokens[:, 1:].mean(1), tokens[:, 1:].std(1), tokens[:, 0]]
