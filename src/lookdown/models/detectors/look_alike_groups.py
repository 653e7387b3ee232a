"""Proposes objects of no class, and sorts them into groups that look alike."""

from typing import NamedTuple

import torch
from torch.nn.functional import max_pool2d
from torchvision.ops import box_area

from lookdown.core.boxes import Box
from lookdown.imagery.picture import Window
from lookdown.models.detectors.by_example import OBJECT_SIDE, Tile
from lookdown.models.detectors.discriminant import Discriminant
from lookdown.models.detectors.starter_boxes import Found, one_each
from lookdown.models.detectors.starter_network import CHANNELS
from lookdown.models.runtime.patch_encoder import CELL

_SIDES = (22, 72)
"""Smaller and larger things are left to views at other scales."""
_FAINTEST, _RARE_SPOTS, _RARE_SCORE, _MOST = 0.25, 30, 0.35, 400
_ALIKE, _GROUPS, _SHOWN, _KNOWN_FROM = 0.4, 6, 4, 0.35


class Group(NamedTuple):
    boxes: list[Box]
    """A few of it, the most typical first."""
    strength: float
    """High for many clear objects that are much alike."""
    known: str
    """What the starter takes them for, if anything."""


@torch.no_grad()
def groups_in(view: Window) -> list[Group]:
    space = Discriminant([(tile := Tile(view.image)).maps.features])
    found = _proposed(tile, space)
    if view.valid is not None:
        x, y = (
            (found.centres / tile.stretch[:2])
            .long()
            .clamp(min=0)
            .minimum(torch.tensor(view.image.size) - 1)
            .T
        )
        found = found.only(torch.from_numpy(view.valid)[y, x])
    features = space.described(tile.maps.features, found.centres)
    alike, free = space.likeness(features, features), torch.ones(len(features), dtype=torch.bool)
    groups: list[Group] = []
    while free.any() and len(groups) < _GROUPS:
        support = alike * (alike > _ALIKE) * found.scores * free
        strengths = found.scores * free * support.topk(min(_SHOWN, len(free))).values.sum(1)
        if not strengths[seed := int(strengths.argmax())] > 0:
            break
        members = support[seed].argsort(descending=True)[: min(_SHOWN, int((support[seed] > 0).sum()))]
        heights = tile.under(tile.maps.heat, found.centres[members], 2).amax(1).mean(0)[:-1]
        known = CHANNELS[int(heights.argmax())] if heights.max() > _KNOWN_FROM else ""
        boxes = [Box(*box) for box in (found.boxes[members] / tile.stretch).tolist()]
        groups.append(Group(boxes, float(strengths[seed]), known))
        free &= space.likeness(features, features[members].mean(0, keepdim=True))[:, 0] < _ALIKE
        free[members] = False
    return groups


def _proposed(tile: Tile, space: Discriminant) -> Found:
    """The starter's class-free hills, and for what it never saw the spots whose features are rarest."""
    heat, grid = tile.maps.heat[..., -1].contiguous(), tile.maps.features
    tops = (max_pool2d(heat[None], 3, 1, 1)[0] == heat) & (heat > _FAINTEST)
    hills = Found(tile.boxes[tops], heat[tops])
    cells = (torch.cartesian_prod(*map(torch.arange, grid.shape[:2])).flip(1) + 0.5) * CELL
    features = space.described(grid, cells)
    rarity = (space.templates(features) * features).sum(1).view(1, *grid.shape[:2])
    rarity = (rarity * (max_pool2d(rarity, 3, 1, 1) == rarity)).flatten()
    best = rarity.argsort(descending=True)[: min(_RARE_SPOTS, int((rarity > 0).sum()))]
    spots, boxes = cells[best], tile.under(tile.boxes, cells[best])[:, 0]
    boxes = boxes.where(
        _is_sized(boxes)[:, None], torch.cat([spots - OBJECT_SIDE / 2, spots + OBJECT_SIDE / 2], 1)
    )
    scores = _RARE_SCORE * (rarity[best] / rarity.max()).sqrt()
    found = Found(torch.cat([hills.boxes, boxes]), torch.cat([hills.scores, scores]))
    # One of another size still rules out its parts.
    found = one_each(found.only(found.scores.argsort(descending=True)[:_MOST]), 0.3, 0.65)
    return found.only(_is_sized(found.boxes))


def _is_sized(boxes: torch.Tensor) -> torch.Tensor:
    sides = box_area(boxes).sqrt()
    return (sides > _SIDES[0]) & (sides < _SIDES[1])
