"""Gives a detector that learnt from other pictures the second look that the starter takes."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from PIL import Image
from torchvision.ops import box_iou

from lookdown.core.boxes import Box, Detection
from lookdown.models.detectors.second_look import support
from lookdown.models.detectors.starter import OBLIQUE
from lookdown.models.detectors.starter_boxes import Found, Level, found_in, pyramid
from lookdown.models.detectors.starter_maps import starter_maps
from lookdown.models.protocols import Detector, TileResult
from lookdown.models.runtime.hardware import Hardware

_ALREADY_BOXED, _PLAIN_OBJECT = 0.25, 0.3


class LookingTwice:
    def __init__(self, detector: Detector, hardware: Hardware) -> None:
        self.first, self._hardware = detector, hardware
        self.name, self.labels, self.aerial = detector.name, detector.labels, detector.aerial
        self.threshold, self.tile_side = detector.threshold, detector.tile_side

    @torch.no_grad()
    def detect(self, tile: Image.Image, labels: Sequence[str], min_score: float) -> TileResult:
        seen = self.first.detect(tile, labels, min_score)
        by_label: dict[str, list[Detection]] = {}
        for one in sorted(seen.detections, key=lambda one: -one.score):
            by_label.setdefault(one.label, []).append(one)
        for label, own in by_label.items():
            if label in labels and sum(one.score >= self.threshold for one in own) >= 2:
                maps = starter_maps(self._hardware)
                levels = pyramid(maps, tile)
                if maps.distance(levels[0].maps) < OBLIQUE:  # at a slant it was measured to do harm
                    by_label[label] = self._again(levels, own, seen.detections)
        found = [one for own in by_label.values() for one in own if one.score >= min_score]
        return replace(seen, detections=found)

    def _again(
        self, levels: list[Level], own: list[Detection], everything: list[Detection]
    ) -> list[Detection]:
        """Its own boxes, and what else stands out from the ground, scored by their likeness to its best."""
        objects = found_in(levels, "object")
        taken = torch.tensor([one.box for one in everything if one in own or one.score >= self.threshold])
        is_new = box_iou(objects.boxes, taken).amax(1) < _ALREADY_BOXED
        objects = objects.only(is_new & (objects.scores > _PLAIN_OBJECT))
        even = torch.tensor(self.threshold).logit()
        # An object that the detector passed over starts as a near miss.
        logits = torch.cat(
            [torch.tensor([one.score for one in own]).logit(1e-4) - even, 2 * objects.scores - 1.7]
        )
        found = Found(torch.cat([torch.tensor([one.box for one in own]), objects.boxes]), logits)
        scores = (
            logits + even + support(levels, found, logits >= 0, torch.ones_like(logits).bool())
        ).sigmoid()
        rows = zip(found.boxes.tolist(), scores.tolist(), strict=True)
        return [Detection(Box(*box), own[0].label, score) for box, score in rows]
