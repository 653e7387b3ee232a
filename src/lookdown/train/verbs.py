"""`train`, as Python calls it."""

from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import torch

from lookdown.core.errors import LookdownError
from lookdown.models.folders import FORMAT_VERSION
from lookdown.models.hardware import choose_hardware
from lookdown.models.kernels import keep_freed_memory
from lookdown.train import loop
from lookdown.train.checkpoints import REPORT, open_folder
from lookdown.train.history import History
from lookdown.train.recipe import Job, Recipe
from lookdown.train.schedule import Clock
from lookdown.train.settings import Settings, option
from lookdown.train.watcher import Watcher

RECIPES = {
    "head": "HeadRecipe",
    "adapter": "AdapterRecipe",
    "coca": "CocaRecipe",
    "lora": "LoraRecipe",
    "detector": "DetectorRecipe",
}
"""Each class lies in the module of `recipes` that has the recipe's name."""
_FOR_EVERY_RECIPE = {"base", "minutes", "steps", "seed", "fraction", "batch", "learning_rate", "precision"}


@dataclass(frozen=True)
class Trained:
    folder: Path
    metric: str
    score: float
    """Of the kept checkpoint, on validation data."""
    figures: dict[str, dict[str, float]]
    notes: list[str]
    steps: int
    minutes: float

    @property
    def report(self) -> Path:
        return self.folder / REPORT


def train(
    recipe: str,
    data: str | Path,
    output: str | Path,
    *,
    val: str | Path | None = None,
    watcher: Watcher | None = None,
    clock: Clock | None = None,
    **options: Any,
) -> Trained:
    """Train a model into the folder `output`. `options` are the fields of `Settings`.

    The same call goes on with a run that was stopped, and returns at once for one that has finished.
    """
    settings, watcher, clock = Settings(**options), watcher or Watcher(), clock or Clock()
    kind = _recipe_class(recipe)
    if foreign := sorted(settings.chosen - _FOR_EVERY_RECIPE - kind.options):
        raise LookdownError(f"{option(foreign[0])} does not apply to the {recipe} recipe")
    if settings.base and Path(settings.base).is_dir():
        settings = msgspec.structs.replace(settings, base=str(Path(settings.base).resolve()))
    if minutes := settings.minutes or (None if settings.steps else kind.default_minutes):
        clock.budget = 60 * minutes
    keep_freed_memory()
    hardware = choose_hardware(settings.precision)
    recorded = msgspec.structs.asdict(settings)
    del recorded["precision"]  # a run may go on on another machine

    with open_folder(Path(output)) as folder, torch.random.fork_rng(devices=[]):
        folder.check(recipe, recorded)
        torch.manual_seed(settings.seed)
        validation = None if val is None else Path(val)
        made = kind(Job(Path(data), validation, settings, hardware, watcher, clock, folder.cached))
        description = _description(recipe, made, recorded)
        folder.begin(description)
        if history := folder.finished_history():
            watcher.say(f"{output} has finished this run already.")
        else:
            watcher.say(f"Training on {made.summary}.")
            watcher.say(f"Trained: {description['training']['parameters']}.")
            made.prepare()
            history = loop.run(made, folder)
    return _result(Path(output), kind, history)


def _recipe_class(name: str) -> type[Recipe]:
    if name not in RECIPES:
        raise LookdownError(f"unknown recipe {name!r}: choose from {', '.join(RECIPES)}")
    return getattr(import_module(f"lookdown.train.recipes.{name}"), RECIPES[name])


def _description(name: str, recipe: Recipe, settings: dict[str, Any]) -> dict[str, Any]:
    trained = sum(weight.numel() for weight in recipe.network.parameters() if weight.requires_grad)
    total = trained + recipe.frozen_parameters()
    return {
        "format_version": FORMAT_VERSION,
        "lookdown_recipe": name,
        "model": msgspec.to_builtins(recipe.config),
        "training": {
            "lookdown_version": version("lookdown"),
            "base": recipe.base,
            "role": recipe.role,
            "metric": recipe.metric,
            "data": recipe.job.data.resolve().name,
            "summary": recipe.summary,
            "fingerprint": recipe.fingerprint,
            "parameters": f"{trained:,} of {total:,} parameters ({trained / total:.1%})",
            "settings": settings,
        },
    }


def _result(folder: Path, kind: type[Recipe], history: History) -> Trained:
    best, minutes = history.best, history.seconds / 60
    return Trained(folder, kind.metric, best.score, best.figures, best.notes, history.position.step, minutes)
