"""Answers plain questions about satellite, aerial and drone imagery, and shows the evidence."""

from importlib import import_module
from typing import Any

# Imported on first use, so that `lookdown --help` and scoring stay quick.
_EXPORTS = {
    "Answer": "core.answers",
    "Ask": "core.answers",
    "Box": "core.boxes",
    "Cover": "core.answers",
    "Detection": "core.boxes",
    "Findings": "core.answers",
    "Lookdown": "answer.engine",
    "LookdownError": "core.errors",
    "ask": "answer.verbs",
    "build": "datasets.build",
    "compare": "evaluate.verbs",
    "cover_total": "answer.totals",
    "detect": "answer.verbs",
    "eval": "evaluate.verbs",
    "export": "train.exporting",
    "gap": "evaluate.verbs",
    "review": "web.verbs",
    "segment": "answer.verbs",
    "serve": "web.verbs",
    "total": "answer.totals",
    "write_annotated": "answer.exports",
    "write_csv": "answer.exports",
    "write_geojson": "answer.exports",
    "write_mask": "answer.exports",
    "write_report": "answer.situation_report",
}
__all__ = [*_EXPORTS, "train"]


def __getattr__(name: str) -> Any:
    if name == "train":  # the subpackage is the verb
        return import_module("lookdown.train")
    if name not in _EXPORTS:
        raise AttributeError(f"module 'lookdown' has no attribute {name!r}")
    return getattr(import_module(f"lookdown.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return __all__
