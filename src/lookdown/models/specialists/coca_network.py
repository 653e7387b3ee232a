"""open_clip's CoCa as an answerer: an answer is the caption that follows the question."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import linear, normalize

from lookdown.models.runtime.hardware import Hardware
from lookdown.models.runtime.mixed_precision import mixed_precision
from lookdown.models.specialists.classifier import AnswerNetwork

Tokens = tuple[int, ...]
NO_TOKEN = -100
"""What torch's losses pass over."""
_ROWS_AT_ONCE = 96


class CocaNetwork(AnswerNetwork, ABC):
    input_side: int

    def __init__(self, coca: Any, answers: Sequence[Tokens], hardware: Hardware) -> None:
        super().__init__()
        self.coca, self.answers, self._hardware = coca.to(hardware.device), list(answers), hardware

    @abstractmethod
    def picture(self, image: Image.Image) -> Tensor:
        """What the CoCa takes for an image."""

    @abstractmethod
    def prompt(self, question: str) -> Tokens:
        """It leaves room for any answer."""

    def see(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """For each picture: a unit vector to contrast, and the tokens that the decoder attends to."""
        with mixed_precision(self._hardware):
            seen = self.coca(pictures.to(self._hardware.device))
        return seen["image_features"].float(), seen["image_embs"]

    def text_vectors(self, texts: Sequence[Tokens]) -> Tensor:
        # A class token follows the padding, and was pretrained at the very last position.
        has_class_token = getattr(self.coca.text, "cls_emb", None) is not None
        vectors, _ = self._read(texts, self.coca.context_length if has_class_token else 0)
        return normalize(vectors.float(), dim=-1)

    def token_logits(self, seen: Tensor, prompts: Sequence[Tokens], stems: Sequence[Tokens]) -> Tensor:
        """(row, place, token): of what follows the prompt, and of what follows each token of the stem."""
        texts = [prompt + stem for prompt, stem in zip(prompts, stems, strict=True)]
        places = torch.tensor([len(prompt) - 1 for prompt in prompts])[:, None]
        places = places + torch.arange(1 + max(map(len, stems)))
        order, found = torch.tensor(list(map(len, texts))).argsort(stable=True), []
        with mixed_precision(self._hardware):
            for rows in order.tensor_split(-(-len(order) // _ROWS_AT_ONCE)):  # like lengths pad least
                _, read = self._read([texts[row] for row in rows.tolist()])
                states = self.coca.text_decoder(seen[rows], read, return_hidden=True)
                found.append(
                    states[torch.arange(len(rows))[:, None], places[rows].clamp(max=read.shape[1] - 1)]
                )
        return linear(torch.cat(found)[order.argsort()].float(), *self.coca.text_decoder.lm_head_params)

    def logits(self, picture: Tensor, questions: Sequence[str]) -> Tensor:
        """The log-likelihood of each known answer. Answers that differ only at their end share a row."""
        _, seen = self.see(picture[None])
        stems = list(dict.fromkeys(answer[:-1] for answer in self.answers))
        stem_of = torch.tensor([stems.index(answer[:-1]) for answer in self.answers])[:, None]
        wanted, at_once, found = padded(self.answers), max(1, _ROWS_AT_ONCE // len(stems)), []
        for start in range(0, len(questions), at_once):
            prompts = list(map(self.prompt, questions[start : start + at_once]))
            rows = [prompt for prompt in prompts for _ in stems]
            logits = self.token_logits(seen.expand(len(rows), -1, -1), rows, stems * len(prompts))
            chances = logits.log_softmax(-1).unflatten(0, (len(prompts), len(stems)))
            chances = chances[:, stem_of, torch.arange(wanted.shape[1]), wanted.clamp(min=0)].cpu()
            found.append(chances.masked_fill(wanted == NO_TOKEN, 0).sum(-1))
        return torch.cat(found)

    def _read(self, texts: Sequence[Tokens], length: int = 0) -> tuple[Tensor, Tensor]:
        ids = padded(texts, length).to(self._hardware.device)
        there = ids != NO_TOKEN
        with mixed_precision(self._hardware):
            return self.coca.text(ids.where(there, self.coca.pad_id), attention_mask=there)


def padded(texts: Sequence[Tokens], length: int = 0) -> Tensor:
    length = max(length, *map(len, texts))
    return torch.tensor([text + (NO_TOKEN,) * (length - len(text)) for text in texts])
