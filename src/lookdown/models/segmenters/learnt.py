"""A head on the frozen encoder's cells: the starter, or one that `lookdown train segmenter` made."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Self

import numpy as np
import torch
from msgspec import Struct
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from lookdown.models.folders import WEIGHTS, read_config, read_tensors, read_weights, restore
from lookdown.models.protocols import SegmenterTraits
from lookdown.models.runtime.hardware import Hardware
from lookdown.models.runtime.patch_encoder import ENCODER
from lookdown.models.segmenters.adapting import adapted
from lookdown.models.segmenters.cells import CellHead, Cells

STARTER_WEIGHTS = Path(__file__).parents[1] / "starter" / "cover.safetensors"
STARTER_LABELS = ("water", "building", "road", "tree", "low vegetation", "bare ground", "pavement", "other")
TILE_SIDE, FINEST = 640, 0.15


class SegmenterConfig(Struct):
    base: str
    labels: tuple[str, ...]
    features: int


class CellSegmenter(SegmenterTraits, ABC):
    tile_side, finest = TILE_SIDE, FINEST

    def __init__(self, name: str, labels: tuple[str, ...], cells: Cells) -> None:
        self.name, self.labels, self.cells = name, labels, cells

    @abstractmethod
    def chances(self, cells: Tensor) -> Tensor:
        """From (cell, feature) to (cell, class)."""

    def segment(self, tile: Image.Image, labels: Sequence[str]) -> NDArray[np.float32]:
        cells = self.cells.of(tile)
        chances = self.chances(cells.features.flatten(0, 1).float())
        chances = adapted(chances, cells.main)
        return chances.T.reshape(-1, *cells.features.shape[:2]).numpy()


class LearntSegmenter(CellSegmenter):
    def __init__(self, name: str, labels: tuple[str, ...], head: CellHead, cells: Cells) -> None:
        super().__init__(name, labels, cells)
        self.head = head.eval()

    @classmethod
    def load(cls, folder: Path, hardware: Hardware) -> Self:
        config, tensors = read_config(folder, SegmenterConfig), read_weights(folder)
        head, slack = CellHead(config.features, len(config.labels)), tensors.pop("slack", None)
        restore(head, tensors, folder / WEIGHTS)
        segmenter = cls(str(folder), config.labels, head, Cells(config.base, hardware))
        segmenter.slack = segmenter.slack if slack is None else float(slack)
        return segmenter

    @torch.no_grad()
    def chances(self, cells: Tensor) -> Tensor:
        return self.head(cells).softmax(-1)


class StarterSegmenter(LearntSegmenter):
    uses_infrared = needs_colour = True
    slack, slacks = 0.24, MappingProxyType({"water": 0.12, "building": 0.12})

    def __init__(self, hardware: Hardware, weights: Path = STARTER_WEIGHTS) -> None:
        tensors = read_tensors(weights)
        head = CellHead(
            tensors["encoded.weight"].shape[1] + tensors["colour.weight"].shape[1], len(STARTER_LABELS)
        )
        restore(head, tensors, weights)
        super().__init__("starter", STARTER_LABELS, head, Cells(ENCODER, hardware))
