import re
from collections.abc import Sequence
from functools import cached_property, lru_cache, partial
from typing import Any
from weakref import proxy

from PIL import Image

from lookdown.core.prompts import Prompt
from lookdown.models.general.decoding import Tokens, shared_length
from lookdown.models.general.thoughts import no_thinking, thought_closed, without_thought

PROBE = Prompt("What")
_OTHER_PROBE = Prompt("7")


class Chat:
    """Puts prompts into a model's own template and tokens."""

    def __init__(self, processor: Any) -> None:
        self.processor, self.tokenizer = processor, processor.tokenizer
        self.tokenizer.padding_side = "left"  # padding on the right would sit between a prompt and its reply
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        self.templated = bool(getattr(processor, "chat_template", None))
        self.reply_tokens = lru_cache(maxsize=4096)(partial(Chat._reply_tokens, proxy(self)))  # no cycle
        self._special = set(self.tokenizer.all_special_tokens) | {
            token.content for token in self.tokenizer.added_tokens_decoder.values() if token.special
        }

    def text(self, prompt: Prompt) -> str:
        turns = [*(text for turn in prompt.history for text in turn), prompt.text]
        return self._render(list(map(self.as_text, turns)))

    def as_text(self, typed: str) -> str:
        """A marker that the user typed must stay text, or it would end the turn or ask for a second image."""
        return self._markers.sub(lambda marker: f"{marker[0][0]} {marker[0][1:]}", typed)

    def end_of_reply(self, stops: frozenset[int]) -> int:
        """Which of `stops` the template closes a reply with."""
        return next((token for token in self._closing if token in stops), self.tokenizer.eos_token_id)

    def inputs(self, image: Image.Image, prompts: Sequence[Prompt]) -> Any:
        return self.processor(
            text=[self.text(prompt) for prompt in prompts],
            images=[[image] if self.templated else image for _ in prompts],
            padding=True,
            return_tensors="pt",
            add_special_tokens=self._needs_start,
        )

    def tails(self, prompts: Sequence[Prompt]) -> list[Tokens]:
        """The tokens of each prompt that follow the image."""
        texts = [self.text(prompt)[len(self._head) :] for prompt in prompts]
        # Tokenised behind the marker that ends the head, as they are in the whole text.
        encoded = self.tokenizer([self._head_end + text for text in texts], add_special_tokens=False)
        marker = self.tokenizer.convert_tokens_to_ids(self._head_end)
        return [tuple(ids[ids.index(marker) + 1 :]) for ids in encoded["input_ids"]]

    @property
    def image_comes_first(self) -> bool:
        return self.templated and str(self.processor.image_token) in self._head

    def reply_text(self, tokens: list[int]) -> str:
        # Special tokens stay, since some models write their boxes with them.
        return self._markers.sub("", without_thought(self.tokenizer.decode(tokens)))

    def _reply_tokens(self, text: str) -> Tokens:
        lead = self._render([PROBE.text]) if self.templated else ""
        before, after = self.tokenizer([lead, lead + self._reply_gap + text], add_special_tokens=False)[
            "input_ids"
        ]
        return tuple(after[shared_length(before, after) :])

    def _render(self, turns: Sequence[str]) -> str:
        if not self.templated:
            return "\n".join(turns)
        contents: list[list[dict[str, str]]] = [[{"type": "text", "text": text}] for text in turns]
        contents[0].insert(0, {"type": "image"})
        messages = [{"role": ("user", "assistant")[n % 2], "content": c} for n, c in enumerate(contents)]
        options = no_thinking(self.processor.chat_template) | {"add_generation_prompt": len(turns) % 2 == 1}
        return thought_closed(self.processor.apply_chat_template(messages, **options))

    @cached_property
    def _markers(self) -> re.Pattern[str]:
        """The tokens that give a conversation its structure."""
        sample = self._render([PROBE.text] * 3)
        named = [getattr(self.processor, f"{kind}_token", None) for kind in ("image", "video", "fake_image")]
        named += [getattr(self.tokenizer, f"{kind}_token") for kind in ("bos", "eos", "pad")]
        markers = {token for token in self._special if token in sample} | {str(t) for t in named if t}
        return re.compile("|".join(map(re.escape, sorted(markers, key=len, reverse=True))))

    @cached_property
    def _head(self) -> str:
        """What every prompt starts with, up to its last marker: no text after one can change its tokens."""
        shared = self.text(PROBE)[: shared_length(self.text(PROBE), self.text(_OTHER_PROBE))]
        return shared[: max((marker.end() for marker in self._markers.finditer(shared)), default=0)]

    @cached_property
    def _head_end(self) -> str:
        return self._markers.findall(self._head)[-1]

    @cached_property
    def _closing(self) -> list[int]:
        after = self._render([PROBE.text, _OTHER_PROBE.text]).rpartition(_OTHER_PROBE.text)[2]
        return self.tokenizer(after, add_special_tokens=False)["input_ids"]

    @cached_property
    def _needs_start(self) -> bool:
        return not (self.tokenizer.bos_token and self.text(PROBE).startswith(self.tokenizer.bos_token))

    @cached_property
    def _reply_gap(self) -> str:
        """The space, if any, that the template puts before a reply."""
        if not self.templated:
            return ""
        asked, answered = self._render([PROBE.text]), self._render([PROBE.text, _OTHER_PROBE.text])
        return " " if not asked[-1].isspace() and answered.startswith(asked + " ") else ""
