"""How likely a general model finds given answers, with gradients. Only the answers' tokens are scored."""

from collections.abc import Sequence
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from lookdown.core.prompts import Prompt
from lookdown.models.general.decoding import Tokens
from lookdown.models.general.image_text import GeneralModel
from lookdown.models.general.packing import TokenTree


def packed_logits(
    general: GeneralModel, image: Image.Image, prompts: Sequence[Prompt], replies: Sequence[Tokens]
) -> Tensor:
    """A row for each token of each reply, from one pass in which no question sees another."""
    model, tails = general.model, general.chat.tails(prompts)
    inputs = general.chat.inputs(image, prompts[:1])
    del inputs["attention_mask"]
    length = inputs["input_ids"].shape[1] - len(tails[0])
    tree, rows = TokenTree(), []
    for tail, reply in zip(tails, replies, strict=True):
        rows += tree.paths[tree.add(tail + reply[:-1])][-len(reply) :]

    positions = _positions(model.base_model, inputs)[..., :length]
    following = positions.max() + 1 + torch.tensor(tree.depths(0))
    inputs["position_ids"] = torch.cat([positions, following.expand(*positions.shape[:-1], -1)], -1)
    visible = torch.ones(length, length + len(tree.tokens), dtype=torch.bool).tril()
    hidden = ~torch.cat([visible, tree.visibility(0, length)])[None, None]
    _continue(inputs, length, tree.tokens)
    dtype = model.get_input_embeddings().weight.dtype
    inputs["attention_mask"] = torch.zeros(hidden.shape, dtype=dtype).masked_fill_(hidden, -torch.inf)
    states = model.base_model(**inputs.to(model.device), use_cache=False).last_hidden_state
    return model.get_output_embeddings()(states[0, length:][rows])


def plain_logits(general: GeneralModel, image: Image.Image, prompt: Prompt, reply: Tokens) -> Tensor:
    """The same for one question, through the model's own forward pass, which any model has."""
    model, inputs = general.model, general.chat.inputs(image, [prompt])
    inputs.pop("labels", None)
    if model.config.is_encoder_decoder:
        inputs["decoder_input_ids"] = torch.tensor([[model.generation_config.decoder_start_token_id, *reply]])
    else:
        _continue(inputs, inputs["input_ids"].shape[1], reply)
        if model.config.model_type == "paligemma":  # tokens of type 0 would see the answer that follows them
            inputs["token_type_ids"][:, -len(reply) :] = 1
    logits = model(**inputs.to(model.device, dtype=model.dtype), use_cache=False).logits
    return logits[0, -len(reply) - 1 : -1]


def _positions(body: Any, inputs: Any) -> Tensor:
    """Qwen's image tokens have a position on each of three axes."""
    if hasattr(body, "get_rope_index"):
        wanted = {name: inputs[name] for name in ("input_ids", "mm_token_type_ids", "image_grid_thw")}
        return body.get_rope_index(**wanted)[0]
    return torch.arange(inputs["input_ids"].shape[1])[None]


def _continue(inputs: Any, length: int, tokens: Sequence[int]) -> None:
    """Put `tokens` after the first `length`. Whatever else is given for each token is as for the last."""
    shape = inputs["input_ids"].shape
    for name, given in inputs.items():
        if name.endswith(("_ids", "attention_mask")) and name != "position_ids" and given.shape[:2] == shape:
            more = given[:, -1:].expand(-1, len(tokens), *given.shape[2:])
            inputs[name] = torch.cat([given[:, :length], more], 1)
    inputs["input_ids"][0, length:] = torch.tensor(tokens)
