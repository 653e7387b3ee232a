"""The detector that `lookdown train detector` makes: a centre-point head on a backbone's first stages."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import timm
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import interpolate, max_pool2d, pad
from torchvision.ops import batched_nms

from lookdown.core.boxes import Box, Detection
from lookdown.core.errors import LookdownError
from lookdown.models import folders
from lookdown.models.detectors import strangeness
from lookdown.models.protocols import DetectorTraits, TileResult
from lookdown.models.runtime.batch_halving import needing_memory
from lookdown.models.runtime.hardware import Hardware
from lookdown.models.runtime.mixed_precision import mixed_precision

STRIDE, COARSEST = 4, 16
TILE = 768
"""In the network's own pixels."""
_MEAN, _SPREAD = 114.0, 58.0
_USUAL_REACH = 10.0
POOR = 40
"""AP50 in validation."""
_SAME_OBJECT = 0.5
_FAINTEST, _MOST_FAINT = 0.01, 200
"""Of the boxes below the counting threshold. Those above it have no limit."""


class DetectorConfig(msgspec.Struct):
    architecture: str
    """timm's name for the backbone."""
    labels: list[str]
    zoom: float
    """Tiles are enlarged by this, which brings the objects to the size that the network sees best."""
    object_sizes: dict[str, float]
    """The median side of each class in the training pictures, in their pixels."""
    ground_resolution: float | None = None
    """Metres a pixel of the training pictures, if they said."""


def _block(inputs: int, outputs: int, size: int) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _backbone(architecture: str, weights: Mapping[str, Tensor] | None) -> Any:
    if not timm.is_model(architecture):  # a prefix such as hf-hub: would make timm download
        raise LookdownError(f"timm has no backbone called {architecture}")
    try:
        with torch.device("meta"):
            outline: Any = timm.create_model(architecture, features_only=True)
        strides = outline.feature_info.reduction()
        stages = [strides.index(stride) for stride in (STRIDE, 2 * STRIDE, COARSEST)]
    except (RuntimeError, ValueError):
        raise LookdownError(
            f"{architecture} has no feature maps at strides 4, 8 and 16; choose a convolutional network"
        ) from None
    source = {"pretrained": True, "pretrained_cfg_overlay": {"state_dict": dict(weights)}} if weights else {}
    return timm.create_model(architecture, features_only=True, out_indices=stages, **source)  # type: ignore[arg-type]


class CentreNetwork(nn.Module):
    score_fit: Tensor
    """The slope and offset that turn a logit into that of the box being right."""
    thresholds: Tensor
    signatures: Tensor
    """Of training tiles."""
    familiar_within: Tensor
    """The distance from them within which it trusts itself."""
    optional = ("signatures", "familiar_within")  # 0.2.0 stored neither

    def __init__(self, config: DetectorConfig, backbone_weights: Mapping[str, Tensor] | None = None) -> None:
        super().__init__()
        self.backbone = _backbone(config.architecture, backbone_weights)
        fine, middle, coarse = self.backbone.feature_info.channels()
        self.from_coarse, self.from_middle = _block(coarse, 96, 1), _block(middle, 96, 1)
        self.mix_middle = nn.Sequential(_block(96, 96, 3), _block(96, 64, 1))
        self.from_fine, self.mix_fine = _block(fine, 64, 1), _block(64, 64, 3)
        self.output = nn.Conv2d(64, len(config.labels) + 4, 1)
        nn.init.normal_(self.output.weight, std=0.01)
        self.output.bias = nn.Parameter(torch.tensor([-4.0] * len(config.labels) + [0.0] * 4))
        self.register_buffer("score_fit", torch.tensor([1.0, 0.0]))
        self.register_buffer("thresholds", torch.full((len(config.labels),), 0.5))
        # The later layers answer to objects, and a picture that has none is no stranger for it.
        self.early_norms = strangeness.norms_in(
            self.backbone, self.from_fine, self.from_middle, self.from_coarse
        )
        channels = sum(norm.num_features for norm in self.early_norms)
        self.register_buffer("signatures", torch.zeros(strangeness.KNOWN_TILES, 2 * channels))
        self.register_buffer("familiar_within", torch.tensor([strangeness.LIMIT_FROM_THE_AVERAGE]))
        self.to(memory_format=torch.channels_last)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """From (batch, y, x, RGB) in 0..255, each cell's class logits and its box, both channels last."""
        fine, middle, coarse = self.backbone(((pixels - _MEAN) / _SPREAD).permute(0, 3, 1, 2))
        mixed = self.mix_middle(self.from_middle(middle) + _doubled(self.from_coarse(coarse)))
        mixed = self.mix_fine(self.from_fine(fine) + _doubled(mixed)).permute(0, 2, 3, 1)
        with torch.autocast(pixels.device.type, enabled=False):  # bfloat16 would make neighbouring cells tie
            cells = nn.functional.linear(mixed.float(), self.output.weight.flatten(1), self.output.bias)
        reach = _USUAL_REACH * cells[..., -4:].clamp(max=5).exp()
        centres = cell_centres(*cells.shape[1:3]).to(cells.device)
        return cells[..., :-4], torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], dim=-1)


