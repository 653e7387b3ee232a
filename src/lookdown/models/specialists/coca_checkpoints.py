"""Finds an open_clip checkpoint by any of its names. open_clip's own search would also take a pickle."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import open_clip
from huggingface_hub import file_exists, hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from huggingface_hub.utils import httpx
from open_clip.constants import HF_CONFIG_NAME, HF_SAFE_WEIGHTS_NAME
from safetensors import SafetensorError

from lookdown.core.errors import LookdownError, first_line
from lookdown.core.files import read_text
from lookdown.models.specialists.coca_full import FullShape, require_coca


class _Colours(msgspec.Struct):
    mean: tuple[float, float, float] = open_clip.OPENAI_DATASET_MEAN
    std: tuple[float, float, float] = open_clip.OPENAI_DATASET_STD


class _Config(msgspec.Struct):
    model_cfg: dict[str, Any]
    preprocess_cfg: _Colours = msgspec.field(default_factory=_Colours)


@dataclass(frozen=True)
class Checkpoint:
    shape: FullShape
    weights: Path

    def load_into(self, coca: Any) -> None:
        """Position embeddings are interpolated if the CoCa takes pictures of another size."""
        try:
            open_clip.load_checkpoint(coca, str(self.weights))
        except (OSError, SafetensorError) as error:
            raise LookdownError(f"{self.weights}: cannot be read: {first_line(error)}") from None
        except (RuntimeError, AssertionError):
            raise LookdownError(f"{self.weights}: does not fit the model that its config describes") from None


def find_checkpoint(name: str) -> Checkpoint | None:
    """None if `name` is not of open_clip's, in which case it may be an image tower."""
    place = name.removeprefix("hf-hub:").removeprefix("local-dir:")
    if not Path(place).is_dir() and (listed := _listed(place)):
        place, config = listed
    elif place == name and _is_kept(name, "config.json") and not _is_kept(name, HF_CONFIG_NAME):
        return None
    elif path := _fetch_file(place, HF_CONFIG_NAME):
        try:
            config = msgspec.json.decode(read_text(path), type=_Config)
        except msgspec.DecodeError as error:
            raise LookdownError(f"{path}: {error}") from None
    elif place == name:
        return None
    else:
        raise LookdownError(f"model {name}: no {HF_CONFIG_NAME} is to be found there")
    require_coca(name, config.model_cfg)
    if (weights := _fetch_file(place, HF_SAFE_WEIGHTS_NAME)) is None:
        raise LookdownError(
            f"model {name}: no {HF_SAFE_WEIGHTS_NAME} is in {place}, and pickled weights are not read"
        )
    colours = config.preprocess_cfg
    return Checkpoint(FullShape(name, config.model_cfg, colours.mean, colours.std), weights)


def _listed(name: str) -> tuple[str, _Config] | None:
    """The repository and config of a checkpoint that open_clip lists, named as MODEL:TAG or by repository."""
    for model, tag in open_clip.list_pretrained():
        entry = open_clip.get_pretrained_cfg(model, tag)
        repository = entry["hf_hub"].rpartition("/")[0]
        if name in (f"{model}:{tag}", repository):
            colours = _Colours(entry["mean"], entry["std"]) if "mean" in entry else _Colours()
            return repository, _Config(open_clip.get_model_config(model) or {}, colours)
    if (model := name.partition(":")[0]) in open_clip.list_models():
        require_coca(name, open_clip.get_model_config(model))
        tags = ", ".join(open_clip.list_pretrained_tags_by_model(model)) or "none"
        raise LookdownError(f"model {name}: name its weights as {model}:TAG; open_clip lists {tags}")
    return None


def _is_kept(place: str, file: str) -> bool:
    return _kept_file(place, file) is not None


def _kept_file(place: str, file: str) -> Path | None:
    if Path(place).is_dir():
        return Path(place, file) if Path(place, file).is_file() else None
    try:
        path = try_to_load_from_cache(place, file)
    except HFValidationError:
        return None
    return Path(path) if isinstance(path, str) else None


def _fetch_file(place: str, file: str) -> Path | None:
    """What is on disk is used without asking the network."""
    if (path := _kept_file(place, file)) or Path(place).is_dir():
        return path
    try:
        return Path(hf_hub_download(place, file)) if file_exists(place, file) else None
    except HFValidationError:
        return None
    except HfHubHTTPError as error:
        if error.response.status_code == 404:  # a mirror does not say what is missing
            return None
        cause = f"Hugging Face did not give it (status {error.response.status_code})"
    except (httpx.TransportError, ConnectionError):
        cause = "it is not on this computer, and Hugging Face cannot be reached to download it"
    raise LookdownError(f"model {place}: {cause}")
