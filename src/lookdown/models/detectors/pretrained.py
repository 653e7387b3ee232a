"""transformers' object detectors, behind the Detector protocol."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torchvision.ops import box_convert

from lookdown.core.boxes import Box, Detection
from lookdown.core.errors import LookdownError
from lookdown.models.protocols import TileResult
from lookdown.models.runtime import kernels
from lookdown.models.runtime.batch_halving import needing_memory
from lookdown.models.runtime.hardware import Hardware

TILE_SIDE, SMALLEST_INPUT = 640, 512
# These give each box one class by a softmax, and so far higher scores than the rest.
_SOFTMAX_FAMILIES = ("detr", "yolos", "table-transformer")
_FULL_SHARE = 0.8
_CANNOT_TELL = "This detector cannot tell whether the picture is like those that it learnt from."


class FixedClassDetector:
    def __init__(self, name: str, model: Any, processor: Any, hardware: Hardware) -> None:
        self.name, self._model, self._processor = name, model.to(hardware.device), processor
        self._names = {n: label for n, label in model.config.id2label.items() if label != "N/A"}
        self.labels: tuple[str, ...] | None = tuple(dict.fromkeys(self._names.values()))
        # Its classes do not tell: street scenes have cars too.
        self.aerial = getattr(model.config, "aerial", False) is True
        self.caveat = _CANNOT_TELL if self.aerial else ""  # the others are checked, or doubted already
        self.threshold = 0.7 if model.config.model_type in _SOFTMAX_FAMILIES else 0.4
        self._fixed_side = processor.size.get("height")
        self.tile_side = self._fixed_side or TILE_SIDE
        self._takes_top_k = "top_k" in inspect.signature(processor.post_process_object_detection).parameters
        if model.config.model_type == "detr" and kernels.available(hardware):
            _speed_up_detr(model, hardware.dtype)

    @torch.inference_mode()
    @needing_memory("one tile")
    def detect(self, tile: Image.Image, labels: Sequence[str], min_score: float) -> TileResult:
        tile = _not_a_sliver(tile)
        side = max(SMALLEST_INPUT, min(TILE_SIDE, max(tile.size)))
        resize = {} if self._fixed_side else {"size": {"max_height": side, "max_width": side}}
        inputs = self._processor(images=tile, return_tensors="pt", **resize)
        outputs = self._model(**inputs.to(self._model.device))
        queries = outputs.logits.shape[1]
        uncapped = {"top_k": queries} if self._takes_top_k else {}
        (found,) = self._processor.post_process_object_detection(
            outputs, min(min_score, self.threshold), [tile.size[::-1]], **uncapped
        )
        names = [self._names.get(number) for number in found["labels"].tolist()]
        return _result(found["boxes"], found["scores"], names, min_score, self.threshold, queries)


class OpenVocabularyDetector:
    """OWL-ViT, OWLv2, Grounding DINO, LLMDet and OmDet, which are told what to look for."""

    aerial = False
    labels: tuple[str, ...] | None = None

    def __init__(self, name: str, model: Any, processor: Any, hardware: Hardware) -> None:
        self.name, self._model, self._processor = name, model.to(hardware.device), processor
        self._family = model.config.model_type
        self.threshold = 0.2 if self._family.startswith("owl") else 0.3
        size = processor.image_processor.size
        self.tile_side = size.get("height") or size.get("shortest_edge") or TILE_SIDE

    @torch.inference_mode()
    @needing_memory("one tile")
    def detect(self, tile: Image.Image, labels: Sequence[str], min_score: float) -> TileResult:
        tile = _not_a_sliver(tile)
        if "grounding-dino" in self._family:
            return self._ground(tile, labels, min_score)
        inputs = self._processor(images=tile, text=[list(labels)], return_tensors="pt", truncation=True)
        outputs = self._model(**inputs.to(self._model.device))
        (found,) = self._processor.post_process_grounded_object_detection(
            outputs, threshold=min(min_score, self.threshold), target_sizes=[tile.size[::-1]]
        )
        names = [labels[number] for number in found["labels"].tolist()]
        queries = getattr(self._model.config, "num_queries", None) or outputs.logits.shape[1]
        return _result(found["boxes"], found["scores"], names, min_score, self.threshold, queries)

    def _ground(self, tile: Image.Image, labels: Sequence[str], min_score: float) -> TileResult:
        """Give each box its best class. The processor would join the words of several into one name."""
        tokenizer = self._processor.tokenizer
        phrases = [label.lower().replace(".", " ") for label in labels]
        inputs = self._processor(images=tile, text=" . ".join(phrases) + " .", return_tensors="pt")
        if inputs["input_ids"].shape[1] > self._model.config.max_text_len:
            raise LookdownError(f"detector {self.name}: too many classes at once; ask for fewer")
        outputs = self._model(**inputs.to(self._model.device))
        by_token, by_label, start = outputs.logits[0].sigmoid(), [], 1
        for phrase in phrases:
            length = len(tokenizer.tokenize(phrase))
            by_label.append(by_token[:, start : start + length].amax(-1))
            start += length + 1
        scores, best = torch.stack(by_label).max(0)
        boxes = box_convert(outputs.pred_boxes[0].cpu(), "cxcywh", "xyxy") * torch.tensor(tile.size * 2)
        names = [labels[number] for number in best.tolist()]
        return _result(boxes, scores, names, min_score, self.threshold, len(scores))


def _not_a_sliver(tile: Image.Image) -> Image.Image:
    """Pad a very thin tile, which a backbone would shrink to nothing."""
    least = max(32, max(tile.size) // 8)
    padded = (0, 0, max(tile.width, least), max(tile.height, least))
    return tile if min(tile.size) >= least else tile.crop(padded)


def _result(
    boxes: Tensor,
    scores: Tensor,
    names: Sequence[str | None],
    min_score: float,
    threshold: float,
    queries: int,
) -> TileResult:
    rows = zip(boxes.tolist(), names, scores.tolist(), strict=True)
    found = [Detection(Box(*box), name, score) for box, name, score in rows if name and score >= min_score]
    return TileResult(found, saturated=int((scores >= threshold).sum()) >= _FULL_SHARE * queries)


def _speed_up_detr(model: Any, dtype: torch.dtype) -> None:
    if "resnet" in model.config.backbone_config.model_type + getattr(
        model.config.backbone_config, "backbone", ""
    ):
        kernels.speed_up_resnet(model.model.backbone.model, dtype)
    # The heads stay in float32: bfloat16 cannot place a box to within a pixel.
    kernels.pack_linears(model.model, dtype)
