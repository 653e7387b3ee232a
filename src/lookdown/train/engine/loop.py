"""The one training loop. The main process runs it, and any others follow its steps."""

import math
from pathlib import Path

import torch
from torch.optim import Optimizer

from lookdown.core.errors import LookdownError
from lookdown.train.engine.checkpoints import ModelFolder
from lookdown.train.engine.history import History, Score
from lookdown.train.engine.optimizer_state import restore_state, state_of
from lookdown.train.engine.recipe import Recipe, Validation
from lookdown.train.engine.schedule import Schedule
from lookdown.train.engine.stepping import Stepper

SAVE_EVERY = 20.0
"""Seconds."""
_QUICK_SAVE = 0.03 * SAVE_EVERY
"""A state that takes longer to write is saved less often in proportion."""


def run(recipe: Recipe, folder: ModelFolder) -> History:
    job, stepper = recipe.job, Stepper(recipe)
    clock, watcher, optimizer = job.clock, job.watcher, stepper.optimizer
    history = folder.resume(recipe.network, optimizer) or History()
    job.processes.main_tensors(state_of(recipe.network, optimizer))
    if history.position.step:
        watcher.say(f"Going on from step {history.position.step:,}.")
        clock.go_on_from(history.seconds)
    elif clock.share_used > 0.75:  # a download, say
        watcher.say("Getting ready took most of the budget, so the run will take longer than asked.")
        clock.budget = clock.seconds + clock.budget / 2
    if history.is_at_its_best:  # it may have stopped while it was writing this checkpoint
        folder.keep(recipe.network, _validation(recipe, folder, history).predictions, history)
    schedule = Schedule(job.settings.steps or recipe.enough_steps, clock, history.position)
    at, next_save = history.position, clock.seconds + SAVE_EVERY

    while not schedule.finished:
        began = clock.seconds
        loss = stepper.step(*job.processes.from_main((at.step, schedule.rate)))
        if math.isnan(loss):
            raise LookdownError(_not_finite(folder, history))
        history.add_loss(loss)
        schedule.stepped(clock.seconds - began)
        watcher.stepped(at.step, at.progress, history.recent_loss, schedule.seconds_left)

        if schedule.validation_is_due():
            began = clock.seconds
            result = _validation(recipe, folder, history)
            schedule.validated(clock.seconds - began)
            history.scores.append(
                Score(at.step, clock.seconds / 60, result.score, result.figures, result.notes)
            )
            if history.is_at_its_best:
                # The state comes first, so that a resumed run knows of every checkpoint that was begun.
                next_save = _save(recipe, folder, optimizer, history)
                folder.keep(recipe.network, result.predictions, history)
            kept = ", kept" if history.is_at_its_best else ""
            watcher.say(f"Step {at.step:,}: validation {recipe.metric} {result.score:.1f}{kept}.")
        if not schedule.finished and clock.seconds > next_save:
            next_save = _save(recipe, folder, optimizer, history)

    history.seconds, history.finished = clock.seconds, True
    folder.finish(history)
    return job.processes.from_main(history)


def follow(recipe: Recipe, output: Path) -> History:
    """Take the steps that the main process announces, until it gives the finished history."""
    stepper, processes = Stepper(recipe), recipe.job.processes
    restore_state(recipe.network, stepper.optimizer, processes.main_tensors({}), output)
    while not isinstance(order := processes.from_main(), History):
        stepper.step(*order)
    return order


def _validation(recipe: Recipe, folder: ModelFolder, history: History) -> Validation:
    if not all(weight.isfinite().all() for weight in recipe.network.parameters() if weight.requires_grad):
        raise LookdownError(_not_finite(folder, history))
    recipe.network.eval()
    try:
        with torch.no_grad(), recipe.job.processes.alone():
            return recipe.validate()
    except FloatingPointError:
        raise LookdownError(_not_finite(folder, history)) from None


def _save(recipe: Recipe, folder: ModelFolder, optimizer: Optimizer, history: History) -> float:
    """Returns when the next save is due."""
    clock = recipe.job.clock
    history.seconds = clock.seconds
    folder.save_for_resuming(recipe.network, optimizer, history)
    return clock.seconds + SAVE_EVERY * max(1, (clock.seconds - history.seconds) / _QUICK_SAVE)


def _not_finite(folder: ModelFolder, history: History) -> str:
    kept = f"; the checkpoint of step {history.best.step:,} is kept" if history.scores else ""
    return (
        f"{folder.path}: the loss is not finite at step {history.position.step + 1:,}{kept}."
        " Train into a new folder with a lower --learning-rate"
    )
