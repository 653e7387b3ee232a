import re
from collections.abc import Sequence
from functools import partial
from typing import Any
from weakref import proxy

import torch
from PIL import Image
from torch import Tensor
from transformers import LogitsProcessorList

from lookdown.core.prompts import Prompt
from lookdown.models.general.batched_generate import BatchedDecoder, Steer
from lookdown.models.general.decoding import TokenModel, Tokens
from lookdown.models.runtime import kernels
from lookdown.models.runtime.hardware import Hardware

_INSTRUCTION = re.compile(r"^Answer (?:yes or no|with a number|in one word)\. ")


class BlipModel(TokenModel):
    """BLIP-VQA, which has no language-model prefix to keep, so only the image's encoding is shared."""

    def __init__(self, name: str, model: Any, processor: Any, hardware: Hardware) -> None:
        self.name, self._model, self._processor = name, model.to(hardware.device), processor
        self.input_side = 2 * model.config.vision_config.image_size  # it squeezes every picture to a square
        self._dtype = hardware.dtype
        self._text = model.config.text_config
        self._last: tuple[Image.Image, Tensor] | None = None
        if kernels.available(hardware):
            kernels.pack_linears(model.vision_model, hardware.dtype)
            for text_part in (model.text_encoder, model.text_decoder):  # where rounding changes answers
                kernels.pack_linears(text_part.float(), torch.float32)
        # Questions are batched by length, since BLIP's decoder attends to their padding whatever the mask.
        stops = frozenset({self._text.sep_token_id})
        weak = proxy(self)  # a cycle would keep the weights in memory long after their last use
        generate = partial(BlipModel._generate, weak)
        self.decoder = BatchedDecoder(generate, stops, lambda prompt: len(weak._question_tokens(prompt)))

    def reply_tokens(self, text: str) -> Tokens:
        return tuple(self._processor.tokenizer(text, add_special_tokens=False)["input_ids"])

    def reply_text(self, tokens: list[int]) -> str:
        return self._processor.tokenizer.decode(tokens, skip_special_tokens=True)

    def _question_tokens(self, prompt: Prompt) -> list[int]:
        # It was trained on bare questions, and takes an instruction for part of one.
        text = " ".join([*(said for turn in prompt.history for said in turn), prompt.text])
        return self._processor.tokenizer(_INSTRUCTION.sub("", text), truncation=True)["input_ids"]

    def _encode(self, image: Image.Image) -> Tensor:
        if self._last is None or self._last[0] != image:
            pixels = self._processor.image_processor(image, return_tensors="pt")["pixel_values"]
            states = self._model.vision_model(pixels.to(self._model.device, self._dtype))[0]
            self._last = image.copy(), states.to(self._model.text_encoder.dtype)
        return self._last[1]

    def _generate(self, image: Image.Image, prompts: Sequence[Prompt], steer: Steer, limit: int) -> None:
        model = self._model
        ids = torch.tensor(list(map(self._question_tokens, prompts)), device=model.device)
        seen = self._encode(image).expand(len(prompts), -1, -1)
        model.text_decoder.generate(
            input_ids=torch.full((len(prompts), 1), model.decoder_start_token_id, device=model.device),
            encoder_hidden_states=model.text_encoder(input_ids=ids, encoder_hidden_states=seen)[0],
            eos_token_id=self._text.sep_token_id,
            pad_token_id=self._text.pad_token_id,
            logits_processor=LogitsProcessorList([steer]),
            max_new_tokens=limit,
        )
