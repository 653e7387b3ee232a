"""Finds out from a model's own config what it is, and loads it."""

from importlib import import_module
from pathlib import Path
from typing import Any

from lookdown.core.errors import LookdownError
from lookdown.core.garbage_collection import without_garbage_collection
from lookdown.models.protocols import Detector, Model, Outliner, Segmenter

DEFAULT_MODEL = "HuggingFaceTB/SmolVLM-500M-Instruct"
DEFAULT_OUTLINER = "facebook/sam2.1-hiera-tiny"
DEFAULT_DETECTOR = "starter"
STARTER_DETECTOR = Path(__file__).with_name("starter") / "detector.safetensors"
EVERYDAY_DETECTOR = "facebook/detr-resnet-50"
"""What the default detector calls on for street scenes, and for the classes that it has not learnt."""
AUTO = "auto"
"""The default detector, unless the model named is a specialist that should answer its own questions."""

# For each recipe of `lookdown train`: the role of what it makes, and the module and class that load it.
_TRAINED = {
    "adapter": ("model", "specialists.adapted", "AdaptedModel"),
    "coca": ("model", "specialists.coca", "CocaModel"),
    "detector": ("detector", "detectors.centre_point", "SmallDetector"),
    "head": ("model", "specialists.head", "HeadModel"),
    "lora": ("model", "general.tuned", "TunedModel"),
    "segmenter": ("segmenter", "segmenters.learnt", "LearntSegmenter"),
}


def is_url(name: str) -> bool:
    return name.lower().startswith(("http://", "https://"))


@without_garbage_collection()
def load_model(name: str, precision: str | None = None) -> Model:
    if is_url(name):
        from lookdown.models.general.remote import RemoteModel

        return RemoteModel(name)
    from lookdown.models.runtime.batch_halving import needing_memory

    with needing_memory("the model"):
        return _load_trained(name, "model", precision) or _load_pretrained_model(name, precision)


def _load_pretrained_model(name: str, precision: str | None) -> Model:
    import transformers as hf

    from lookdown.models.general.blip import BlipModel
    from lookdown.models.general.image_text import GeneralModel
    from lookdown.models.runtime.hardware import choose_hardware
    from lookdown.models.runtime.pretrained import fetch, fetch_weights

    config, hardware = fetch(hf.AutoConfig.from_pretrained, name), choose_hardware(precision)
    if "BlipForQuestionAnswering" in (config.architectures or ()):
        model = fetch_weights(hf.BlipForQuestionAnswering, name, hardware.dtype)
        return BlipModel(name, model, fetch(hf.AutoProcessor.from_pretrained, name), hardware)
    return GeneralModel.load(name, hardware)


@without_garbage_collection()
def load_detector(name: str, precision: str | None = None) -> Detector:
    from lookdown.models.runtime.batch_halving import needing_memory

    if name == DEFAULT_DETECTOR:
        from lookdown.models.detectors.default import DefaultDetector

        return DefaultDetector(precision)
    with needing_memory("the detector"):
        return _load_trained(name, "detector", precision) or _load_pretrained_detector(name, precision)


def _load_pretrained_detector(name: str, precision: str | None) -> Detector:
    import torch
    import transformers as hf

    from lookdown.models.detectors.looking_twice import LookingTwice
    from lookdown.models.detectors.pretrained import FixedClassDetector, OpenVocabularyDetector
    from lookdown.models.runtime.hardware import choose_hardware
    from lookdown.models.runtime.pretrained import fetch, fetch_weights

    config, hardware = fetch(hf.AutoConfig.from_pretrained, name), choose_hardware(precision)
    if type(config) in hf.MODEL_FOR_ZERO_SHOT_OBJECT_DETECTION_MAPPING:
        model = fetch_weights(hf.AutoModelForZeroShotObjectDetection, name, torch.float32)
        processor = fetch(hf.AutoProcessor.from_pretrained, name)
        return LookingTwice(OpenVocabularyDetector(name, model, processor, hardware), hardware)
    if type(config) in hf.MODEL_FOR_OBJECT_DETECTION_MAPPING:
        model = fetch_weights(hf.AutoModelForObjectDetection, name, torch.float32)
        return FixedClassDetector(name, model, fetch(hf.AutoImageProcessor.from_pretrained, name), hardware)
    raise LookdownError(f"detector {name}: a {config.model_type} model does not detect objects")


@without_garbage_collection()
def load_segmenter(name: str, precision: str | None = None) -> Segmenter:
    from lookdown.models.runtime.hardware import choose_hardware

    if name == AUTO:
        from lookdown.models.segmenters.learnt import StarterSegmenter

        return StarterSegmenter(choose_hardware(precision))
    from lookdown.models.segmenters.pretrained import load_pretrained

    return _load_trained(name, "segmenter", precision) or load_pretrained(name, choose_hardware(precision))


@without_garbage_collection()
def load_outliner(name: str, precision: str | None = None) -> Outliner:
    from lookdown.models.outliner import SamOutliner
    from lookdown.models.runtime.batch_halving import needing_memory
    from lookdown.models.runtime.hardware import choose_hardware

    with needing_memory("the outliner"):
        return SamOutliner(name, choose_hardware(precision))


def _load_trained(name: str, role: str, precision: str | None) -> Any:
    """None unless `name` is a folder that `lookdown train` wrote."""
    from lookdown.models.folders import read_description
    from lookdown.models.runtime.hardware import choose_hardware

    if (description := read_description(name)) is None:
        return None
    recipe = str(description["lookdown_recipe"])
    if recipe not in _TRAINED:
        raise LookdownError(f"{role} {name}: this Lookdown does not know the recipe {recipe!r}; upgrade it")
    own_role, module, kind = _TRAINED[recipe]
    if own_role != role:
        raise LookdownError(f"{role} {name}: this folder holds a {own_role}; give it as --{own_role}")
    return getattr(import_module(f"lookdown.models.{module}"), kind).load(
        Path(name), choose_hardware(precision)
    )
