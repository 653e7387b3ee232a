"""The range that holds a true count nine times in ten."""

from typing import NamedTuple

from lookdown.answer.measuring.filtering import Match
from lookdown.answer.verdicts import SURE
from lookdown.core.layers import Layer

CLOSE_ENOUGH = 0.1
"""A count is sure if its range lies within this share of it."""


class _Margins(NamedTuple):
    fewer: float
    more: float
    """By how much the logits of all a picture's boxes may be too high, and too low."""
    unseen: float
    """Things with no box at all, as a share of those counted."""


_BY_SLACK = {1: _Margins(1.8, 2.5, 0.15), 2: _Margins(3, 1, 0.7)}
"""Chosen on sources that the starter detector had not learnt from."""


def count_range(layer: Layer, match: Match) -> tuple[int, int]:
    least, count, most = map(layer.count, match)
    if not layer.slack:  # from the clear boxes to the near misses
        return least, most
    from scipy.special import expit, logit

    margins, logits = _BY_SLACK[layer.slack], logit(layer.scores)
    is_unclear = (match.possibly & ~match.surely & layer.counted & (layer.scores >= SURE)).any()
    low = expit(logits[layer.once_each(match.surely if is_unclear else match.possibly)] - margins.fewer).sum()
    high = expit(logits[layer.once_each(match.possibly)] + margins.more).sum() + count * margins.unseen
    return min(count, round(low)), max(count, round(high))
