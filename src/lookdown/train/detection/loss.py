"""A peak at the centre of each object, and its box from every cell near that centre."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid
from torchvision.ops import generalized_box_iou_loss

from lookdown.models.detectors.centre_point import STRIDE
from lookdown.train.detection.labelled_pictures import EVERY_CLASS, Marks

_SPREAD, _LEAST_SPREAD = 0.15, 1.6
"""Of a peak: as a share of the box's side, and in pixels."""
_BOX_FROM = 0.1
_BOX_WEIGHT = 3.0


class Targets(NamedTuple):
    heat: Tensor
    """(crop, y, x, class): 1 in an object's central cell, falling away from it."""
    known: Tensor
    """The same shape: whether the cell teaches anything about the class."""
    boxes: Tensor
    box_weights: Tensor
    """(crop, y, x): those of one object add up to 1."""


def targets_of(crops: Sequence[Marks], side: int) -> Targets:
    centres = (np.arange(side // STRIDE) + 0.5) * STRIDE
    parts = zip(*(_targets(marks, centres) for marks in crops), strict=True)
    return Targets(*(torch.from_numpy(np.stack(part)).float() for part in parts))


def _targets(marks: Marks, centres: np.ndarray) -> tuple[np.ndarray, ...]:
    cells, classes = len(centres), len(marks.complete)
    heat, known = np.zeros((cells, cells, classes)), np.tile(marks.complete, (cells, cells, 1))
    middles, sizes = (marks.boxes[:, :2] + marks.boxes[:, 2:]) / 2, marks.boxes[:, 2:] - marks.boxes[:, :2]
    for middle, size, number in zip(middles, sizes, marks.classes, strict=True):
        if not marks.complete[number]:  # the ground close by is taken to be free of others
            known[(*_cells_in(middle - 1.5 * size, middle + 1.5 * size), number)] = True
    for box, number in zip(marks.unknown, marks.unknown_classes, strict=True):
        known[(*_cells_in(box[:2], box[2:]), slice(None) if number == EVERY_CLASS else number)] = False
    if not len(marks.boxes):
        return heat, known, np.zeros((cells, cells, 4)), np.zeros((cells, cells))
    spreads = np.maximum(_SPREAD * sizes, _LEAST_SPREAD)
    falls = ((centres - middles[..., None]) / spreads[..., None]) ** 2 / 2
    along = np.exp(falls.min(-1, keepdims=True) - falls)
    peaks = along[:, 1, :, None] * along[:, 0, None, :]
    for number in np.unique(marks.classes):
        heat[..., number] = peaks[marks.classes == number].max(0)
    owner, height = peaks.argmax(0), peaks.max(0)
    height[height < _BOX_FROM] = 0
    totals = np.bincount(owner.ravel(), height.ravel(), len(peaks))
    return heat, known | (heat > _BOX_FROM), marks.boxes[owner], height / np.maximum(totals, 1)[owner]


def _cells_in(low: np.ndarray, high: np.ndarray) -> tuple[slice, slice]:
    (x1, y1), (x2, y2) = np.maximum(low // STRIDE, 0).astype(int), np.ceil(high / STRIDE).astype(int)
    return slice(y1, y2), slice(x1, x2)


def detection_loss(logits: Tensor, boxes: Tensor, targets: Targets) -> Tensor:
    """CenterNet's focal loss on the peaks, and generalised IoU on the boxes."""
    heat, known, true_boxes, weights = (part.to(logits.device) for part in targets)
    near = weights > 0
    misfit = generalized_box_iou_loss(boxes[near], true_boxes[near])
    chance, is_peak = logits.sigmoid(), heat == 1
    objects = is_peak.sum().clamp(min=len(logits))
    missed = (1 - chance) ** 2 * logsigmoid(logits)
    invented = (1 - heat) ** 4 * chance**2 * logsigmoid(-logits)
    each = -torch.where(is_peak, missed, invented)
    return ((each * known).sum() + _BOX_WEIGHT * (misfit * weights[near]).sum()) / objects
