"""Lets a picture teach a detector: its surest finds are examples, and the rest of the ground is not."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize
from torchvision.ops import roi_align

from lookdown.models.detectors.starter_boxes import Found, Level, suitability

_FEWEST, _MOST_EXAMPLES, _GROUND_SPOTS = 2, 60, 20
_RIDGE, _SURE_FROM = 0.5, 0.45
_HILL, _EVEN_AT, _LOOK, _SIZE = 11.0, 0.55, 1.6, 0.4
"""A logistic fit on sources that the weights had not seen."""


def chances(levels: Sequence[Level], found: Found) -> Tensor:
    """That each box is right, from the starter's hill under it and from the picture's surest finds."""
    logits = _HILL * (found.scores - _EVEN_AT)
    if len(logits):
        is_sure = found.scores > max(_SURE_FROM, 0.8 * found.scores[:3].mean().item())
        logits += support(levels, found, is_sure, found.scores > 0.3)
    return logits.sigmoid()


def support(levels: Sequence[Level], found: Found, is_sure: Tensor, is_doubtful: Tensor) -> Tensor:
    """What its likeness to the sure boxes, in look and in size, adds to the logit of each."""
    if (alike := likeness(levels, found, is_sure, is_doubtful)) is None:
        return torch.zeros_like(found.scores)
    return _LOOK * (alike - 0.7) - _SIZE * oddness(found.sides, is_sure)


def oddness(sides: Tensor, is_sure: Tensor) -> Tensor:
    """By how many octaves each lies outside the sizes of the sure ones."""
    octaves = sides.log2()
    low, high = octaves[is_sure].quantile(torch.tensor([0.15, 0.85]))
    return (low - octaves).maximum(octaves - high).clamp(0, 1.5)


def likeness(levels: Sequence[Level], found: Found, is_sure: Tensor, is_doubtful: Tensor) -> Tensor | None:
    """About 1 for a box that looks like the sure ones, and 0 for one like the ground. None with too few sure.

    `found` is best first. No box is its own example, so a lone mistake loses its standing.
    """
    sure = is_sure.nonzero()[:_MOST_EXAMPLES, 0]
    if len(sure) < _FEWEST:
        return None
    level = levels[int(suitability(found.sides[sure], levels).sum(1).argmax())]
    ground = _ground(level, found.only(is_sure | is_doubtful), found.sides[sure].median())
    own, rest = _described(level, found.boxes), _described(level, ground)
    if not len(rest):
        return None
    own, rest = (normalize(one - rest.mean(0), dim=1) for one in (own, rest))
    taught = torch.cat([own[sure], rest])
    wanted = (torch.arange(len(taught)) < len(sure)).float()
    inverse = torch.linalg.inv(taught @ taught.T + _RIDGE * torch.eye(len(taught)))
    weights = inverse @ wanted
    response = own @ (weights @ taught)
    response[sure] = (wanted - weights / inverse.diagonal())[: len(sure)]
    return (response / response[sure].median().clamp(min=0.2)).clamp(0, 1.3)


def _ground(level: Level, taken: Found, side: Tensor) -> Tensor:
    """Squares on a grid, clear of anything that may be an object."""
    spots = torch.cartesian_prod(
        *((torch.arange(_GROUND_SPOTS) + 0.5) * end / _GROUND_SPOTS for end in level.size)
    )
    low, high = taken.boxes[:, :2] - side / 4, taken.boxes[:, 2:] + side / 4
    spots = spots[~((spots[:, None] > low) & (spots[:, None] < high)).all(-1).any(-1)]
    return torch.cat([spots - side / 2, spots + side / 2], dim=1)


def _described(level: Level, boxes: Tensor) -> Tensor:
    """The mean feature over the middle of each box."""
    features, margin = level.maps.features, (boxes[:, 2:] - boxes[:, :2]).repeat(1, 2) / 6
    cells = torch.tensor(features.shape[1::-1]) / torch.tensor(level.size)
    middles = (boxes + margin * torch.tensor([1, 1, -1, -1])) * cells.repeat(2)
    return roi_align(
        features.float().permute(2, 0, 1)[None], [middles], 1, sampling_ratio=2, aligned=True
    ).flatten(1)
