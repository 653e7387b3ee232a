"""What a model is asked, and what it says back."""

from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Prompt:
    text: str
    choices: tuple[str, ...] = ()
    """If given, the reply is one of these."""
    max_tokens: int = 64
    history: tuple[tuple[str, str], ...] = ()
    """Earlier (question, answer) turns about the same image."""
    on_text: Callable[[str], None] | None = None
    """Called with the reply so far, by models that write it a token at a time."""
    one_paragraph: bool = False
    """A local model stops at its first blank line, after which small ones start to invent."""
    task: str = ""


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    confidence: float | None
    """None if the model gives no probabilities."""
    probabilities: dict[str, float] = field(default_factory=dict)
    """Of each choice, for a prompt that has choices."""
    error: str | None = None
    """Why this prompt got no reply, when the others of the call did."""
    raw: str | None = None
    """The model's own words, if `text` was taken from them."""
    doubt: str | None = None
    """A sentence that says why the reply is not to be relied on, whatever its confidence."""
