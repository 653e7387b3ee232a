import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.swa_utils import update_bn
from transformers import AutoModel

from lookdown.core.boxes import Box, Detection
from lookdown.core.errors import LookdownError
from lookdown.datasets.annotations import Annotation
from lookdown.datasets.load import load_annotations
from lookdown.imagery import open_picture
from lookdown.models import folders
from lookdown.models.detectors.centre_point import POOR, CentreNetwork, DetectorConfig, SmallDetector
from lookdown.models.protocols import Look
from lookdown.models.runtime.hardware import at_once
from lookdown.models.runtime.mixed_precision import mixed_precision, product_precision
from lookdown.models.runtime.pretrained import fetch_weights
from lookdown.perceive.tile_runner import Viewing
from lookdown.perceive.tiling import Scan, scan
from lookdown.train.data.splits import Loaders, choose_splits, fingerprint
from lookdown.train.detection import fitting
from lookdown.train.detection.chips import Chip, chips_of, sample_tiles
from lookdown.train.detection.crops import Cropper
from lookdown.train.detection.labelled_pictures import (
    LabelledPicture,
    PictureLabeller,
    choose_zoom,
    objects_of,
    usual_resolution,
)
from lookdown.train.detection.loss import detection_loss, targets_of
from lookdown.train.detection.norms import normalise_in_groups
from lookdown.train.engine.muon import Muon
from lookdown.train.engine.recipe import Recipe, TrainingJob, Validation, halves_of, images

DEFAULT_BASE = "timm/resnet18.a1_in1k"
LEARNING_RATE = 2e-3
GROUP_PIXELS, _FEWEST_IN_A_GROUP, GROUPS_A_STEP = 2**17, 4, 2
"""The crops of a group are normalised together, so a batch is only ever split between groups."""
_GROUPS_TO_FIT_NORMS = 24
_STEPS_AN_OBJECT, _FEWEST_STEPS = 3, 2000
_MEMORY_SHARE, _MEMORY_SHARE_OF_ALL = 0.3, 0.7
"""For pictures, which every process holds."""
_VALIDATED_PIXELS = 50e6
_STRIP = 0.2
_MIN_SCORE = 0.03
_FEW_OBJECTS = 10


@dataclass(frozen=True)
class Part:
    step: int
    groups: list[range]
    """The numbers of the step's crops."""


