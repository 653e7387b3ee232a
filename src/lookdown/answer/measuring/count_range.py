"""The range that holds a true count nine times in ten."""

import math
from typing import NamedTuple

from lookdown.answer.measuring.filtering import Match
from lookdown.answer.verdicts import SURE
from lookdown.core.layers import Layer

CLOSE_ENOUGH = 0.1
"""A count is sure if its range lies within this share of it."""


class _Margins(NamedTuple):
    """Shares of the boxes of each kind."""

    clear_wrong: float
    weak_wrong: float
    faint_right: float
    unseen: float
    """Things with no box at all, as a share of those counted."""


_BY_SLACK = (_Margins(0, 1, 1, 0), _Margins(0.08, 0.9, 1, 0.1), _Margins(0.35, 1, 1, 0.5))
"""For a detector trained on such pictures; for the starter from above; and for it at a slant."""


def count_range(layer: Layer, match: Match) -> tuple[int, int]:
    margins, clear = _BY_SLACK[layer.slack], layer.counted & (layer.scores >= SURE)
    count, faint = layer.count(match.likely), layer.count(match.possibly & ~layer.counted)
    weak = layer.count(match.likely & ~clear) if layer.count(match.likely & clear & ~match.surely) == 0 else 0
    low = layer.count(match.surely) * (1 - margins.clear_wrong) + weak * (1 - margins.weak_wrong)
    high = layer.count(match.possibly) - faint * (1 - margins.faint_right) + count * margins.unseen
    return math.floor(low + 0.5), math.floor(high + 0.5)
