"""Encodes views of the labelled pictures once, and then fits a small head to their cells."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageEnhance
from torch import Tensor
from torch.optim import AdamW, Optimizer

from lookdown.answer.cover.amounts import Amount, slack_needed
from lookdown.core.boxes import Box
from lookdown.core.errors import LookdownError
from lookdown.core.masks import MAX_CLASSES, MISSING
from lookdown.datasets.annotations import Annotation
from lookdown.datasets.cover_labels import REST, CoverLabels, classes_in, cover_annotations
from lookdown.imagery import LabelledPath, open_picture
from lookdown.language.cover_words import kind_of_ground
from lookdown.models.protocols import SegmenterTraits
from lookdown.models.runtime.patch_encoder import CELL, ENCODER, patch_encoder
from lookdown.models.segmenters.cells import CellHead, cell_features
from lookdown.models.segmenters.learnt import FINEST, TILE_SIDE, SegmenterConfig, StarterSegmenter
from lookdown.perceive.cover.views import view_of, zoom_at
from lookdown.perceive.tiling import tiles
from lookdown.train.data.splits import Loaders, choose_splits, fingerprint
from lookdown.train.engine.recipe import Recipe, TrainingJob, Validation, halves_of, images

_CELLS_A_VIEW, _MOST_VIEWS, _LOOKS_AT_A_TILE, _MOST_VALIDATED = 256, 800, 16, 40
_BATCH, _EPOCHS, _FEWEST_STEPS = 512, 8, 300
_STRIP, _ENOUGH_TO_FIT = 0.2, 10
_SPOTS = 4
"""A cell is labelled at this many points a side."""


@dataclass(frozen=True)
class _Tile:
    annotation: Annotation
    box: Box
    zoom: float


class SegmenterRecipe(Recipe):
    metric, role = "mean IoU", "--segmenter"
    options = frozenset[str]()
    default_minutes = 10.0
    network: CellHead
    config: SegmenterConfig

    def __init__(self, job: TrainingJob) -> None:
        super().__init__(job)
        splits = choose_splits(job, _labelled_images)
        self._classes = classes_in(splits.train)
        if not 0 < len(self._classes) < MAX_CLASSES:
            raise LookdownError(f"{job.data}: the training images must show 1 to {MAX_CLASSES - 1} classes")
        if not splits.val:
            job.watcher.say("No whole image can be spared, so a strip down the right side validates.")
        cut = 1 if splits.val else 1 - _STRIP
        self._train = [
            tile for one in job.each("Checking pictures", splits.train) for tile in self._tiles(one, 0, cut)
        ]
        self._val = [tile for one in splits.val or splits.train for tile in self._tiles(one, cut % 1, 1)]
        self.base = job.settings.base or ENCODER
        self._encoder = patch_encoder(job.hardware, self.base)
        features = cell_features(self._encoder, Image.new("RGB", (CELL, CELL))).shape[-1]
        self.config = SegmenterConfig(self.base, (*self._classes, REST), features)
        self.network = CellHead(features, len(self.config.labels))
        if self.base == ENCODER:
            self._begin_as_the_starter()
        self.network.register_buffer("slack", torch.tensor(SegmenterTraits.slack))
        self._views = min(_MOST_VIEWS, _LOOKS_AT_A_TILE * len(self._train))
        self.enough_steps = max(_FEWEST_STEPS, _EPOCHS * self._views * _CELLS_A_VIEW // _BATCH)
        self.fingerprint = fingerprint([*splits.train, *splits.val], with_shapes=True)
        trained, validated = images(len(splits.train)), images(len(splits.val or splits.train))
        self.summary = f"{', '.join(self._classes)} in {trained}, validated on {validated}"

    def _tiles(self, annotation: Annotation, start: float, end: float) -> list[_Tile]:
        with open_picture(LabelledPath(annotation.image)) as picture:
            zoom, part = zoom_at(picture, FINEST), picture.clip(picture.bounds.part(Box(start, 0, end, 1)))
        return [_Tile(annotation, box, zoom) for box in tiles(part, TILE_SIDE / zoom, 0)]

    def _begin_as_the_starter(self) -> None:
        """What it knows of other places carries over to those that the labels do not show."""
        starter = StarterSegmenter(self.job.hardware)
        known, tensors = starter.labels, starter.head.state_dict()
        own = [kind_of_ground(name) for name in self._classes]
        others = [row for row, name in enumerate(known) if name not in own]
        for key in ("rest.2.weight", "rest.2.bias"):
            rows = [
                tensors[key][known.index(name)] if name in known else tensors[key].mean(0) for name in own
            ]
            tensors[key] = torch.stack([*rows, tensors[key][others].mean(0)]) / 2
        self.network.load_state_dict(tensors)

    def prepare(self) -> None:
        self._cells = self.job.cached(self._encoded)
        self.enough_steps = max(_FEWEST_STEPS, _EPOCHS * len(self._cells["features"]) // _BATCH)
        counts = self._cells["shares"].float().sum(0)
        self._weights = (counts.max() / counts.clamp(min=1)).pow(0.25).clamp(max=3)

    def _encoded(self) -> dict[str, Tensor]:
        job = self.job
        held = [self._val[n] for n in job.random(3).permutation(len(self._val))[:_MOST_VALIDATED]]
        val = job.mapped("Encoding for validation", lambda tile: self._view(tile, None), held, 1, 0.2)
        order = job.random(2).permutation(len(self._train))
        views = job.mapped(
            "Encoding",
            lambda n: self._view(self._train[order[n % len(order)]], job.random(4, n)),
            range(self._views),
            1,
            0.8,
        )
        made = {"views": torch.cat([torch.full((len(shares),), n) for n, (_, shares) in enumerate(val)])}
        for prefix, each, name in (("", views, "training"), ("val ", val, "validation")):
            made[f"{prefix}features"], made[f"{prefix}shares"] = map(torch.cat, zip(*each, strict=True))
            if not made[f"{prefix}shares"][:, :-1].any():
                raise LookdownError(f"{job.data}: the {name} images that were read show no class; see --val")
        return made

    def _view(self, tile: _Tile, random: np.random.Generator | None) -> tuple[Tensor, Tensor]:
        """Some cells' features, and the share of each label in them. With `random`, it is varied."""
        zoom, box = tile.zoom, tile.box
        if random:
            zoom *= math.exp(random.uniform(-0.5, 0.35))
            x, y = random.uniform(0, 1 - (part := min(1, tile.zoom / zoom)), 2)
            box = box.part(Box(x, y, x + part, y + part))
        with open_picture(LabelledPath(tile.annotation.image)) as picture:
            image = view_of(picture, box := picture.clip(box), zoom)
            columns, rows = (max(1, round(side / CELL)) for side in (image.size if image else (1, 1)))
            size, valid = (columns * _SPOTS, rows * _SPOTS), picture.read(box, TILE_SIDE).valid
        numbers = CoverLabels(tile.annotation, self._classes).read(box, size)
        if valid is not None:
            numbers[~np.asarray(Image.fromarray(valid).resize(size))] = MISSING
        if image is None or (numbers == MISSING).all():
            return torch.zeros(0, self.config.features).half(), torch.zeros(0, len(self.config.labels)).half()
        if random:
            for change in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
                image = change(image).enhance(random.uniform(0.7, 1.35))
            if random.random() < 0.5:  # never upside down, since a photo may be oblique
                image, numbers = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT), numbers[:, ::-1]
        spots = numbers.reshape(rows, _SPOTS, columns, _SPOTS, 1) == [*range(1, len(self._classes) + 1), 0]
        shares = torch.from_numpy(spots.mean((1, 3)).reshape(rows * columns, -1))
        kept = np.flatnonzero(shares.sum(1) > 0.5)
        kept = random.permutation(kept)[:_CELLS_A_VIEW] if random else kept
        return cell_features(self._encoder, image).flatten(0, 1)[kept].half(), shares[kept].half()

    def optimizer(self) -> Optimizer:
        return AdamW(self.network.parameters(), self.job.settings.learning_rate or 1e-3, weight_decay=0.1)

    def batch(self, step: int) -> list[list[int]]:
        count = self.job.settings.batch or _BATCH
        return [self.job.random(5, step).integers(len(self._cells["features"]), size=count).tolist()]

    def halves(self, part: list[int]) -> list[list[int]]:
        return halves_of(part)

    def loss(self, part: list[int]) -> Tensor:
        device = self.job.hardware.device
        logits = self.network(self._cells["features"][part].to(device).float())
        shares = (self._cells["shares"][part] * self._weights).to(device)
        return -(shares * logits.log_softmax(-1)).sum() / (self.job.settings.batch or _BATCH)

    def validate(self) -> Validation:
        features, true = self._cells["val features"], self._cells["val shares"].float()
        chances = torch.cat(
            [
                self.network(one.to(self.job.hardware.device).float()).softmax(-1).cpu()
                for one in features.split(4096)
            ]
        )
        best = torch.eye(true.shape[1])[chances.argmax(1)]
        possibly = best.maximum((chances >= SegmenterTraits.fair_chance).float())
        surely, known = best * (possibly.sum(1, keepdim=True) == 1), true.sum(1, keepdim=True)
        shared = (best * true).sum(0)
        ious = (100 * shared / ((best * known).sum(0) + true.sum(0) - shared))[:-1]
        views = [self._cells["views"] == n for n in self._cells["views"].unique()]
        sums = np.array(
            [[(one * known)[rows].sum(0) for one in (surely, best, possibly, true / known)] for rows in views]
        )
        wholes = sums[:, 1].sum(1)
        needed = [
            slack_needed(Amount(low, value, high, whole), truth)
            for view, whole in zip(sums, wholes, strict=True)
            for low, value, high, truth in view.T[:-1]
        ]
        # Validation shows places like those of training, and others will be harder.
        least = 0.03 if len(views) >= _ENOUGH_TO_FIT else SegmenterTraits.slack
        self.network.get_buffer("slack").fill_(max(least, 1.25 * float(np.quantile(needed, 0.9))))
        errors = 100 * (abs(sums[:, 1] - sums[:, 3]) / wholes[:, None]).mean(0)
        figures = {
            name: {"IoU": round(float(iou), 1), "error of the share, points": round(float(error), 1)}
            for name, iou, error in zip(self._classes, ious, errors, strict=False)
            if not iou.isnan()
        }
        unseen = ", ".join(name for name, count in zip(self._classes, true.sum(0), strict=False) if not count)
        notes = [f"The validation images do not show: {unseen}."] * bool(unseen)
        return Validation(float(ious[true.sum(0)[:-1] > 0].mean()), figures, [], notes)


def _labelled_images(data: Path) -> Loaders[Annotation]:
    return {split: annotations.copy for split, annotations in cover_annotations(data).items()}
