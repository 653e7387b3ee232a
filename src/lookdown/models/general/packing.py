"""Runs all the prompts of an image as one tree of tokens behind the image's cached prefix."""

import hashlib
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from transformers import DynamicCache

from lookdown.core.prompts import Prompt
from lookdown.models.general.batched_generate import log_chances, start_afresh
from lookdown.models.general.chat import Chat
from lookdown.models.general.decoding import Tokens, Written, shared_length, stop_tokens
from lookdown.models.runtime.batch_halving import Halving, needing_memory
from lookdown.models.runtime.hardware import at_once

# Each of these is tested against the plain path. Any other model is slower, but never silently wrong.
FAMILIES = frozenset(
    {"idefics3", "smolvlm", "llava", "llava_next", "internvl", "qwen2_vl", "qwen2_5_vl", "qwen3_vl"}
)
_TEXT_MODELS = frozenset({"llama", "mistral", "qwen2", "qwen3", *(f"{f}_text" for f in FAMILIES)})
# Every token of a pack is compared with every other, so a big pack wastes attention.
SCORING_PACK = 320
WRITING_PACK = 1024
PREFIX_CACHE_BYTES = 256 << 20
ROOT = -1
Packs = Sequence[Sequence[int]]


def can_pack(config: Any) -> bool:
    text = config.get_text_config()
    rope = getattr(text, "rope_parameters", None) or {}
    return (
        config.model_type in FAMILIES
        and text.model_type in _TEXT_MODELS
        and not getattr(text, "sliding_window", None)
        and set(getattr(text, "layer_types", None) or ()) <= {"full_attention"}
        and rope.get("rope_type") not in ("dynamic", "longrope")  # these vary with the longest sequence
    )


@dataclass(frozen=True)
class Prefix:
    """The keys and values of an image, and of the first prompt about it, which saves that prompt a pass."""

    layers: list[tuple[Tensor, Tensor]]
    length: int
    """Up to the end of the image."""
    next_position: int
    """Less than the length where an image's tokens have positions on several axes."""
    first_tail: Tokens
    first_states: Tensor

    @property
    def nbytes(self) -> int:
        return sum(keys.nbytes + values.nbytes for keys, values in self.layers)


class TokenTree:
    """Sequences that share their common beginnings. A token sees the prefix and its own ancestors only."""

    def __init__(self) -> None:
        self.tokens: list[int] = []
        self.paths: list[list[int]] = []
        self._children: dict[tuple[int, int], int] = {}

    def add(self, tokens: Sequence[int], node: int = ROOT) -> int:
        """Grow `tokens` from `node`, and return the node of the last one."""
        for token in tokens:
            if (node, token) not in self._children:
                self._children[node, token] = len(self.tokens)
                self.paths.append([*(self.paths[node] if node != ROOT else ()), len(self.tokens)])
                self.tokens.append(token)
            node = self._children[node, token]
        return node

    def depths(self, start: int) -> list[int]:
        return [len(path) - 1 for path in self.paths[start:]]

    def visibility(self, start: int, prefix_length: int) -> Tensor:
        """What each node from `start` on may attend to."""
        visible = np.zeros((len(self.tokens) - start, prefix_length + len(self.tokens)), dtype=bool)
        visible[:, :prefix_length] = True
        for row, path in zip(visible[:, prefix_length:], self.paths[start:], strict=True):
            row[path] = True
        return torch.from_numpy(visible)


class _Pack(TokenTree):
    """A tree whose nodes are run through the language model as they are needed."""

    def __init__(self, model: Any, prefix: Prefix, tails: Sequence[Tokens]) -> None:
        super().__init__()
        self._decoder, self._head, self._prefix = model.get_decoder(), model.get_output_embeddings(), prefix
        known = max(shared_length(prefix.first_tail, tail) for tail in tails)
        self.add(prefix.first_tail[:known])
        self._states = list(prefix.first_states[:known].unbind())
        self._cache = DynamicCache()
        for number, (keys, values) in enumerate(prefix.layers):
            self._cache.update(
                keys[:, :, : prefix.length + known], values[:, :, : prefix.length + known], number
            )

    def log_probabilities(self, nodes: Sequence[int]) -> Tensor:
        """Of the token that follows each of `nodes`."""
        start = len(self._states)
        if start < len(self.tokens):
            like = self._prefix.layers[0][0]
            hidden = ~self.visibility(start, self._prefix.length).to(like.device)
            output = self._decoder(
                input_ids=torch.tensor([self.tokens[start:]], device=like.device),
                position_ids=torch.tensor([self.depths(start)], device=like.device)
                + self._prefix.next_position,
                attention_mask=like.new_zeros(hidden.shape).masked_fill_(hidden, -torch.inf)[None, None],
                cache=self._cache,
                use_cache=True,
            )
            self._states += output.last_hidden_state[0].unbind()
        return log_chances(self._head(torch.stack([self._states[node] for node in nodes])))


