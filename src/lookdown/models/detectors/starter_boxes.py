"""From the starter's maps of a tile at several scales to one box an object."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import max_pool2d
from torchvision.ops import box_area, box_iou

from lookdown.models.detectors.starter_maps import Maps, StarterMaps
from lookdown.models.detectors.starter_network import CHANNELS, VEHICLES

BEST_SIDE, _OCTAVES = 40.0, 1.0
"""The network sees best at this size in pixels, and this much larger or smaller nearly as well."""
FAINTEST, _MOST, _LEAST_SIDE = 0.15, 5000, 64
_RIVALS = ("vehicle", "boat", "airplane", "building", "storage tank", "tennis court", "basketball court")
"""A thing is one of these at most."""
_RIVAL_CHANNELS = [CHANNELS.index(name) for name in _RIVALS]
_SAME_PLACE, _SAME_OBJECT, _PART_OF = 0.3, 0.5, 0.75
_GROUNDS = ("sports field", "running track")
_APART = dict.fromkeys(("sports field", "baseball field", "bridge", "airplane"), (0.33, 0.5))
_APART |= {"running track": (0.01, 0.02)}
"""These do not stand packed side by side, so boxes that overlap less are still on one of them."""


class Level(NamedTuple):
    maps: Maps
    size: tuple[float, float]
    """Of the tile, in its own pixels."""
    reduction: float

    def at(self, grid: Tensor, points: Tensor) -> Tensor:
        """The rows of one of the maps under points of the tile."""
        ends = torch.tensor(grid.shape[1::-1])
        columns, rows = (points / torch.tensor(self.size) * ends).long().clamp(min=0).minimum(ends - 1).T
        return grid[rows, columns]


class Found(NamedTuple):
    boxes: Tensor
    scores: Tensor

    def only(self, rows: Tensor) -> "Found":
        return Found(self.boxes[rows], self.scores[rows])

    @property
    def centres(self) -> Tensor:
        return (self.boxes[:, :2] + self.boxes[:, 2:]) / 2

    @property
    def sides(self) -> Tensor:
        return box_area(self.boxes).sqrt()


def pyramid(maps_of: StarterMaps, tile: Image.Image) -> list[Level]:
    levels = [Level(maps_of(tile), tile.size, 1)]
    for reduction in (one for one in (2, 4, 8) if min(tile.size) / one >= _LEAST_SIDE):
        size = round(tile.width / reduction), round(tile.height / reduction)
        # As a photo is read, so that a view from further off finds these maps ready.
        levels.append(
            Level(maps_of(tile.resize(size, Image.Resampling.LANCZOS, None, 2)), tile.size, reduction)
        )
    return levels


def suitability(sides: Tensor, levels: Sequence[Level]) -> Tensor:
    """(level, box): how much each level's opinion counts. They add up to 1."""
    seen = sides / torch.tensor([level.reduction for level in levels])[:, None]
    return (-((seen / BEST_SIDE).log2() / _OCTAVES).square() / 2).softmax(0)


def found_in(levels: Sequence[Level], channel: str) -> Found:
    """Best first. Each level proposes boxes, and all that can see a box of that size vote on it."""
    tops, boxes = [], []
    for level in levels:
        heat = level.maps.heat[..., CHANNELS.index(channel)].contiguous()
        if channel in _RIVALS:
            heat = heat * (heat / level.maps.heat[..., _RIVAL_CHANNELS].amax(-1)).nan_to_num()
        tops.append(max_pool2d(heat[None], 3, 1, 1)[0])
        boxes.append(level.maps.boxes[(heat == tops[-1]) & (heat > FAINTEST)] * level.reduction)
    proposers = torch.cat([torch.full((len(one),), n) for n, one in enumerate(boxes)])
    proposed = Found(torch.cat(boxes), torch.zeros(len(proposers)))
    weights, votes = suitability(proposed.sides, levels), []
    for level, top in zip(levels, tops, strict=True):
        theirs = level.at(level.maps.boxes, proposed.centres) * level.reduction
        votes.append(
            level.at(top, proposed.centres) * (_paired_iou(theirs, proposed.boxes) / _SAME_PLACE).clamp(max=1)
        )
    scores = (torch.stack(votes) * weights).sum(0)
    # Of two boxes on one object, the one from the level that sees it better is kept.
    rank = scores * (1 + 0.1 * weights.gather(0, proposers[None])[0])
    if channel in _GROUNDS:  # close up, a part of one looks like a whole
        rank *= proposed.sides**0.6
    best = rank.argsort(descending=True)[:_MOST]
    found = one_each(
        Found(proposed.boxes, scores).only(best[scores[best] > FAINTEST]), *_APART.get(channel, ())
    )
    return found.only(found.scores.argsort(descending=True))


def kinds_of_vehicle(levels: Sequence[Level], found: Found) -> list[str]:
    channels = [CHANNELS.index(name) for name in VEHICLES]
    votes = torch.stack([level.at(level.maps.heat, found.centres)[:, channels] for level in levels])
    return [
        VEHICLES[n] for n in (votes * suitability(found.sides, levels)[..., None]).sum(0).argmax(1).tolist()
    ]


def _paired_iou(first: Tensor, second: Tensor) -> Tensor:
    shared = (first[:, 2:].minimum(second[:, 2:]) - first[:, :2].maximum(second[:, :2])).clamp(min=0).prod(1)
    return shared / (box_area(first) + box_area(second) - shared)


def one_each(found: Found, same_object: float = _SAME_OBJECT, part_of: float = _PART_OF) -> Found:
    """Drops a box that repeats a better one, lies inside it, or holds it."""
    overlap, areas = box_iou(found.boxes, found.boxes), box_area(found.boxes)
    shared = overlap / (1 + overlap) * (areas + areas[:, None])
    repeats = ((overlap > same_object) | (shared > part_of * areas.minimum(areas[:, None]))).triu(1).numpy()
    kept = torch.ones(len(areas), dtype=torch.bool).numpy()
    for row in repeats.any(1).nonzero()[0]:
        if kept[row]:
            kept &= ~repeats[row]
    return found.only(torch.from_numpy(kept))
