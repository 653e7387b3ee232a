"""Which boxes a total counts."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from pyproj import Transformer

from lookdown.answer.totals import _GEOCENTRIC, _unmatched
from lookdown.core.answers import Answer
from lookdown.core.boxes import corners
from lookdown.imagery import open_picture
from lookdown.imagery.georeference import WGS84


def without_repeats(answers: Sequence[Answer]) -> list[Answer]:
    """Each keeps the objects that no earlier one shows. All with boxes must have a position."""
    to_metres = Transformer.from_crs(WGS84, _GEOCENTRIC, always_xy=True)
    spots, reaches, kept = np.empty((0, 3)), np.empty(0), list(answers)
    for number, answer in ((number, one) for number, one in enumerate(answers) if one.boxes):
        with open_picture(answer.image) as picture:
            georeference = picture.georeference
        assert georeference
        boxes = corners([found.box for found in answer.boxes])
        first, last = (
            np.column_stack(to_metres.transform(*georeference.to_lonlat(*xy.T), np.zeros(len(boxes))))
            for xy in (boxes[:, :2], boxes[:, 2:])
        )
        centres, reach = (first + last) / 2, np.linalg.norm(first - last, axis=1) * 0.4 + georeference.error
        new = _unmatched(centres, reach, spots, reaches)
        spots, reaches = np.vstack([spots, centres[new]]), np.r_[reaches, reach[new]]
        kept[number] = replace(answer, boxes=tuple(compress(answer.boxes, new)))
    return kept
