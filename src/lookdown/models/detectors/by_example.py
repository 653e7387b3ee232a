"""Finds what looks like a few marked boxes, with no training.

A class's template is its examples' mean feature, weighted against what is common in the picture. The
starter's hills and boxes have a say as far as they agree with the examples, so a class that it knows gains
from it, and one that it never saw is left to the template.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import max_pool2d
from torchvision.ops import box_area, box_iou

from lookdown.core.boxes import Box, Corners, Detection
from lookdown.core.errors import LookdownError
from lookdown.core.examples import Example
from lookdown.models.detectors.centre_point import STRIDE, cell_centres
from lookdown.models.detectors.discriminant import Discriminant
from lookdown.models.detectors.starter_boxes import Found, one_each
from lookdown.models.detectors.starter_maps import Maps, starter_maps
from lookdown.models.protocols import DetectorTraits, TileResult
from lookdown.models.runtime.patch_encoder import CELL, ENCODER

OBJECT_SIDE = 42
"""In a tile's pixels."""
_CLASS_SAY, _OBJECT_SAY, _ODD_SIZE = 3.0, 0.8, 0.45
"""Beside the template's 1: the most weight of the class's hills and the class-free ones, and of a misfit."""
_MATCH, _MATCH_WITH_HILLS, _STEEPNESS = 0.78, 0.70, 12.0
"""A peak counts from this share of what an example scores."""
_LENIENCY = 0.06
"""Off that share for each example short of three, since the few may be unusually clear."""
_SURE, _MOST_SURE, _MARKED_WEIGHT = 0.73, 12, 3.0
"""The surest finds join the examples, each with less weight."""
_DOUBT = 0.15
"""By how much a counter-example must be nearer than the class, since a mistake is much like its class."""
_MOST_PEAKS = 4000


def reduction_for(side: float) -> float:
    """In steps, so that one more example seldom changes it."""
    return float(2 ** (round(2 * math.log2(side / OBJECT_SIDE)) / 2))


@dataclass
class Tile:
    """Stretched to whole cells, in whose pixels all is worked out."""

    image: Image.Image

    def __post_init__(self) -> None:
        self.maps: Maps = starter_maps()(self.image)
        self.stretch = (
            torch.tensor(self.maps.features.shape[1::-1]) * CELL / torch.tensor(self.image.size)
        ).repeat(2)

    @cached_property
    def boxes(self) -> Tensor:
        return self.maps.boxes * self.stretch

    def under(self, grid: Tensor, points: Tensor, reach: int = 0) -> Tensor:
        """(point, cell, ...) of a map, for the cells within `reach` of each point."""
        steps = torch.arange(-reach, reach + 1)
        cells = (points / STRIDE).long()[:, None] + torch.cartesian_prod(steps, steps)
        return grid[cells[..., 1].clamp(0, len(grid) - 1), cells[..., 0].clamp(0, grid.shape[1] - 1)]

    def colours(self, points: Tensor) -> Tensor:
        small = self.image.resize([*self.maps.heat.shape[1::-1]], Image.Resampling.BOX)
        return self.under(torch.from_numpy(np.array(small)), points, 1).float().mean(1) / 255


class MarkedTile(NamedTuple):
    image: Image.Image
    examples: Sequence[Example]
    boxes: Corners
    """Theirs, in its pixels."""


class _Marks(NamedTuple):
    """A row for each example."""

    boxes: Tensor
    features: Tensor
    colours: Tensor
    heat: Tensor
    starter_boxes: Tensor

    def only(self, rows: Sequence[int]) -> "_Marks":
        return _Marks(*(column[rows] for column in self))


