"""Strategies that spoil one part of a good file."""

import json
import re

from hypothesis import strategies as st

_ODD = [None, True, -1, 0, 0.5, 1e308, 10**30, float("nan"), float("inf"), [], [[]], [None], {}, {"a": 1}]
_ODD_TEXT = [
    "",
    " ",
    "nan",
    "inf",
    "-1",
    "1e999",
    "9" * 5000,
    "\N{SUPERSCRIPT TWO}",
    "a\0b",
    "x" * 300,
    "../a",
]
_ODD_TEXT += ["{<9><9><1><1>}", "{<0><0><" + "9" * 400 + "><1>}"]


def _places(value, place=()):
    yield place
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from _places(value[key], (*place, key))


def _with(value, place, new):
    if not place:
        return new
    copy = value.copy()
    copy[place[0]] = _with(value[place[0]], place[1:], new)
    return copy


def spoilt_json(content):
    """Any one value of `content` is replaced by an odd one."""
    odd = st.sampled_from([*_ODD, *_ODD_TEXT, "\ud83d"])
    return st.builds(_with, st.just(content), st.sampled_from(list(_places(content))), odd).map(json.dumps)


def spoilt_text(text):
    """Any one word or number of `text` is replaced by an odd one."""
    spans = st.sampled_from([found.span() for found in re.finditer(r"[\w.-]+", text)])
    return st.builds(
        lambda span, odd: text[: span[0]] + odd + text[span[1] :], spans, st.sampled_from(_ODD_TEXT)
    )


def spoilt(content):
    """As bytes: `content`, which is text or JSON, with one odd part or cut short."""
    is_text = isinstance(content, str)
    whole = content if is_text else json.dumps(content)
    cut = st.integers(0, len(whole)).map(lambda end: whole[:end])
    odd = spoilt_text(content) if is_text else spoilt_json(content)
    return st.integers(0, 7).flatmap(lambda number: cut if number == 7 else odd).map(str.encode)
