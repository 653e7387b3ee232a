"""Writes a model folder so that it is whole at every moment, and reads a stopped run back."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import torch
from safetensors.torch import save
from torch import Tensor, nn
from torch.optim import Optimizer

from lookdown.core.errors import LookdownError
from lookdown.core.files import read_text, replacing, write_text
from lookdown.core.locking import only_writer
from lookdown.language.nouns import canonical, old_stem
from lookdown.models import folders
from lookdown.models.folders import CONFIG, HISTORY, VALIDATION, WEIGHTS
from lookdown.train.engine.history import History
from lookdown.train.engine.optimizer_state import restore_state, state_of
from lookdown.train.report import model_card, report_page
from lookdown.train.settings import Settings, option

RESUME, CARD, REPORT = "resume.safetensors", "README.md", "report.html"
CACHE = "cache.safetensors"
_OURS = (CONFIG, WEIGHTS, VALIDATION, RESUME, HISTORY, CARD, REPORT, CACHE, *folders.PEFT_FILES)


class ModelFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._earlier = folders.read_description(path)
        self._description: dict[str, Any] = {}
        for name in _OURS if self._earlier is None else ():
            if (path / name).exists():
                raise LookdownError(f"{path / name}: not from lookdown train; choose another folder")
        if not any((path / name).exists() for name in (WEIGHTS, RESUME, CACHE)):
            self._earlier = None  # there is nothing to lose

    def check(self, recipe: str, settings: Mapping[str, Any]) -> None:
        """Refuse to go on with another run's work, or to overwrite it."""
        if self._earlier is None:
            return
        if (was := self._earlier["lookdown_recipe"]) != recipe:
            raise self._taken(f"the recipe {was}")
        # A setting that was added since the run began had its default.
        earlier = msgspec.structs.asdict(Settings()) | self._earlier["training"]["settings"]
        for name, value in settings.items():
            if (was := earlier[name]) != value:
                raise self._taken(f"no {option(name)}" if was is None else f"{option(name)} {was}")

    def begin(self, description: dict[str, Any]) -> None:
        if self._earlier is None:
            write_text(self.path / CONFIG, json.dumps(description, indent=2, ensure_ascii=False) + "\n")
        elif self._earlier["training"]["fingerprint"] != description["training"]["fingerprint"]:
            raise self._taken("other data")
        elif _renumbered(self._earlier["model"], description["model"]) and not self.finished_history():
            raise self._taken("plurals as Lookdown 0.2.0 read them")
        self._description = self._earlier or description

    def finished_history(self) -> History | None:
        if self._earlier is None or not (self.path / HISTORY).exists():
            return None
        history = _decoded(read_text(self.path / HISTORY).encode(), self.path / HISTORY)
        return history if history.finished and (self.path / WEIGHTS).exists() else None

    def keep(self, network: nn.Module, predictions: list[dict[str, Any]], history: History) -> None:
        """Make this the folder's model."""
        _write(self.path / WEIGHTS, _packed(folders.own_tensors(network)))
        for name, content in getattr(network, "files_for_others", dict)().items():
            _write(self.path / name, content)
        _write(self.path / VALIDATION, msgspec.json.Encoder().encode_lines(predictions))
        self._describe(history)

    def finish(self, history: History) -> None:
        self._describe(history)
        self.tidy()

    def tidy(self) -> None:
        for name in (RESUME, CACHE):
            (self.path / name).unlink(missing_ok=True)

    def cache(self) -> dict[str, Tensor]:
        return folders.read_tensors(self.path / CACHE) if (self.path / CACHE).exists() else {}

    def save_cache(self, tensors: Mapping[str, Tensor]) -> None:
        _write(self.path / CACHE, _packed(tensors))

    def save_for_resuming(self, network: nn.Module, optimizer: Optimizer, history: History) -> None:
        tensors = state_of(network, optimizer)
        tensors["history"] = torch.frombuffer(bytearray(msgspec.json.encode(history)), dtype=torch.uint8)
        _write(self.path / RESUME, _packed(tensors))

    def resume(self, network: nn.Module, optimizer: Optimizer) -> History | None:
        path = self.path / RESUME
        if not path.exists():
            return None
        tensors = folders.read_tensors(path)
        restore_state(network, optimizer, tensors, path)
        return _decoded(tensors["history"].numpy().tobytes(), path)

    def _describe(self, history: History) -> None:
        write_text(self.path / CARD, model_card(self._description, history))
        write_text(self.path / REPORT, report_page(self._description, history))
        _write(self.path / HISTORY, msgspec.json.encode(history))

    def _taken(self, what: str) -> LookdownError:
        return LookdownError(f"{self.path}: holds a run with {what}; choose another folder, or delete it")


def _renumbered(earlier: dict[str, Any], now: dict[str, Any]) -> bool:
    """A head and a small CoCa have weights for each word, by its place in the list."""
    if "things" not in now and "tower" not in now.get("shape", ()):
        return False
    return len(earlier["words"]) != len(now["words"]) or any(
        was not in (word, old_stem(word)) and canonical(was) != word
        for was, word in zip(earlier["words"], now["words"], strict=True)
    )


def _packed(tensors: Mapping[str, Tensor]) -> bytes:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    return save(plain, {"format": "pt", "format_version": str(folders.FORMAT_VERSION)})


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


def _decoded(content: bytes, path: Path) -> History:
    try:
        return msgspec.json.decode(content, type=History)
    except msgspec.DecodeError as error:
        raise LookdownError(f"{path}: damaged: {error}") from None


@contextmanager
def open_folder(path: Path) -> Iterator[ModelFolder]:
    with only_writer(path):
        yield ModelFolder(path)