@dataclass(frozen=True)
class _Class:
    marks: _Marks
    template: Tensor

    @cached_property
    def fit(self) -> float:
        """How well the starter boxes the examples."""
        return box_iou(self.marks.starter_boxes, self.marks.boxes).diag().mean().item()

    def scores(self, tile: Tile, response: Tensor) -> tuple[Tensor, Tensor]:
        """Of each cell: the logit of an object there, and how odd the size of the starter's box is."""
        heights, trust = self.marks.heat.mean(0), _ramp(self.fit, 0.3, 0.6)
        total, say = _levelled(response), 1.0
        for channel, most in ((int(heights[:-1].argmax()), _CLASS_SAY), (-1, _OBJECT_SAY * trust)):
            if weight := most * _ramp(heights[channel].item(), 0.3, 0.45):
                total, say = (
                    total + weight * _levelled(tile.maps.heat[..., channel] / heights[channel]),
                    say + weight,
                )
        usual = box_area(self.marks.starter_boxes).log() / 2
        sizes = box_area(tile.boxes.flatten(0, 1)).log().view_as(total) / 2
        oddness = (sizes - sizes.clamp(usual.min(), usual.max())).abs().clamp(max=1.2)
        match = _MATCH_WITH_HILLS + (_MATCH - _MATCH_WITH_HILLS) / say
        match -= _LENIENCY * max(0, 3 - len(usual))
        return _STEEPNESS * (total / say - _ODD_SIZE * trust * oddness - match), oddness


def _ramp(value: float, low: float, high: float) -> float:
    return min(max((value - low) / (high - low), 0), 1)


def _levelled(share: Tensor) -> Tensor:
    """One strong cue must not make up for the lack of the others."""
    return share - 0.8 * (share - 1).clamp(min=0)


