"""The folder that `lookdown train` writes: a config that never changes, and one file of tensors.

Whatever validation fits, such as thresholds, is among the tensors, so one rename replaces a checkpoint.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from lookdown.core.errors import LookdownError, first_line
from lookdown.core.files import read_text

FORMAT_VERSION = 1
CONFIG, WEIGHTS, VALIDATION = "config.json", "model.safetensors", "validation.jsonl"
HISTORY = "history.json"
PEFT_FILES = ("adapter_config.json", "adapter_model.safetensors")
"""A copy of a LoRA's weights, for programs other than Lookdown."""

Config = TypeVar("Config", bound=msgspec.Struct)


def read_description(folder: str | Path) -> dict[str, Any] | None:
    """The config of a folder that train wrote; None for any other name or folder."""
    path = Path(folder, CONFIG)
    if not path.is_file():
        return None
    try:
        content = json.loads(read_text(path))
    except ValueError as error:
        raise LookdownError(f"{path}: not JSON: {first_line(error)}") from None
    if not isinstance(content, dict) or "lookdown_recipe" not in content:
        return None
    if (version := content.get("format_version")) != FORMAT_VERSION:
        raise LookdownError(f"{path}: its format is version {version}; this Lookdown reads {FORMAT_VERSION}")
    return content


def read_config(folder: Path, kind: type[Config]) -> Config:
    try:
        return msgspec.convert((read_description(folder) or {}).get("model"), kind)
    except msgspec.ValidationError as error:
        raise LookdownError(f"{folder / CONFIG}: {error}") from None


class _Score(msgspec.Struct):
    score: float
    step: int
    figures: dict[str, dict[str, float]]


class _Scores(msgspec.Struct):
    scores: list[_Score]


def read_figures(folder: Path) -> dict[str, dict[str, float]]:
    """The kept checkpoint's validation table; empty if the folder has lost its history."""
    if not (path := folder / HISTORY).exists():
        return {}
    try:
        scores = msgspec.json.decode(read_text(path), type=_Scores).scores
    except msgspec.DecodeError as error:
        raise LookdownError(f"{path}: damaged: {error}") from None
    return max(scores, key=lambda one: (one.score, one.step)).figures if scores else {}


def read_weights(folder: Path) -> dict[str, Tensor]:
    if not (folder / WEIGHTS).exists():
        raise LookdownError(f"{folder}: has no {WEIGHTS}; if its training was stopped, run that again")
    return read_tensors(folder / WEIGHTS)


def read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        return load_file(path, backend="pread")  # Windows cannot replace or delete a file that is mapped
    except (OSError, SafetensorError) as error:
        raise LookdownError(f"{path}: cannot be read: {first_line(error)}") from None


def own_tensors(network: nn.Module) -> dict[str, Tensor]:
    """All but those that the network names as `borrowed` from its frozen base."""
    borrowed = getattr(network, "borrowed", ())
    return {name: tensor for name, tensor in network.state_dict().items() if name not in borrowed}


def restore(network: nn.Module, tensors: Mapping[str, Tensor], path: Path) -> None:
    """Every one of the network's own tensors must be there, unless it is `optional`, and no other."""
    wanted = own_tensors(network)
    if missing := sorted(wanted.keys() - tensors.keys() - set(getattr(network, "optional", ()))):
        raise LookdownError(f"{path}: {len(missing)} trained tensors are missing, such as {missing[0]}")
    for name, tensor in tensors.items():
        if name not in wanted or wanted[name].shape != tensor.shape:
            raise LookdownError(f"{path}: tensor {name} does not fit the model that {CONFIG} describes")
    network.load_state_dict(tensors, strict=False)
