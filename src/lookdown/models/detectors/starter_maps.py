"""What the starter weights make of an image, kept so that a second look at it costs nothing."""

import threading
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from cachetools import LRUCache, cachedmethod
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor

from lookdown.models.detectors.starter_network import StarterNetwork
from lookdown.models.loading import STARTER_DETECTOR
from lookdown.models.runtime.batch_halving import needing_memory
from lookdown.models.runtime.hardware import Hardware, choose_hardware
from lookdown.models.runtime.mixed_precision import mixed_precision
from lookdown.models.runtime.patch_encoder import CELL, content_key, patch_encoder

_WINDOW = 28
"""In cells. Features change with how much is seen around them, and this is about what training saw."""
_KEPT_BYTES = 250 << 20


@dataclass(frozen=True)
class Maps:
    """Each is (row, column, channel), and spans the whole image."""

    features: Tensor
    """The encoder's, in float16."""
    heat: Tensor
    """Four times as fine: for each of `CHANNELS`, from 0 to 1, with a hill on each object."""
    boxes: Tensor
    """As fine: the box of the object there, in the image's pixels."""

    @property
    def nbytes(self) -> int:
        return self.features.nbytes + self.heat.nbytes + self.boxes.nbytes


class StarterMaps:
    def __init__(self, hardware: Hardware, weights: Path = STARTER_DETECTOR) -> None:
        self._hardware, self._encode, self._network = hardware, patch_encoder(hardware), StarterNetwork()
        self._network.load_state_dict(load_file(weights))
        self._network.eval().to(hardware.device)
        self._kept: LRUCache = LRUCache(_KEPT_BYTES, lambda maps: maps.nbytes)
        self._lock = threading.Lock()

    @cachedmethod(lambda self: self._kept, lambda _, image: content_key(image), lambda self: self._lock)
    @torch.no_grad()
    @needing_memory("one tile")
    def __call__(self, image: Image.Image) -> Maps:
        columns, rows = (max(2, round(side / CELL)) for side in image.size)
        sized = image.resize((columns * CELL, rows * CELL), Image.Resampling.BICUBIC)
        features = torch.cat(
            [
                torch.cat([self._part(sized, *across, *down) for across in _cuts(columns)], 1)
                for down in _cuts(rows)
            ]
        )
        inputs = torch.from_numpy(np.array(sized)), features
        with mixed_precision(self._hardware):
            logits, boxes = self._network(*(one[None].to(self._hardware.device).float() for one in inputs))
        stretch = torch.tensor([image.width / sized.width, image.height / sized.height] * 2)
        return Maps(features.half(), logits[0].sigmoid().cpu(), boxes[0].cpu() * stretch)

    def distance(self, maps: Maps) -> float:
        """From 0 to 1: how unlike the ground in its training an image is."""
        return self._network.distance(maps.features[::2, ::2].flatten(0, 1).float())

    def _part(self, image: Image.Image, left: int, right: int, top: int, bottom: int) -> Tensor:
        """Encoded with a cell to spare on each side, so that the parts join up."""
        x, y = max(0, left - 1), max(0, top - 1)
        ends = min(image.width, (right + 1) * CELL), min(image.height, (bottom + 1) * CELL)
        return self._encode(image.crop((x * CELL, y * CELL, *ends)))[
            top - y : bottom - y, left - x : right - x
        ]


def _cuts(cells: int) -> list[tuple[int, int]]:
    return [*pairwise(np.linspace(0, cells, -(-cells // _WINDOW) + 1).round().astype(int).tolist())]


@lru_cache(maxsize=2)
def _loaded(hardware: Hardware) -> StarterMaps:
    return StarterMaps(hardware)


def starter_maps(hardware: Hardware | None = None) -> StarterMaps:
    """One for the whole process."""
    return _loaded(hardware or choose_hardware())
