"""A CoCa with the architecture of an open_clip checkpoint, all of which trains."""

from collections.abc import Sequence
from typing import Any

import msgspec
from open_clip import OPENAI_DATASET_MEAN, OPENAI_DATASET_STD, CoCa, SimpleTokenizer
from PIL import Image
from torch import Tensor
from torchvision.transforms.functional import normalize, to_tensor

from lookdown.core.errors import LookdownError, first_line
from lookdown.language.keywords import bare
from lookdown.models.runtime.hardware import Hardware
from lookdown.models.specialists.coca_network import CocaNetwork, Tokens

_BEFORE_THE_ANSWER = "answer:"


class FullShape(msgspec.Struct, tag="full"):
    base: str
    model_cfg: dict[str, Any]
    """As in open_clip_config.json."""
    mean: tuple[float, ...] = OPENAI_DATASET_MEAN
    std: tuple[float, ...] = OPENAI_DATASET_STD


class FullCoca(CocaNetwork):
    def __init__(self, shape: FullShape, answers: Sequence[str], hardware: Hardware) -> None:
        coca, tokenizer = _architecture(shape), SimpleTokenizer()
        if coca.text.vocab_size < tokenizer.vocab_size:
            raise LookdownError(f"model {shape.base}: its vocabulary is smaller than open_clip's tokenizer's")
        longest = coca.context_length // 2
        spelt = [(*tokenizer.encode(answer)[: longest - 1], tokenizer.eot_token_id) for answer in answers]
        super().__init__(coca, spelt, hardware)
        self._shape, self._tokenizer, self._cue = shape, tokenizer, tokenizer.encode(_BEFORE_THE_ANSWER)
        self._room = coca.context_length - max(map(len, spelt)) - len(self._cue) - 1
        self.input_side = 2 * max(coca.visual.image_size)  # every picture is squeezed to fit

    def picture(self, image: Image.Image) -> Tensor:
        fitted = image.resize(self.coca.visual.image_size[::-1], Image.Resampling.BICUBIC)
        return normalize(to_tensor(fitted), self._shape.mean, self._shape.std)

    def prompt(self, question: str) -> Tokens:
        asked = self._tokenizer.encode(bare(question))[: self._room]
        return (self._tokenizer.sot_token_id, *asked, *self._cue)


def require_coca(name: str, model_cfg: dict[str, Any]) -> None:
    if not all(
        isinstance(model_cfg.get(part), dict) for part in ("vision_cfg", "text_cfg", "multimodal_cfg")
    ):
        raise LookdownError(f"model {name}: this open_clip model is no CoCa")
    text = model_cfg["text_cfg"]
    if text.get("hf_model_name") or text.get("no_causal_mask"):
        raise LookdownError(f"model {name}: its text tower reads ahead, so it would see the answer")
    if text.get("hf_tokenizer_name") or text.get("tokenizer_type"):
        raise LookdownError(f"model {name}: only a CoCa with open_clip's own tokenizer can be trained")


def _architecture(shape: FullShape) -> Any:
    require_coca(shape.base, shape.model_cfg)
    options = {name: value for name, value in shape.model_cfg.items() if name != "custom_text"}
    options["vision_cfg"] = options["vision_cfg"] | {"timm_model_pretrained": False}
    try:
        return CoCa(**options)
    except (TypeError, ValueError, RuntimeError, AssertionError) as error:
        raise LookdownError(f"model {shape.base}: open_clip cannot build it: {first_line(error)}") from None
