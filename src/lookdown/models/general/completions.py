"""What a server's chat completion says, apart from any thought."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

from openai.types.chat import ChatCompletion, ChatCompletionTokenLogprob

from lookdown.language.replies import spelling
from lookdown.models.general.thoughts import has_thought, thought_ends, without_thought


@dataclass(frozen=True)
class Completion:
    text: str = ""
    tokens: Sequence[ChatCompletionTokenLogprob] = ()
    """Those of `text`, if the server gives them."""
    thought: bool = False
    cut: bool = False
    """It ran into the limit on tokens."""
    unending: bool = False
    """It did so with room to think too, so it may be a thought."""
    refusal: str | None = None
    """Why the model gave no answer."""
    failure: str | None = None
    """Why the server gave no reply."""

    @classmethod
    def of(cls, reply: ChatCompletion) -> Self:
        choice = reply.choices[0]
        message, content = choice.message, choice.message.content or ""
        if message.refusal:
            return cls(refusal=f"the model refused: {message.refusal}")
        if choice.finish_reason == "content_filter":
            return cls(refusal="the server's content filter stopped the reply")
        if str(choice.finish_reason) == "error":
            return cls(failure="the server failed in the middle of the reply")
        details = reply.usage and reply.usage.completion_tokens_details
        apart = [getattr(message, name, None) for name in ("reasoning", "reasoning_content")]
        thought = has_thought(content) or any(apart) or bool(details and details.reasoning_tokens)
        text, tokens = without_thought(content).strip(), (choice.logprobs and choice.logprobs.content) or []
        return cls(
            text, _tokens_of(text, tokens) if thought else tokens, thought, choice.finish_reason == "length"
        )

    @property
    def confidence(self) -> float | None:
        return math.exp(sum(one.logprob for one in self.tokens) / len(self.tokens)) if self.tokens else None

    def probabilities(self, choices: Sequence[str]) -> dict[str, float]:
        """From the first token, if the server gives its alternatives and they tell the choices apart."""
        mass = dict.fromkeys(choices, 0.0)
        for option in (self.tokens[0].top_logprobs or []) if self.tokens else []:
            start = spelling(option.token)
            begun = [choice for choice in choices if start and spelling(choice).startswith(start)]
            if len(begun) > 1:
                return {}
            if begun:
                mass[begun[0]] += math.exp(option.logprob)
        total = sum(mass.values())
        return {choice: share / total for choice, share in mass.items()} if total > 0.5 else {}


def _tokens_of(text: str, tokens: list[ChatCompletionTokenLogprob]) -> list[ChatCompletionTokenLogprob]:
    """Servers list the thought's tokens too, even those that take the thought out of the reply."""
    written = "".join(one.token for one in tokens)
    start = written.rfind(text, thought_ends(written))
    ends = accumulate(len(one.token) for one in tokens)
    return [one for one, end in zip(tokens, ends, strict=True) if 0 <= start < end]