class LookAlikes(DetectorTraits):
    """For classes of one size, in tiles that show them about `OBJECT_SIDE` across."""

    name = f"{ENCODER}, by example"
    threshold, aerial, multi_scale, same_object = 0.5, True, False, 0.25
    tile_side, overlap = 810, 0.13

    def __init__(self, marked: Sequence[MarkedTile]) -> None:
        self._examples = [one for tile in marked for one in tile.examples]
        names, tiles = (
            list(dict.fromkeys(one.name for one in self._examples)),
            [Tile(one.image) for one in marked],
        )
        self.labels = tuple(names) if all(names) else None
        self._space = Discriminant([tile.maps.features for tile in tiles])
        parts = [self._marks_in(tile, one.boxes) for tile, one in zip(tiles, marked, strict=True)]
        self._marks = _Marks(*map(torch.cat, zip(*parts, strict=True)))
        own = {name: self._marks.only(self._rows(name)) for name in names}
        self._classes = {name: _Class(marks, self._template(marks.features)) for name, marks in own.items()}
        for name, kind in self._classes.items():
            sure = self._surest(name, tiles, [part.boxes for part in parts])
            self._classes[name] = replace(kind, template=self._template(kind.marks.features, sure))

    @torch.no_grad()
    def detect(self, tile: Image.Image, labels: Sequence[str], min_score: float) -> TileResult:
        seen, detections = Tile(tile), list[Detection]()
        for name in (name for name in self._classes if name in labels or not name):
            boxes, scores = self._found(name, seen, min_score)
            rows = zip((boxes / seen.stretch).tolist(), scores.tolist(), strict=True)
            detections += [Detection(Box(*box), name or labels[0], score) for box, score in rows]
        return TileResult(detections)

    def rejected(self, marked: MarkedTile, name: str) -> list[Example]:
        """Those of its boxes that are more like a counter-example of the class than like the class."""
        marks = self._marks_in(Tile(marked.image), marked.boxes)
        wins = self._wins(name, marks.features, marks.colours)
        return [one for one, is_alike in zip(marked.examples, wins, strict=True) if not is_alike]

    def _rows(self, name: str, counter: bool = False) -> list[int]:
        return [row for row, one in enumerate(self._examples) if (one.name, one.counter) == (name, counter)]

    def _marks_in(self, tile: Tile, corners: Corners) -> _Marks:
        boxes = torch.from_numpy(corners).float() * tile.stretch
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        return _Marks(
            boxes,
            self._space.described(tile.maps.features, centres),
            tile.colours(centres),
            tile.under(tile.maps.heat, centres, 2).amax(1),
            tile.under(tile.boxes, centres)[:, 0],
        )

    def _template(self, marked: Tensor, *sure: Tensor) -> Tensor:
        """It gives the ground 0, and an object that was no example about 1."""
        features = torch.cat([marked, *sure])
        weights = torch.where(torch.arange(len(features)) < len(marked), _MARKED_WEIGHT, 1.0)
        templates = self._space.templates(features)
        responses, total = features @ templates.T * weights, weights.sum()
        if (own := responses.sum(1).mean() / total) <= 1e-3:
            raise LookdownError("the examples do not stand out from the rest of the image")
        # An example answers to its own template far more than a new object would.
        held_out = ((responses.sum(1) - responses.diag()) / (total - weights).clamp(min=1)).mean()
        return weights @ templates / total / max(held_out, 0.4 * own)

    def _surest(self, name: str, tiles: Sequence[Tile], marked: Sequence[Tensor]) -> Tensor:
        features, scores = [], []
        for tile, boxes in zip(tiles, marked, strict=True):
            found = self._found(name, tile, _SURE)
            found = found.only((box_iou(found.boxes, boxes) < 0.2).all(1).nonzero()[:_MOST_SURE, 0])
            features.append(self._space.described(tile.maps.features, found.centres))
            scores.append(found.scores)
        return torch.cat(features)[torch.cat(scores).argsort(descending=True)[:_MOST_SURE]]

    def _found(self, name: str, tile: Tile, min_score: float) -> Found:
        """Best first."""
        kind, grid = self._classes[name], tile.maps.features
        logits, oddness = kind.scores(tile, self._space.response(grid, kind.template, tile.boxes.shape[:2]))
        peaks = (max_pool2d(logits[None], 3, 1, 1)[0] == logits) & (logits.sigmoid() >= min_score)
        rows, columns = peaks.nonzero()[logits[peaks].argsort(descending=True)[:_MOST_PEAKS]].T
        points, is_trusted = cell_centres(*logits.shape)[rows, columns], kind.fit > 0.45
        is_boxed = ((oddness[rows, columns] < 0.7) & is_trusted)[:, None]
        half = box_area(kind.marks.boxes).median().sqrt() / 2
        boxes = tile.boxes[rows, columns].where(is_boxed, torch.cat([points - half, points + half], 1))
        kept = one_each(Found(boxes, torch.arange(len(boxes))), 0.35 if is_trusted else 0.15, 0.65).scores
        found = Found(boxes[kept], logits[rows, columns][kept].sigmoid())
        features = self._space.described(grid, centres := found.centres)
        # Where the starter cannot box a thing, it takes the shape of the example that it is most like.
        shapes = kind.marks.boxes[self._space.likeness(features, kind.marks.features).argmax(1)]
        halves = (shapes[:, 2:] - shapes[:, :2]) / 2
        boxes = found.boxes.where(is_boxed[kept], torch.cat([centres - halves, centres + halves], 1))
        return found._replace(boxes=boxes).only(self._wins(name, features, tile.colours(centres)))

    def _wins(self, name: str, features: Tensor, colours: Tensor) -> Tensor:
        """Which are more like the class than like any other class, or any one of its counter-examples."""
        rivals = [self._rows(other) for other in self._classes if other != name]
        kinds = [
            self._marks.only(rows)
            for rows in (self._rows(name), *rivals, *([row] for row in self._rows(name, True)))
        ]
        alike = self._space.likeness(features, torch.stack([kind.features.mean(0) for kind in kinds]))
        unlike = torch.stack([torch.cdist(colours, kind.colours).amin(1) for kind in kinds], 1)
        unlike[:, 1 + len(rivals) :] += _DOUBT
        return (alike - unlike).argmax(1) == 0