class DetectorRecipe(Recipe):
    metric, role = "AP50", "--detector"
    options = frozenset[str]()
    default_minutes = 20.0
    network: CentreNetwork
    config: DetectorConfig

    def __init__(self, job: TrainingJob) -> None:
        super().__init__(job)
        splits = choose_splits(job, _marked_images)
        maker = PictureLabeller(splits.train)
        self._train = [maker.scene(one) for one in job.each("Checking pictures", splits.train)]
        self._val = [maker.scene(one) for one in splits.val]
        if not self._val:
            job.watcher.say("No whole image can be spared, so a strip down the right side validates.")
            self._train, self._val = map(list, zip(*map(_split_off_strip, self._train), strict=True))
        for name, scenes in {"training": self._train, "validation": self._val}.items():
            if not any(len(scene.marks.boxes) for scene in scenes):
                raise LookdownError(f"{job.data}: the {name} images hold no object to learn; see --val")
        self.base = job.settings.base or DEFAULT_BASE
        architecture, weights = _read_base(self.base)
        self.config = self._configure(architecture, maker.labels)
        self.network = CentreNetwork(self.config, weights).to(job.hardware.device)
        objects = sum(len(scene.marks.boxes) for scene in self._train)
        self.enough_steps = max(_FEWEST_STEPS, _STEPS_AN_OBJECT * objects)
        self.fingerprint = fingerprint([*splits.train, *splits.val])
        self.summary = (
            f"{objects:,} objects ({', '.join(maker.labels)}) in {images(len(self._train))},"
            f" validated on {images(len(self._val))}"
        )
        # The first layer finds edges and colours, which suit any picture, and is the slowest to train.
        for layer in _first_layer(self.network.backbone):
            layer.requires_grad_(False)

    def _configure(self, architecture: str, labels: list[str]) -> DetectorConfig:
        resolution = usual_resolution(self._train)
        sides = np.concatenate([scene.marks.sides * scene.enlargement(resolution) for scene in self._train])
        classes = np.concatenate([scene.marks.classes for scene in self._train])
        sizes = {labels[n]: round(float(np.median(sides[classes == n])), 1) for n in np.unique(classes)}
        return DetectorConfig(architecture, labels, choose_zoom(sides, classes), sizes, resolution)

    def _zoom(self, scene: LabelledPicture) -> float:
        return self.config.zoom * scene.enlargement(self.config.ground_resolution)

    def prepare(self) -> None:
        job, chips = self.job, list[Chip]()
        shuffled = [self._train[n] for n in job.random(2).permutation(len(self._train))]
        shuffled.sort(key=lambda scene: not len(scene.marks.boxes))  # empty pictures are the first to go
        share = min(_MEMORY_SHARE, _MEMORY_SHARE_OF_ALL / job.processes.on_this_machine)
        room = min(job.processes.exchange(share * psutil.virtual_memory().total))
        scenes = job.while_time_lasts("Reading pictures", shuffled, least=1)
        for chip in (chip for scene in scenes for chip in chips_of(scene, self._zoom(scene))):
            chips.append(chip)
            if (room := room - 4 * chip.image.width * chip.image.height) < 0:
                job.watcher.say("The pictures do not all fit in memory; training on those that do.")
                break
        self._cropper = Cropper(chips, len(self._train))
        self._known_tiles = sample_tiles(chips, len(self.network.signatures), job.random(7))
        most = max(_FEWEST_IN_A_GROUP, round(GROUP_PIXELS / self._cropper.side**2))
        self._crops = job.settings.batch or GROUPS_A_STEP * most
        self._group = math.ceil(self._crops / math.ceil(self._crops / most))
        normalise_in_groups(self.network, self._group)
        self._val = self._affordable(self._val)

    def _affordable(self, scenes: list[LabelledPicture]) -> list[LabelledPicture]:
        order = self.job.random(3).permutation(len(scenes))
        pixels = np.cumsum([scenes[n].region.area * self._zoom(scenes[n]) ** 2 for n in order])
        has_objects = np.cumsum([len(scenes[n].marks.boxes) for n in order]) > 0
        count = max(np.searchsorted(pixels, _VALIDATED_PIXELS), has_objects.argmax()) + 1
        if count < len(scenes):
            self.job.watcher.say(f"Validating on a sample of {count:,} images, to save time.")
        return [scenes[n] for n in sorted(order[:count])]

    def optimizer(self) -> Optimizer:
        rate = self.job.settings.learning_rate or LEARNING_RATE
        trained = [weight for weight in self.network.parameters() if weight.requires_grad]
        matrices = [w for w in trained if w.ndim > 1 and w is not self.network.output.weight]
        return Muon(trained, matrices, rate, product_precision(self.job.hardware), others_rate=2 * rate)

    def batch(self, step: int) -> list[Part]:
        groups = [range(at, min(at + self._group, self._crops)) for at in range(0, self._crops, self._group)]
        return [Part(step, groups[at : at + at_once(1)]) for at in range(0, len(groups), at_once(1))]

    def halves(self, part: Part) -> list[Part]:
        return [Part(part.step, half) for half in halves_of(part.groups)]

    def loss(self, part: Part) -> Tensor:
        groups = [self._drawn(len(group), 4, part.step, group.start) for group in part.groups]
        with mixed_precision(self.job.hardware):
            outputs = self.network(self._pixels([crop for group in groups for crop in group]))
        logits, boxes = (output.split(self._group) for output in outputs)
        targets = [targets_of([crop.marks for crop in group], self._cropper.side) for group in groups]
        losses = [len(own[0]) * detection_loss(*own) for own in zip(logits, boxes, targets, strict=True)]
        return torch.stack(losses).sum() / self._crops

    def _drawn(self, count: int, *purpose: int) -> list[Chip]:
        random = self.job.random(*purpose)
        return [self._cropper.draw(random) for _ in range(count)]

    def _pixels(self, crops: Sequence[Chip]) -> Tensor:
        pixels = torch.from_numpy(np.stack([np.asarray(crop.image) for crop in crops]))
        return pixels.to(self.job.hardware.device)

    def validate(self) -> Validation:
        network, labels = self.network, self.config.labels
        # The running means of training have seen only this process's crops, and older weights.
        groups = (self._pixels(self._drawn(self._group, 6, n)) for n in range(_GROUPS_TO_FIT_NORMS))
        with mixed_precision(self.job.hardware):
            update_bn(groups, network)
        network.score_fit.copy_(torch.tensor([1.0, 0.0]))
        network.thresholds.fill_(0.3)
        network.familiar_within.fill_(1)
        detector = SmallDetector("", self.config, network, self.job.hardware)
        signatures = torch.stack([detector.signature(tile) for tile in self._known_tiles])
        network.signatures.copy_(signatures[torch.arange(len(network.signatures)) % len(signatures)])
        scans = [_scanned(scene, detector) for scene in self._val]
        network.familiar_within.fill_(fitting.familiar_within([one.strangeness for one in scans]))
        found = [one.detections for one in scans]
        by_class = [
            [
                matches
                for scene, boxes in zip(self._val, found, strict=True)
                if (matches := fitting.matches_in(scene, boxes, number, label))
            ]
            for number, label in enumerate(labels)
        ]
        fit = fitting.fit_scores([one for matches in by_class for one in matches])
        results = fitting.judge_classes(
            [[replace(one, scores=fitting.rescored(one.scores, fit)) for one in part] for part in by_class]
        )
        network.score_fit.copy_(torch.tensor(fit))
        network.thresholds.copy_(torch.tensor([result.threshold for result in results]))
        # A class of three objects would swing the mean, and with it the choice of checkpoint.
        weights = [min(result.objects, 10 * _FEW_OBJECTS) for result in results]
        score = np.average(np.nan_to_num([result.ap50 for result in results]), weights=weights)
        return Validation(
            float(score),
            {label: _row(result) for label, result in zip(labels, results, strict=True)},
            [_prediction(scene, boxes, fit) for scene, boxes in zip(self._val, found, strict=True)],
            self._notes(results, score),
        )

    def _notes(self, results: Sequence[fitting.ClassResult], score: float) -> list[str]:
        by_label = zip(self.config.labels, results, strict=True)
        rare = ", ".join(label for label, result in by_label if result.objects < _FEW_OBJECTS)
        partly_marked = not any(scene.marks.complete.any() for scene in self._train)
        notes = {
            f"Too few validation objects to judge: {rare}.": rare,
            "The labels mark only some of the objects, so its counts cannot be checked.": partly_marked,
            "It finds too little to rely on: label more, or train for longer.": score < POOR,
        }
        return [note for note, applies in notes.items() if applies]


