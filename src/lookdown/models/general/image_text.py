from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import torch
import transformers as hf
from PIL import Image
from transformers import GenerationConfig, LogitsProcessorList

from lookdown.core.errors import LookdownError
from lookdown.core.prompts import Prompt
from lookdown.models.general.batched_generate import BatchedDecoder, Steer
from lookdown.models.general.chat import Chat
from lookdown.models.general.decoding import TokenModel, Tokens, stop_tokens
from lookdown.models.general.packing import PackedDecoder, can_pack
from lookdown.models.runtime import kernels
from lookdown.models.runtime.hardware import Hardware
from lookdown.models.runtime.pretrained import fetch, fetch_weights

DEFAULT_SIDE = 1024
SMALL = 1_000_000_000
PATIENCE = 16
"""Passes before a model's weights are laid out anew, which a shorter run would not repay."""


class GeneralModel(TokenModel):
    """Any transformers image-text-to-text model. With `fast` off it runs as transformers ships it."""

    def __init__(self, name: str, model: Any, processor: Any, hardware: Hardware, fast: bool = True) -> None:
        self.name, self.model = name, model.to(hardware.device)
        self.input_side = _use_one_crop(processor) or DEFAULT_SIDE
        if model.config.model_type == "llava" and hasattr(processor.image_processor, "pad_to_square"):
            processor.image_processor.do_pad = True  # as it was trained; a centre crop would hide the sides
        self.chat = Chat(processor)
        if model.config.is_encoder_decoder:  # its encoder would count padding among the positions
            self.chat.tokenizer.padding_side = "right"
        given = model.generation_config
        self._reply_start = () if given.forced_bos_token_id is None else (given.forced_bos_token_id,)
        # Greedy, without the checkpoint's sampling or penalties, so that an answer can be repeated.
        model.generation_config = GenerationConfig(
            bos_token_id=given.bos_token_id,
            decoder_start_token_id=given.decoder_start_token_id,
            eos_token_id=sorted(stop_tokens(given) | {self.chat.tokenizer.eos_token_id} - {None}),
            pad_token_id=self.chat.tokenizer.pad_token_id,
        )
        self.packable, self._hardware = can_pack(model.config) and self.chat.image_comes_first, hardware
        self.judges_choices_singly = self.packable and model.num_parameters() < SMALL
        self.decoder = BatchedDecoder(
            partial(_generate, model, self.chat), stop_tokens(model.generation_config)
        )
        if fast:
            self.speed_up()

    @classmethod
    def load(cls, name: str, hardware: Hardware) -> Self:
        if hardware.dtype != torch.float32:
            return cls(name, *fetch_general(name, hardware.dtype), hardware)
        general = cls(name, *fetch_general(name, None), hardware)
        general.model.float()  # last, since packed layers widen their own weights when that pays
        return general

    def use_packing(self) -> None:
        if self.packable:
            self.decoder = PackedDecoder(self.model, self.chat)

    def speed_up(self) -> None:
        """Its weights can be neither trained nor saved after this."""
        if self.packable and kernels.available(self._hardware):
            _use_kernels(self.model, self._hardware.dtype)
        self.use_packing()

    def whole_reply(self, text: str) -> Tokens:
        """With the token that ends it, as the model should learn to write it."""
        stop = self.chat.end_of_reply(stop_tokens(self.model.generation_config))
        return (*self.reply_tokens(self.chat.as_text(text)), stop)

    def reply_tokens(self, text: str) -> Tokens:
        return self._reply_start + self.chat.reply_tokens(text)

    def reply_text(self, tokens: list[int]) -> str:
        return self.chat.reply_text(tokens)


def _generate(
    model: Any, chat: Chat, image: Image.Image, prompts: Sequence[Prompt], steer: Steer, limit: int
) -> None:
    inputs = chat.inputs(image, prompts).to(model.device, dtype=model.dtype)
    model.generate(**inputs, logits_processor=LogitsProcessorList([steer]), max_new_tokens=limit)


def fetch_general(name: str, dtype: torch.dtype | None) -> tuple[Any, Any]:
    """The model and its processor."""
    config = fetch(hf.AutoConfig.from_pretrained, name)
    if type(config) not in hf.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
        raise LookdownError(f"model {name}: a {config.model_type} model cannot answer questions about images")
    model = fetch_weights(hf.AutoModelForImageTextToText, name, dtype)
    return model, fetch(hf.AutoProcessor.from_pretrained, name)


def _use_one_crop(processor: Any) -> int | None:
    """SmolVLM would enlarge any picture and cut it into 17 crops. Detail comes from regions instead."""
    images = processor.image_processor
    if not hasattr(images, "max_image_size"):
        return None
    side = images.max_image_size["longest_edge"]
    images.do_image_splitting = False
    images.size = type(images.size)(longest_edge=side)
    return side


def widen_decoder_inputs(model: Any) -> None:
    """To float32, but only once the words are joined to the image: SmolVLM2 needs both in one precision."""
    table, of_image = model.get_input_embeddings(), next(model.get_encoder(modality="image").parameters())

    def widened(_: Any, arguments: Any, given: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        rows = given["inputs_embeds"] if given.get("input_ids") is None else table(given["input_ids"])
        return arguments, given | {"input_ids": None, "inputs_embeds": rows.float()}

    table.register_forward_hook(lambda _, __, rows: rows.to(of_image.dtype))
    model.get_decoder().register_forward_pre_hook(widened, with_kwargs=True)


def _use_kernels(model: Any, dtype: torch.dtype) -> None:
    # In bfloat16 a small language model changes 3% of its answers; its image encoder changes almost none.
    # A large one would not fit in float32, so only its sums and its logits are.
    language_dtype = torch.float32 if model.num_parameters() < SMALL else dtype
    decoder, table, head = model.get_decoder(), model.get_input_embeddings(), model.get_output_embeddings()
    model.set_output_embeddings(kernels.PackedLinear(head, torch.float32, PATIENCE))
    kernels.pack_linears(decoder, language_dtype, PATIENCE)
    kernels.pack_linears(model, dtype, PATIENCE)
    for part in set(decoder.children()) - {table}:  # of which a pass reads only a few rows
        part.float()
    widen_decoder_inputs(model)
    kernels.use_own_attention(model.config.vision_config)
    kernels.use_own_attention(model.config.text_config)
