"""CLIP, BLIP and FLAVA as features of an image and a question. Each image is encoded only once."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

Tokens = Sequence[int]
Asked = Sequence[Sequence[Tokens]]
"""For each image, its questions."""


class Towers(nn.Module, ABC):
    """Keeps only the parts of a pretrained model that the features need."""

    model_class: ClassVar[str]
    size: int
    """Of the features."""
    side: int
    """Of the pictures that it was pretrained on."""
    patch: int
    longest: int
    """The most tokens in a question."""

    @abstractmethod
    def see(self, pixels: Tensor) -> Tensor: ...

    @abstractmethod
    def read(self, seen: Tensor, asked: Asked) -> Tensor:
        """A row of features for each question, in order."""


def _padded(asked: Asked, device: torch.device) -> tuple[dict[str, Tensor], Tensor]:
    """A row for each question, and the number of its image."""
    rows = [torch.tensor(tokens) for questions in asked for tokens in questions]
    ids = pad_sequence(rows, batch_first=True)
    mask = pad_sequence([torch.ones_like(row) for row in rows], batch_first=True)
    owners = [image for image, questions in enumerate(asked) for _ in questions]
    return {"input_ids": ids.to(device), "attention_mask": mask.to(device)}, torch.tensor(
        owners, device=device
    )


class Clip(Towers):
    """The two pooled features, joined."""

    model_class = "CLIPModel"

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.vision, self.text = model.vision_model, model.text_model
        vision, text = model.config.vision_config, model.config.text_config
        self.size, self.longest = vision.hidden_size + text.hidden_size, text.max_position_embeddings
        self.side, self.patch = vision.image_size, vision.patch_size

    def see(self, pixels: Tensor) -> Tensor:
        return self.vision(pixels, interpolate_pos_encoding=True).pooler_output

    def read(self, seen: Tensor, asked: Asked) -> Tensor:
        inputs, owners = _padded(asked, seen.device)
        return torch.cat([seen[owners], self.text(**inputs).pooler_output], dim=-1)


class Blip(Towers):
    """The first token of the question, once it has attended to the image."""

    model_class = "BlipForQuestionAnswering"

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.vision, self.text = model.vision_model, model.text_encoder
        vision, text = model.config.vision_config, model.config.text_config
        self.size, self.longest = text.hidden_size, text.max_position_embeddings
        self.side, self.patch = vision.image_size, vision.patch_size

    def see(self, pixels: Tensor) -> Tensor:
        return self.vision(pixels, interpolate_pos_encoding=True).last_hidden_state

    def read(self, seen: Tensor, asked: Asked) -> Tensor:
        """An image's questions share one row, and so its keys and values, but cannot see each other."""
        rows = [
            torch.tensor([(t, at, n) for n, tokens in enumerate(questions, 1) for at, t in enumerate(tokens)])
            for questions in asked
        ]
        ids, positions, owners = pad_sequence(rows, batch_first=True).to(seen.device).unbind(-1)
        apart = owners[:, None, :, None] != owners[:, None, None, :]
        mask = apart * torch.tensor(-1e9, device=seen.device)
        fused = self.text(ids, mask, positions, encoder_hidden_states=seen).last_hidden_state
        return fused[(positions == 0) & (owners > 0)]


class Flava(Towers):
    """The first token of the multimodal encoder, which must run again for each question."""

    model_class = "FlavaModel"

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.vision, self.text, self.fusion = model.image_model, model.text_model, model.multimodal_model
        self.from_vision, self.from_text = model.image_to_mm_projection, model.text_to_mm_projection
        for tower in (self.vision, self.text):  # the fusion takes their states from before these
            tower.layernorm, tower.pooler = nn.Identity(), None
        self.fusion.pooler = None
        vision, config = model.config.image_config, model.config
        self.size, self.longest = (
            config.multimodal_config.hidden_size,
            config.text_config.max_position_embeddings,
        )
        self.side, self.patch = vision.image_size, vision.patch_size

    def see(self, pixels: Tensor) -> Tensor:
        return self.from_vision(self.vision(pixels, interpolate_pos_encoding=True).last_hidden_state)

    def read(self, seen: Tensor, asked: Asked) -> Tensor:
        inputs, owners = _padded(asked, seen.device)
        both = torch.cat([seen[owners], self.from_text(self.text(**inputs).last_hidden_state)], dim=1)
        before = seen.shape[1] + self.fusion.use_cls_token
        mask = nn.functional.pad(inputs["attention_mask"], (before, 0), value=1)
        return self.fusion(both, attention_mask=mask).last_hidden_state[:, 0]


FAMILIES: dict[str, Any] = {"clip": Clip, "blip": Blip, "flava": Flava}
