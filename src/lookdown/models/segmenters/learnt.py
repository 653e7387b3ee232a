"""A head on the frozen encoder's cells: the starter, or one that `lookdown train segmenter` made."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
import torch
from msgspec import Struct
from numpy.typing import NDArray
from PIL import Image

from lookdown.models.folders import WEIGHTS, read_config, read_tensors, read_weights, restore
from lookdown.models.protocols import SegmenterTraits
from lookdown.models.runtime.hardware import Hardware
from lookdown.models.runtime.patch_encoder import ENCODER
from lookdown.models.segmenters.cells import CellHead, Cells

STARTER_WEIGHTS = Path(__file__).parents[1] / "starter" / "cover.safetensors"
STARTER_LABELS = ("water", "building", "road", "tree", "low vegetation", "bare ground", "pavement", "other")
TILE_SIDE, FINEST = 640, 0.15


class SegmenterConfig(Struct):
    base: str
    labels: tuple[str, ...]
    features: int


class LearntSegmenter(SegmenterTraits):
    tile_side, finest = TILE_SIDE, FINEST

    def __init__(self, name: str, labels: tuple[str, ...], head: CellHead, cells: Cells) -> None:
        self.name, self.labels, self.head, self.cells = name, labels, head.eval(), cells

    @classmethod
    def load(cls, folder: Path, hardware: Hardware) -> Self:
        config, tensors = read_config(folder, SegmenterConfig), read_weights(folder)
        head, slack = CellHead(config.features, len(config.labels)), tensors.pop("slack", None)
        restore(head, tensors, folder / WEIGHTS)
        segmenter = cls(str(folder), config.labels, head, Cells(config.base, hardware))
        segmenter.slack = segmenter.slack if slack is None else float(slack)
        return segmenter

    @torch.no_grad()
    def segment(self, tile: Image.Image, labels: Sequence[str]) -> NDArray[np.float32]:
        return self.head(self.cells(tile).float()).softmax(-1).permute(2, 0, 1).numpy()


class StarterSegmenter(LearntSegmenter):
    uses_infrared = True

    def __init__(self, hardware: Hardware) -> None:
        tensors = read_tensors(STARTER_WEIGHTS)
        head = CellHead(
            tensors["encoded.weight"].shape[1] + tensors["colour.weight"].shape[1], len(STARTER_LABELS)
        )
        restore(head, tensors, STARTER_WEIGHTS)
        super().__init__("starter", STARTER_LABELS, head, Cells(ENCODER, hardware))
