"""What the starter, a trained segmenter and one made from marks all go by: the features of small cells."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from cachetools import LRUCache
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d

from lookdown.models.runtime.hardware import Hardware
from lookdown.models.runtime.patch_encoder import PatchEncoder, content_key, patch_encoder
from lookdown.models.segmenters.adapting import main_features

LAYERS = (4, 7, 10, 12)
COLOUR_FEATURES = 8
_KEPT_BYTES = 200_000_000


def cell_features(encoder: PatchEncoder, image: Image.Image) -> Tensor:
    """(row, column, feature): the encoder's, then the cell's colour and roughness, which it hardly keeps."""
    encoded = encoder(image, LAYERS)
    red, green, blue = torch.from_numpy(np.array(image)).permute(2, 0, 1).float()
    light = (red + green + blue) / 3
    hues = torch.stack([red - green, green - blue, 2 * green - red - blue]) / (light + 30) * 6
    steps = (light - light.roll(1, 0)).abs() + (light - light.roll(1, 1)).abs()
    planes = torch.stack([*hues, light / 50 - 2.5, steps, light, light**2, hues[2].abs(), hues[0].abs()])
    pooled = adaptive_avg_pool2d(planes, (encoded.shape[0], encoded.shape[1]))
    spread = (pooled[6] - pooled[5] ** 2).clamp(min=0).sqrt()
    colour = torch.stack([*pooled[:4], pooled[4].log1p() - 2, spread.log1p() - 2, *pooled[7:]], dim=-1)
    return torch.cat([encoded, colour], dim=-1)


@dataclass
class TileCells:
    features: Tensor

    @cached_property
    def main(self) -> Tensor:
        """What `adapted` goes by."""
        return main_features(*self.features.flatten(0, 1).float().tensor_split([-COLOUR_FEATURES], dim=1))


class Cells:
    """`cell_features`, kept for the latest tiles, so that a further mark costs no encoding."""

    def __init__(self, encoder: str, hardware: Hardware) -> None:
        self._encoder, self._hardware = encoder, hardware
        self._kept: LRUCache[object, TileCells] = LRUCache(_KEPT_BYTES, lambda one: one.features.nbytes)

    def __call__(self, tile: Image.Image) -> Tensor:
        return self.of(tile).features

    def of(self, tile: Image.Image) -> TileCells:
        key = content_key(tile)
        if key not in self._kept:
            self._kept[key] = TileCells(
                cell_features(patch_encoder(self._hardware, self._encoder), tile).half()
            )
        return self._kept[key]


class CellHead(nn.Module):
    """From a cell's features to a logit for each class."""

    def __init__(self, features: int, classes: int, hidden: int = 256) -> None:
        super().__init__()
        self.drop = nn.Dropout(0.2)
        self.encoded = nn.Linear(features - COLOUR_FEATURES, hidden)
        self.colour = nn.Linear(COLOUR_FEATURES, hidden, bias=False)
        self.rest = nn.Sequential(nn.GELU(), nn.Dropout(0.2), nn.Linear(hidden, classes))

    def forward(self, cells: Tensor) -> Tensor:
        encoded, colour = cells[..., :-COLOUR_FEATURES], cells[..., -COLOUR_FEATURES:]
        return self.rest(self.encoded(self.drop(encoded)) + self.colour(colour))
