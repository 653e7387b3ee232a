"""The starter detector's own layers, which read the frozen encoder's features and the pixels themselves."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, linear, normalize, pixel_shuffle

from lookdown.models.detectors.centre_point import cell_centres

VEHICLES = ("car", "truck", "bus")
CLASSES = (
    *VEHICLES,
    *("person", "building", "tree", "boat", "airplane", "swimming pool", "storage tank"),
    *("tennis court", "basketball court", "baseball field", "sports field", "running track"),
    *("bridge", "pier"),
)
CHANNELS = (*CLASSES, "vehicle", "object")
FEATURES = 1152
_COARSE, _MIDDLE, _FINE = 192, 96, 48
_USUAL_REACH = 16.0


def _block(inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    padding = (size - stride + 1) // 2 * dilation
    convolution = nn.Conv2d(inputs, outputs, size, stride, padding, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class StarterNetwork(nn.Module):
    prototypes: Tensor
    """Typical features of the training pictures, of the encoder's last layer and of length 1."""

    def __init__(self) -> None:
        super().__init__()
        self.from_features = _block(FEATURES, _COARSE, 1)
        self.context = nn.ModuleList(
            nn.Sequential(_block(_COARSE, _MIDDLE, dilation=reach), _block(_MIDDLE, _COARSE, 1))
            for reach in (1, 2, 3, 1)
        )
        # The encoder's patches are too coarse to tell small neighbours apart.
        self.fine_pixels = nn.Sequential(_block(3, 32, 6, 4), _block(32, _FINE))
        self.middle_pixels = _block(_FINE, _MIDDLE, 2, 2)
        self.to_middle, self.middle = nn.Conv2d(_COARSE, 4 * _MIDDLE, 1), _block(_MIDDLE, _MIDDLE)
        self.to_fine, self.fine = nn.Conv2d(_MIDDLE, 4 * _FINE, 1), _block(_FINE, _FINE)
        self.output = nn.Linear(_FINE, len(CHANNELS) + 4)
        self.coarse_output = nn.Conv2d(_COARSE, len(CHANNELS) + 4, 1, bias=False)
        for weight in self.output.weight, self.coarse_output.weight:
            nn.init.normal_(weight, std=0.005)
        self.output.bias = nn.Parameter(torch.tensor([-4.0] * len(CHANNELS) + [0.0] * 4))
        self.register_buffer("prototypes", torch.zeros(256, FEATURES // 3))
        self.to(memory_format=torch.channels_last)

    def distance(self, features: Tensor) -> float:
        last = normalize(features[:, -self.prototypes.shape[1] :], dim=1).to(self.prototypes)
        return 1 - (last @ self.prototypes.T).amax(1).mean().item()

    def forward(self, pixels: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """Each cell's logits and its box. Everything is (batch, y, x, channel), and pixels are 0 to 255."""
        coarse = self.from_features(features.permute(0, 3, 1, 2))
        for block in self.context:
            coarse = coarse + block(coarse)
        fine = self.fine_pixels(((pixels - 114) / 58).permute(0, 3, 1, 2))
        middle = self.middle(self.middle_pixels(fine) + pixel_shuffle(self.to_middle(coarse), 2))
        fine = self.fine(fine + pixel_shuffle(self.to_fine(middle), 2))
        broad = self.coarse_output(coarse).float()
        with torch.autocast(pixels.device.type, enabled=False):  # bfloat16 would make neighbouring cells tie
            cells = linear(fine.permute(0, 2, 3, 1).float(), self.output.weight, self.output.bias)
            cells = cells + interpolate(broad, scale_factor=4, mode="bilinear").permute(0, 2, 3, 1)
        reach = _USUAL_REACH * cells[..., -4:].clamp(max=4).exp()
        centres = cell_centres(*cells.shape[1:3]).to(cells.device)
        return cells[..., :-4], torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], dim=-1)
