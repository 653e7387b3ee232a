"""Lets infrared bands settle what is water and what is green, which they tell better than any colour."""

from collections.abc import Sequence

import torch
from torch import Tensor

from lookdown.core.boxes import Box
from lookdown.imagery import Picture

_WEIGHT = 40
"""Of an index against the logarithm of a chance."""
_UNDECIDED = {"mndwi": (-0.1, 0.0), "ndwi": (-0.15, 0.05), "ndvi": (0.1, 0.3)}
"""Between these an index says nothing."""


def with_infrared(chances: Tensor, labels: Sequence[str], picture: Picture, box: Box) -> Tensor:
    def evidence(name: str) -> Tensor:
        values = torch.from_numpy(picture.index(name, box, (chances.shape[2], chances.shape[1])))
        return ((values - values.clamp(*_UNDECIDED[name])) * _WEIGHT).nan_to_num().clamp(-12, 12)

    logits, water = (chances + 1e-3).log(), evidence("mndwi" if "swir1" in picture.lights else "ndwi")
    # Where shadows and roofs can be made out, they look as wet to an index as water does.
    place = picture.georeference
    is_coarse = place is not None and max(place.resolution(*box.centre)) > 4
    logits[labels.index("water")] += water if is_coarse else water.clamp(max=1.5)
    logits[[labels.index("tree"), labels.index("low vegetation")]] += evidence("ndvi")
    return logits.softmax(0)
