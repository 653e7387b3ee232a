"""`train`, as Python calls it."""

import os
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import torch
from torch import Tensor

from lookdown.core.errors import LookdownError
from lookdown.models.folders import FORMAT_VERSION
from lookdown.models.runtime.batch_halving import needing_memory
from lookdown.models.runtime.hardware import choose_hardware
from lookdown.models.runtime.kernels import keep_freed_memory
from lookdown.train.engine import loop
from lookdown.train.engine.checkpoints import REPORT, ModelFolder, open_folder
from lookdown.train.engine.history import History
from lookdown.train.engine.processes import Processes, join_processes
from lookdown.train.engine.recipe import Recipe, TrainingJob
from lookdown.train.engine.schedule import Clock
from lookdown.train.settings import Settings, option
from lookdown.train.watcher import Watcher

RECIPES = {
    "head": "HeadRecipe",
    "adapter": "AdapterRecipe",
    "coca": "CocaRecipe",
    "lora": "LoraRecipe",
    "detector": "DetectorRecipe",
    "segmenter": "SegmenterRecipe",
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
    Under `accelerate launch` every process must make it; only the main one's `watcher` is told anything.
    """
    clock, processes = clock or Clock(), join_processes()
    with processes.together(), needing_memory("the model", "try a smaller --base"):
        watcher = watcher if watcher and processes.is_main else Watcher()
        return _train(recipe, Path(data), Path(output), val, Settings(**options), watcher, clock, processes)


def _train(
    recipe: str,
    data: Path,
    output: Path,
    val: str | Path | None,
    settings: Settings,
    watcher: Watcher,
    clock: Clock,
    processes: Processes,
) -> Trained:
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

    opening = open_folder(output) if processes.is_main else nullcontext()
    with opening as folder, torch.random.fork_rng(devices=[]):
        if folder:
            folder.check(recipe, recorded)
        torch.manual_seed(settings.seed)
        validation, cached = None if val is None else Path(val), partial(_cached, folder, processes)
        made = kind(TrainingJob(data, validation, settings, hardware, watcher, clock, cached, processes))
        description = _description(recipe, made, recorded)
        _require_one_run(processes, description, data)
        if folder:
            folder.begin(description)
        if history := processes.from_main(folder and folder.finished_history()):
            watcher.say(f"{output} has finished this run already.")
            if folder:
                folder.tidy()
            return _result(output, kind, history)
        watcher.say(f"Training on {made.summary}{_in_processes(processes)}.")
        watcher.say(f"Trained: {description['training']['parameters']}.")
        made.prepare()
        return _result(output, kind, loop.run(made, folder) if folder else loop.follow(made, output))


def _cached(
    folder: ModelFolder | None, processes: Processes, compute: Callable[[], dict[str, Tensor]]
) -> dict[str, Tensor]:
    if tensors := processes.main_tensors(folder.cache() if folder else {}):
        return tensors
    tensors = compute()
    if folder:
        folder.save_cache(tensors)
    return {name: tensor.detach().cpu() for name, tensor in tensors.items()}


def _require_one_run(processes: Processes, description: dict[str, Any], data: Path) -> None:
    """Each machine reads its own copy of the data, and has its own command line."""
    training = description["training"]
    run = description["lookdown_recipe"], training["fingerprint"], training["settings"] | {"base": None}
    if any(other != run for other in processes.exchange(run)):
        raise LookdownError(f"{data}: the data or the options are not the same in every process")


def _in_processes(processes: Processes) -> str:
    if processes.count > 1:
        return f", in {processes.count} processes"
    # Its launcher for one process sets these when it is asked for more, and says nothing.
    misled = {"ACCELERATE_USE_CPU", "MASTER_ADDR"} <= os.environ.keys()
    return ", in one process: accelerate launch starts more only with --multi_gpu" if misled else ""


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
