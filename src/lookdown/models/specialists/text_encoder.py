from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize
from transformers import AutoModel, AutoTokenizer

from lookdown.core.errors import LookdownError
from lookdown.models.runtime.pretrained import fetch, fetch_weights

_AT_ONCE = 128


class TextEncoder:
    """A frozen sentence encoder. Texts that mean the same get nearly the same unit vector."""

    def __init__(self, name: str) -> None:
        self._network: Any = fetch_weights(AutoModel, name, torch.float32)
        if self._network.main_input_name != "input_ids" or hasattr(self._network, "get_image_features"):
            raise LookdownError(f"model {name}: a {self._network.config.model_type} model is no text encoder")
        self._tokenizer = fetch(AutoTokenizer.from_pretrained, name)
        self.size: int = self._network.config.hidden_size
        self.parameters = sum(weight.numel() for weight in self._network.parameters())

    @torch.no_grad()
    def encode(self, texts: Sequence[str]) -> Tensor:
        vectors = [torch.empty(0, self.size)]
        for start in range(0, len(texts), _AT_ONCE):
            part = list(texts[start : start + _AT_ONCE])
            inputs = self._tokenizer(part, padding=True, truncation=True, max_length=128, return_tensors="pt")
            states = self._network(**inputs).last_hidden_state
            vectors.append(normalize((states * inputs["attention_mask"][..., None]).sum(1), dim=-1))
        return torch.cat(vectors)
