"""Co-LLaVA's multi-scale feature fusion, in its two parts: a larger input, and four enlarged quarters."""

import copy
import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate
from transformers.modeling_outputs import BaseModelOutputWithPooling

from lookdown.core.errors import LookdownError
from lookdown.models.general.image_text import GeneralModel

_ENLARGEMENT = 1.5
"""The paper's 336 to 504."""
_MOST_ENLARGEMENT = 4


@dataclass(frozen=True)
class _Family:
    tower: str
    projection: str
    """The projector's first layer."""


_SMOL = _Family("vision_model", "connector.modality_projection.proj")
_FAMILIES = {
    "idefics3": _SMOL,
    "smolvlm": _SMOL,
    "llava": _Family("vision_tower", "multi_modal_projector.linear_1"),
}
_TOWERS_OF_LLAVA = ("clip_vision_model", "siglip_vision_model")


def _family(config: Any) -> _Family:
    odd_tower = config.model_type == "llava" and config.vision_config.model_type not in _TOWERS_OF_LLAVA
    if config.model_type not in _FAMILIES or odd_tower:
        kind = config.vision_config.model_type if odd_tower else config.model_type
        raise LookdownError(f"--fusion and --side work with LLaVA and SmolVLM, not with {kind}")
    return _FAMILIES[config.model_type]


def _pixels_a_token(config: Any) -> int:
    return config.vision_config.patch_size * getattr(config, "scale_factor", 1)


def papers_side(config: Any) -> int:
    _family(config)
    step = _pixels_a_token(config)
    return round(config.vision_config.image_size * _ENLARGEMENT / step) * step


def resize(general: GeneralModel, side: int) -> None:
    """Make the model see `side` pixels, by bicubic interpolation of its position embeddings."""
    model, processor = general.model, general.chat.processor
    config, vision = model.config, model.config.vision_config
    tower = getattr(model.base_model, _family(config).tower)
    if side == vision.image_size:
        return
    step, most = _pixels_a_token(config), _MOST_ENLARGEMENT * vision.image_size
    if side % step or side > most:
        raise LookdownError(f"--side {side}: this model needs a multiple of {step}, up to {most}")
    embeddings: Any = next(part for part in tower.modules() if hasattr(part, "position_embedding"))
    old, across = embeddings.position_embedding.weight, side // vision.patch_size
    leading, grid = _as_grid(old[None].float())
    grid = interpolate(grid, (across, across), mode="bicubic", align_corners=True)
    table = _as_tokens(leading, grid)[0].to(old.dtype)
    embeddings.position_embedding = nn.Embedding.from_pretrained(table)
    embeddings.image_size = vision.image_size = side
    embeddings.num_patches_per_side = across
    if hasattr(embeddings, "position_ids"):
        embeddings.position_ids = torch.arange(len(table), device=table.device)[None]
    _set_side(processor.image_processor, side)
    general.input_side = max(general.input_side, side)
    if hasattr(processor, "image_seq_len"):
        processor.image_seq_len = model.base_model.image_seq_len = (side // step) ** 2


def fuse(general: GeneralModel) -> nn.Linear:
    """Returns the widened layer. Its new half is zero, so the model still answers exactly as it did."""
    model = general.model
    family, body, vision = _family(model.config), model.base_model, model.config.vision_config
    layers = getattr(model.config, "vision_feature_layer", [])
    setattr(body, family.tower, FusedTower(getattr(body, family.tower), layers))
    general.chat.processor = _Quartering(general.chat.processor, vision.image_size)
    general.input_side = max(general.input_side, 2 * vision.image_size)

    narrow = body.get_submodule(family.projection)
    # Its input is the features of several patches, or of several layers, one after another.
    blocks = narrow.weight.detach().unflatten(1, (-1, vision.hidden_size))
    wide = copy.deepcopy(narrow)
    wide.weight = nn.Parameter(torch.cat([blocks, torch.zeros_like(blocks)], -1).flatten(1), False)
    wide.in_features *= 2
    body.set_submodule(family.projection, wide)
    return wide


class FusedTower(nn.Module):
    """Takes the whole picture and its four quarters, as the 15 channels of one image."""

    def __init__(self, tower: nn.Module, layers: int | list[int]) -> None:
        super().__init__()
        self.tower, self._layers = tower, [layers] if isinstance(layers, int) else list(layers)

    def forward(self, pixel_values: Tensor, **options: Any) -> BaseModelOutputWithPooling:
        views = [self.tower(pixels, **options) for pixels in pixel_values.chunk(5, dim=1)]
        if not self._layers:
            return BaseModelOutputWithPooling(joined([view.last_hidden_state for view in views]))
        states: list[Any] = [None] * len(views[0].hidden_states)
        for layer in self._layers:
            states[layer] = joined([view.hidden_states[layer] for view in views])
        return BaseModelOutputWithPooling(states[layer], hidden_states=tuple(states))


def joined(features: list[Tensor]) -> Tensor:
    """Of the whole picture, then of its quarters in reading order; each is (batch, tokens, channels)."""
    leading, grids = zip(*map(_as_grid, features[1:]), strict=True)
    stitched = torch.cat([torch.cat(grids[:2], -1), torch.cat(grids[2:], -1)], -2)
    local = _as_tokens(torch.stack(leading).mean(0), avg_pool2d(stitched, 2))
    return torch.cat([features[0], local], -1)


def _as_grid(tokens: Tensor) -> tuple[Tensor, Tensor]:
    """The class token, if there is one, and the patches as (batch, channels, rows, columns)."""
    across = math.isqrt(tokens.shape[1])
    start = tokens.shape[1] - across**2
    return tokens[:, :start], tokens[:, start:].mT.unflatten(2, (across, across))


def _as_tokens(leading: Tensor, grid: Tensor) -> Tensor:
    return torch.cat([leading, grid.flatten(2).mT], 1)


class _Quartering:
    """A processor that adds the quarters, cut from the picture itself so that they hold its detail."""

    def __init__(self, whole: Any, side: int) -> None:
        self._whole, self._doubled = whole, copy.deepcopy(whole.image_processor)
        _set_side(self._doubled, 2 * side)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._whole, name)

    def __call__(self, images: Any, **options: Any) -> Any:
        inputs = self._whole(images=images, **options)
        doubled = self._doubled(images, return_tensors="pt")["pixel_values"]
        quarters = [quarter for half in doubled.chunk(2, -2) for quarter in half.chunk(2, -1)]
        inputs["pixel_values"] = torch.cat([inputs["pixel_values"], *quarters], -3)
        return inputs


def _set_side(image_processor: Any, side: int) -> None:
    for name in ("size", "crop_size", "max_image_size"):
        if sizes := getattr(image_processor, name, None):
            given = {key: side for key, value in dict(sizes).items() if value}
            setattr(image_processor, name, type(sizes)(**given))