def _marked_images(data: Path) -> Loaders[Annotation]:
    by_split: dict[str, list[Annotation]] = defaultdict(list)
    for one in load_annotations(data):
        if one.exhaustive or objects_of(one):
            by_split[one.split].append(one)
    if not any(objects_of(one) for annotations in by_split.values() for one in annotations):
        raise LookdownError(f"{data}: has no boxes or points to train a detector with")
    return {split: annotations.copy for split, annotations in by_split.items()}


def _split_off_strip(scene: LabelledPicture) -> tuple[LabelledPicture, LabelledPicture]:
    """Where the last fifth of the objects begins."""
    x1, y1, x2, y2 = scene.region
    across = scene.marks.boxes[:, ::2].mean(1)
    cut = np.quantile(across, 1 - _STRIP) if len(across) else x2 - _STRIP * (x2 - x1)
    cut = min(max(round(cut), x1 + 1), x2 - 1)
    left, right = (
        replace(scene, region=part, marks=scene.marks.within(part, 0.5))
        for part in (Box(x1, y1, cut, y2), Box(cut, y1, x2, y2))
    )
    return left, right


def _read_base(name: str) -> tuple[str, dict[str, Tensor]]:
    if folders.read_description(name):
        raise LookdownError(f"--base {name}: a trained model cannot be a base; name a timm backbone")
    base = fetch_weights(AutoModel, name, torch.float32)
    if base.config.model_type != "timm_wrapper":
        raise LookdownError(f"--base {name}: not a timm backbone, such as {DEFAULT_BASE}")
    return base.config.architecture, base.timm_model.state_dict()


def _first_layer(backbone: nn.Module) -> list[nn.Module]:
    """Its convolution and its norm."""
    return [module for module in backbone.modules() if list(module.parameters(recurse=False))][:2]


def _scanned(scene: LabelledPicture, detector: SmallDetector) -> Scan:
    with open_picture(scene.path) as picture:
        return scan(Viewing(picture, scene.region), detector, Look(()), _MIN_SCORE)


def _row(result: fitting.ClassResult) -> dict[str, float]:
    judged = {"AP50": result.ap50, "exact counts, %": result.exact, "mean count error": result.mean_error}
    row = {"objects": result.objects, "threshold": result.threshold} | (judged if result.objects else {})
    return {name: round(float(value), 2) for name, value in row.items()}


def _prediction(
    scene: LabelledPicture, found: Sequence[Detection], fit: tuple[float, float]
) -> dict[str, Any]:
    scores = fitting.rescored(np.array([one.score for one in found]), fit).tolist()
    boxes = [replace(one, score=score).to_dict() for one, score in zip(found, scores, strict=True)]
    return {"image": scene.path.name, "boxes": boxes}
