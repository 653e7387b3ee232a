"""transformers' segmentation models, behind the Segmenter protocol."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers as hf
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from lookdown.core.errors import LookdownError
from lookdown.models.protocols import SegmenterTraits
from lookdown.models.runtime.batch_halving import needing_memory
from lookdown.models.runtime.hardware import Hardware
from lookdown.models.runtime.pretrained import fetch, fetch_weights

_TILE_SIDE, _FINEST_SIDE = 512, 192
_TAKE_TEXT = {"clipseg": "CLIPSegForImageSegmentation", "sam3": "Sam3Model", "sam3_video": "Sam3Model"}


class PretrainedSegmenter(SegmenterTraits):
    """With logits for each pixel, as SegFormer, or with masks that have classes, as Mask2Former."""

    caveat = "This segmenter has not been measured on pictures from above."

    def __init__(self, name: str, model: Any, processor: Any, hardware: Hardware) -> None:
        self.name, self._model, self._processor = name, model.to(hardware.device), processor
        self.tile_side = getattr(processor, "image_processor", processor).size.get("height") or _TILE_SIDE
        names = [label for _, label in sorted(model.config.id2label.items())]
        self.labels: tuple[str, ...] | None = (*names, *["other"] * (len(names) == 1))

    @torch.inference_mode()
    @needing_memory("one tile")
    def segment(self, tile: Image.Image, labels: Sequence[str]) -> NDArray[np.float32]:
        # A square of its own size, which no processor crops or pads.
        chances = self._chances(tile.resize((self.tile_side,) * 2), labels).float()
        return adaptive_avg_pool2d(chances, min(_FINEST_SIDE, chances.shape[-1])).cpu().numpy()

    def _run(self, **given: Any) -> Any:
        return self._model(**self._processor(**given, return_tensors="pt").to(self._model.device))

    def _chances(self, tile: Image.Image, labels: Sequence[str]) -> Tensor:
        if self._model.config.model_type == "oneformer":
            outputs = self._run(images=tile, task_inputs=["semantic"])
        else:
            outputs = self._run(images=tile, do_center_crop=False)
        masks = outputs.get("masks_queries_logits", outputs.get("pred_masks"))
        if masks is None:
            logits = outputs.logits[0]
            return logits.softmax(0) if len(logits) > 1 else _with_the_rest(logits.sigmoid())
        classes = outputs.get("class_queries_logits", outputs.get("logits"))[0].softmax(-1)[:, :-1]
        votes = torch.einsum("qc,qyx->cyx", classes, masks[0].sigmoid())
        return _with_the_rest(votes) if len(votes) == 1 else votes / votes.sum(0).clamp(min=1e-9)


class TextSegmenter(PretrainedSegmenter):
    """CLIPSeg and SAM 3, which are told what to look for."""

    def __init__(self, name: str, model: Any, processor: Any, hardware: Hardware) -> None:
        super().__init__(name, model, processor, hardware)
        self.labels = None

    def _chances(self, tile: Image.Image, labels: Sequence[str]) -> Tensor:
        outputs = (self._run(images=[tile], text=[label]) for label in labels[:-1])
        maps = [one.get("semantic_seg", one.get("logits")) for one in outputs]
        return _with_the_rest(torch.stack([one.reshape(one.shape[-2:]) for one in maps]).sigmoid())


def _with_the_rest(chances: Tensor) -> Tensor:
    chances = torch.cat([chances, (1 - chances.amax(0, keepdim=True)).clamp(min=0)])
    return chances / chances.sum(0)


def load_pretrained(name: str, hardware: Hardware) -> PretrainedSegmenter:
    config = fetch(hf.AutoConfig.from_pretrained, name)
    if kind := _TAKE_TEXT.get(config.model_type):
        processor = hf.Sam3Processor if kind == "Sam3Model" else hf.AutoProcessor
        model = fetch_weights(getattr(hf, kind), name, torch.float32)
        return TextSegmenter(name, model, fetch(processor.from_pretrained, name), hardware)
    for known, loader in (
        (hf.MODEL_FOR_SEMANTIC_SEGMENTATION_MAPPING, hf.AutoModelForSemanticSegmentation),
        (hf.MODEL_FOR_UNIVERSAL_SEGMENTATION_MAPPING, hf.AutoModelForUniversalSegmentation),
    ):
        if type(config) in known:
            reader = hf.AutoProcessor if config.model_type == "oneformer" else hf.AutoImageProcessor
            model = fetch_weights(loader, name, torch.float32)
            return PretrainedSegmenter(name, model, fetch(reader.from_pretrained, name), hardware)
    raise LookdownError(f"segmenter {name}: a {config.model_type} model does not give each pixel a class")