class PackedDecoder:
    def __init__(self, model: Any, chat: Chat) -> None:
        self._model, self._chat = model, chat
        self._stops = stop_tokens(model.generation_config)
        self._scoring, self._writing = Halving("one question"), Halving("one question")
        self._prefixes: OrderedDict[tuple[tuple[int, int], bytes], Prefix] = OrderedDict()

    def score(
        self, image: Image.Image, prompts: Sequence[Prompt], replies: Sequence[Sequence[Tokens]]
    ) -> list[dict[Tokens, float]]:
        prefix, tails = self._prefix(image, prompts[0]), self._chat.tails(prompts)
        room = [
            len({tokens[:end] for tokens in wanted for end in range(1, len(tokens))}) for wanted in replies
        ]
        return self._scoring.run(
            lambda times: list(_packs(tails, room, at_once(SCORING_PACK) >> times)),
            partial(self._score, prefix, tails, replies),
        )

    def _score(
        self, prefix: Prefix, tails: Sequence[Tokens], replies: Sequence[Sequence[Tokens]], packs: Packs
    ) -> list[dict[Tokens, float]]:
        scores: list[dict[Tokens, float]] = [{} for _ in tails]
        for members in packs:
            pack = _Pack(self._model, prefix, [tails[number] for number in members])
            steps = []  # which prompt and reply, the node before one of its tokens, and that token
            for number in members:
                end = pack.add(tails[number])
                for reply in replies[number]:
                    steps += [
                        (number, reply, pack.add(reply[:n], end), token) for n, token in enumerate(reply)
                    ]
            rows = {node: row for row, node in enumerate({node for _, _, node, _ in steps})}
            table = pack.log_probabilities(list(rows))
            values = table[[rows[node] for _, _, node, _ in steps], [token for *_, token in steps]]
            for (number, reply, _, _), value in zip(steps, values.tolist(), strict=True):
                scores[number][reply] = scores[number].get(reply, 0.0) + value
        return scores

    def write(self, image: Image.Image, prompts: Sequence[Prompt], replies: Sequence[Written]) -> None:
        prefix, tails = self._prefix(image, prompts[0]), self._chat.tails(prompts)
        # Replies are mostly far shorter than their limit.
        room = [prompt.max_tokens // 4 for prompt in prompts]
        self._writing.run(
            lambda times: list(_packs(tails, room, at_once(WRITING_PACK) >> times)),
            partial(self._write, prefix, tails, replies),
        )

    def _write(
        self, prefix: Prefix, tails: Sequence[Tokens], replies: Sequence[Written], packs: Packs
    ) -> None:
        start_afresh(replies)
        for members in packs:
            pack = _Pack(self._model, prefix, [tails[number] for number in members])
            ends = {number: pack.add(tails[number]) for number in members}
            while ends:
                scores, tokens = pack.log_probabilities(list(ends.values())).max(-1)
                for number, token, score in zip(list(ends), tokens.tolist(), scores.tolist(), strict=True):
                    replies[number].add(token, score, self._stops)
                    if replies[number].done:
                        del ends[number]
                    else:
                        ends[number] = pack.add([token], ends[number])

    def _prefix(self, image: Image.Image, first: Prompt) -> Prefix:
        key = (image.size, hashlib.sha256(image.tobytes()).digest())
        prefix = self._prefixes.pop(key, None) or self._encode(image, first)
        while (
            self._prefixes and sum(p.nbytes for p in (prefix, *self._prefixes.values())) > PREFIX_CACHE_BYTES
        ):
            self._prefixes.popitem(last=False)
        self._prefixes[key] = prefix
        return prefix

    @needing_memory("one picture")
    def _encode(self, image: Image.Image, first: Prompt) -> Prefix:
        inputs, (tail,) = self._chat.inputs(image, [first]).to(self._model.device), self._chat.tails([first])
        length = inputs["input_ids"].shape[1] - len(tail)
        body: Any = self._model.base_model
        cache: Any = DynamicCache()
        states = body(**inputs, cache=cache, use_cache=True).last_hidden_state[0, length:].clone()
        shift = getattr(body, "rope_deltas", None)
        layers = [(layer.keys, layer.values) for layer in cache.layers]
        return Prefix(layers, length, length + (0 if shift is None else int(shift.item())), tail, states)


def _packs(tails: Sequence[Tokens], room: Sequence[int], size: int) -> Iterator[list[int]]:
    """Group the prompts into packs of about `size` tokens, with those that begin alike together."""
    order = sorted(range(len(tails)), key=tails.__getitem__)
    shared = [0, *(shared_length(tails[a], tails[b]) for a, b in pairwise(order))]
    costs = [len(tails[number]) - common + room[number] for number, common in zip(order, shared, strict=True)]
    even = sum(costs) / -(-sum(costs) // max(size, 1))  # so that no last pack is nearly empty
    members: list[int] = []
    used = 0
    for number, cost in zip(order, costs, strict=True):
        members.append(number)
        used += cost
        if used >= even:
            yield members
            members, used = [], 0
    if members:
        yield members