def _doubled(features: Tensor) -> Tensor:
    return interpolate(features, scale_factor=2)


def cell_centres(rows: int, columns: int) -> Tensor:
    """(rows, columns, xy), in pixels."""
    grid = torch.meshgrid(torch.arange(columns), torch.arange(rows), indexing="xy")
    return (torch.stack(grid, dim=-1) + 0.5) * STRIDE


class SmallDetector(DetectorTraits):
    aerial = True

    def __init__(self, name: str, config: DetectorConfig, network: CentreNetwork, hardware: Hardware) -> None:
        self.name, self._config, self._network, self._hardware = name, config, network, hardware
        self.labels: tuple[str, ...] | None = tuple(config.labels)
        self.tile_side = round(TILE / config.zoom)
        self.ground_resolution = config.ground_resolution
        self.thresholds = {
            label: round(value, 4)
            for label, value in zip(config.labels, network.thresholds.tolist(), strict=True)
        }
        self.threshold = min(self.thresholds.values())

    @classmethod
    def load(cls, folder: Path, hardware: Hardware) -> "SmallDetector":
        config, weights = folders.read_config(folder, DetectorConfig), folders.read_weights(folder)
        network = CentreNetwork(config)
        folders.restore(network, weights, folder / folders.WEIGHTS)
        detector = cls(str(folder), config, network.eval().to(hardware.device), hardware)
        figures = folders.read_figures(folder)
        detector.unproven = frozenset(label for label, row in figures.items() if row.get("AP50", 0) < POOR)
        return detector

    @torch.inference_mode()
    def detect(self, tile: Image.Image, labels: Sequence[str], min_score: float) -> TileResult:
        width, height = (max(1, round(side * self._config.zoom)) for side in tile.size)
        logits, boxes, signature = self._cells(tile.resize((width, height), Image.Resampling.BILINEAR))
        slope, offset = self._network.score_fit.tolist()
        scores = (logits * slope + offset).sigmoid()
        is_peak = logits == max_pool2d(logits.permute(2, 0, 1), 3, 1, 1).permute(1, 2, 0)
        rows, columns, classes = torch.where(is_peak & (scores >= max(min_score, _FAINTEST)))
        boxes, scores = boxes[rows, columns], scores[rows, columns, classes]
        best = scores.argsort(descending=True)[: int((scores >= self.threshold).sum()) + _MOST_FAINT]
        kept = best[batched_nms(boxes[best], scores[best], classes[best], _SAME_OBJECT)]
        boxes = boxes * torch.tensor([tile.width / width, tile.height / height] * 2)
        found = zip(boxes[kept].tolist(), classes[kept].tolist(), scores[kept].tolist(), strict=True)
        detections = [Detection(Box(*box), self._config.labels[n], score) for box, n, score in found]
        distance = strangeness.distance(signature, self._network.signatures)
        return TileResult(detections, strangeness=distance / self._network.familiar_within.item())

    @torch.inference_mode()
    @needing_memory("one tile")
    def signature(self, image: Image.Image) -> Tensor:
        """Of an image at the network's own scale."""
        return self._run(self._padded(image)[None])[2]

    def _padded(self, image: Image.Image) -> Tensor:
        pixels = torch.from_numpy(np.array(image)).to(self._hardware.device).float()
        below, beside = (-side % COARSEST for side in pixels.shape[:2])
        return pad(pixels, (0, 0, 0, beside, 0, below))

    def _run(self, batch: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        with (
            mixed_precision(self._hardware),
            strangeness.signing(self._network.early_norms, batch[0]) as parts,
        ):
            logits, boxes = self._network(batch)
        return logits.cpu(), boxes.cpu(), torch.cat(parts)

    @needing_memory("one tile")
    def _cells(self, image: Image.Image) -> tuple[Tensor, Tensor, Tensor]:
        """The mean of what the network makes of the image and of its mirror image, and the signature."""
        pixels = self._padded(image)
        logits, boxes, signature = self._run(torch.stack([pixels, pixels.flip(1)]))
        mirrored = boxes[1].flip(1)[..., [2, 1, 0, 3]] * torch.tensor([-1, 1, -1, 1])
        mirrored[..., ::2] += pixels.shape[1]
        inside = (slice(math.ceil(image.height / STRIDE)), slice(math.ceil(image.width / STRIDE)))
        logits, boxes = (logits[0] + logits[1].flip(1)) / 2, (boxes[0] + mirrored) / 2
        return logits[inside], boxes[inside], signature
