"""Keeps a thinking model's thought out of its answer."""

import re

_OPENING = re.compile(r"<(?:\w+:)?(?:think|thinking|thought)>|\[THINK\]|◁think▷")
_CLOSING = re.compile(r"</(?:\w+:)?(?:think|thinking|thought)>|\[/THINK\]|◁/think▷")


def has_thought(text: str) -> bool:
    return bool(_OPENING.search(text) or _CLOSING.search(text))


def thought_ends(text: str) -> int:
    """A reply may hold only the closing tag, since some templates put the opening one in the prompt."""
    return max((tag.end() for tag in _CLOSING.finditer(text)), default=0)


def without_thought(text: str) -> str:
    return _OPENING.split(text[thought_ends(text) :])[0]


def no_thinking(template: object) -> dict[str, bool]:
    """The options that tell a chat template so. A processor warns of any that its template lacks."""
    return {"enable_thinking": False} if "enable_thinking" in str(template) else {}


def thought_closed(prompt: str) -> str:
    """For templates that open a thought whatever they are told."""
    return prompt.rstrip() + "\n\n</think>\n\n" if prompt.rstrip().endswith("<think>") else prompt
