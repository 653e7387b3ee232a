"""A general model with low-rank matrices in its language model, and perhaps with fusion."""

import json
import re
from typing import Any, Self

import msgspec
import torch
from peft import LoraConfig, get_peft_model, get_peft_model_state_dict
from safetensors.torch import save
from torch import Tensor, nn

from lookdown.models.folders import PEFT_FILES
from lookdown.models.general import fusion
from lookdown.models.general.image_text import SMALL, GeneralModel, fetch_general, widen_decoder_inputs
from lookdown.models.runtime.hardware import Hardware


class Learnt(msgspec.Struct):
    """Of one task that a model was tuned on."""

    short: bool
    """Its answers are labels or numbers, which are simply right or wrong."""
    longest: int
    """Bytes in an answer, which has no more tokens than that."""
    questions: int
    words: dict[str, int]
    """How many questions have each."""


class TunedConfig(msgspec.Struct):
    base: str
    rank: int
    alpha: float
    side: int | None
    fusion: bool
    identifiers: dict[str, str]
    """Of each task; empty for a model tuned without them."""
    box_scale: str
    tasks: dict[str, Learnt]


class TunedNetwork(nn.Module):
    confidence_line: Tensor
    """The slope and offset that calibrate the log-odds of a short answer."""
    sure_from: Tensor

    def __init__(self, config: TunedConfig, hardware: Hardware, dtype: torch.dtype) -> None:
        super().__init__()
        model, processor = fetch_general(config.base, dtype)
        self.general = GeneralModel(config.base, model, processor, hardware, fast=False)
        self.is_small = model.num_parameters() < SMALL
        # In bfloat16, much of what a small model learns would be rounded away when it is merged.
        if self.is_small and self.general.packable:
            model.get_decoder().float()
            model.get_output_embeddings().float()
            widen_decoder_inputs(model)
        elif self.is_small:
            model.float()
        if config.side:
            fusion.resize(self.general, config.side)
        widened = fusion.fuse(self.general) if config.fusion else None
        self._is_plain = not config.side
        lora = LoraConfig(r=config.rank, lora_alpha=config.alpha, target_modules=_language_layers(model))  # type: ignore[arg-type]
        self.peft = get_peft_model(model, lora)
        if widened:
            widened.float().requires_grad_(True)
            widened.register_forward_pre_hook(lambda _, inputs: inputs[0].float())
        trained = {name for name, weight in self.named_parameters() if weight.requires_grad}
        self.borrowed = frozenset(self.state_dict().keys() - trained)
        self.register_buffer("confidence_line", torch.tensor([1.0, 0.0]))
        self.register_buffer("sure_from", torch.tensor(0.7))

    @property
    def tower(self) -> nn.Module:
        """The image encoder; the whole model, if transformers cannot tell which part that is."""
        return self.general.model.get_encoder(modality="image")

    def train(self, mode: bool = True) -> Self:
        super().train(False)
        self.general.model.get_decoder().train(mode)
        return self

    def files_for_others(self) -> dict[str, bytes]:
        """What plain peft loads. It could not rebuild a model with fusion, so it gets none of those."""
        if not self._is_plain:
            return {}
        tensors = get_peft_model_state_dict(self.peft, save_embedding_layers=False)
        weights = save(
            {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}, {"format": "pt"}
        )
        config = self.peft.peft_config["default"].to_dict() | {"inference_mode": True}
        return dict(zip(PEFT_FILES, (json.dumps(config, indent=2).encode(), weights), strict=True))

    def merged(self) -> GeneralModel:
        """It cannot be trained after this."""
        self.peft.merge_and_unload().requires_grad_(False).eval()
        return self.general


def _language_layers(model: Any) -> str:
    """A pattern for the names of the language model's linear layers, and of none in the image encoder."""
    tower = model.get_encoder(modality="image")
    frozen = {model.get_output_embeddings(), *(() if tower is model else tower.modules())}
    layers = {part for part in model.get_decoder().modules() if isinstance(part, nn.Linear)} - frozen
    names = (re.escape(name) for name, part in model.named_modules() if part in layers)
    return "|".join(sorted({re.sub(r"(?<=\.)\d+(?=\\\.)", r"\\d+", name) for name in names}))
