"""Who answers in a run, and what each model's own files declare."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from lookdown.answer.loaded_models import check_policy
from lookdown.core.errors import LookdownError
from lookdown.core.files import read_text
from lookdown.evaluate.dialects import dialect_named
from lookdown.models.loading import DEFAULT_DETECTOR, DEFAULT_MODEL, is_url
from lookdown.models.protocols import Detector, Model, model_traits
from lookdown.store.file_versions import model_digests

Regions = Literal["text", "crop"]

_DIALECT_OF_MODEL_TYPE = {
    "florence2": "florence-2",
    "internvl": "internvl",
    "llava": "llava",
    "paligemma": "paligemma",
    "qwen2_vl": "qwen2-vl",
    "qwen2_5_vl": "qwen2.5-vl",
    **dict.fromkeys(("qwen3_vl", "qwen3_vl_moe", "qwen3_5", "qwen3_5_moe"), "qwen3-vl"),
}
_MODEL_FILES = {".json", ".safetensors", ".jinja"}


@dataclass(frozen=True)
class Participants:
    model: str | Model | None
    detector: str | Detector | None
    partner: str | Model | None
    facts: bool
    blind: bool
    regions: Regions
    dialect: str | None
    policy: str | None = None

    @classmethod
    def of(
        cls,
        model: str | Path | Model | None,
        detector: str | Path | Detector | None,
        partner: str | Path | Model | None,
        blind: bool,
        regions: Regions | None,
        dialect: str | None,
        policy: str | None = None,
    ) -> "Participants":
        """Only those named answer. If none is, the whole default pipeline does, as `ask` would use it."""
        if regions not in (None, "text", "crop"):
            raise LookdownError(f"regions are given as text or crop, not {regions!r}")
        if partner is not None and model is None:
            raise LookdownError("--partner gives a second opinion; name the first with --model")
        check_policy(policy, partner)
        if model is None and detector is None:
            return cls(DEFAULT_MODEL, DEFAULT_DETECTOR, None, not blind, blind, regions or "crop", dialect)
        regions = regions or ("text" if detector is None else "crop")  # a detector reads no coordinates
        return cls(_plain(model), _plain(detector), _plain(partner), False, blind, regions, dialect, policy)

    @property
    def name(self) -> str:
        names = [_name(one) for one in (self.model, self.partner, self.detector) if one is not None]
        return " + ".join(names) + (", blind" if self.blind else "")

    @property
    def as_asked(self) -> bool:
        """A model that was named gets each question word for word, so that its score is its own."""
        return not self.facts

    @property
    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("blind", "facts", "regions", "dialect", "policy")}

    @property
    def identity(self) -> dict[str, Any]:
        """A model is known by its files too, since training or a new revision leaves its name the same."""
        names, stamps, contents = {}, [], dict[str, str]()
        for role, one in {"model": self.model, "detector": self.detector, "partner": self.partner}.items():
            names[role] = None if one is None else _name(one)
            contents |= model_digests(one, role) if isinstance(one, str) else {}
            if isinstance(one, str) and Path(one).is_dir():
                names[role] = str(Path(one).resolve())
                files = sorted(path for path in Path(one).iterdir() if path.suffix in _MODEL_FILES)
                stamps += [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
        weights = hashlib.sha256(repr(stamps).encode()).hexdigest()[:16]  # all that runs of 0.2.0 recorded
        return names | {"weights": weights, "contents": contents} | self.settings

    def declared_dialect(self) -> str:
        """Empty if nothing declares one. Call it once the model is loaded, so that its files are on disk."""
        declared: str | None = self.dialect or model_traits(self.model).box_dialect
        if not declared and isinstance(self.model, str):
            config = _model_file(self.model, "config.json")
            tuned = config["model"].get("box_scale") if "lookdown_recipe" in config else None
            declared = (
                tuned or config.get("box_dialect") or _DIALECT_OF_MODEL_TYPE.get(config.get("model_type", ""))
            )
            if declared == "qwen2.5-vl":
                sizes = _model_file(self.model, "preprocessor_config.json")
                most = sizes.get("max_pixels") or sizes.get("size", {}).get("longest_edge")
                declared += f":{most}" if most else ""
        return dialect_named(declared).name if declared else ""


@contextmanager
def connected(model: Any, concurrency: int, timeout: float) -> Iterator[Any]:
    """A URL becomes its server's model, whose name holds no secret. Anything else stays as it is."""
    if not (isinstance(model, str) and is_url(model)):
        yield model
        return
    from lookdown.models.general.remote import RemoteModel

    with closing(RemoteModel(model, concurrency=concurrency, timeout=timeout)) as remote:
        yield remote


def _plain(one: Any) -> Any:
    return str(one) if isinstance(one, Path) else one


def _name(one: str | Model | Detector) -> str:
    return one if isinstance(one, str) else one.name


def _model_file(name: str, file: str) -> dict[str, Any]:
    from huggingface_hub import try_to_load_from_cache

    path = Path(name, file) if Path(name).is_dir() else try_to_load_from_cache(name, file)
    return json.loads(read_text(Path(path))) if isinstance(path, str | Path) and Path(path).exists() else {}
