"""One step of training: its batch is shared out among the processes, and halved if memory runs out."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch.nn.utils import clip_grad_norm_

from lookdown.models.runtime.batch_halving import Halving
from lookdown.train.engine.recipe import Recipe

MAX_GRADIENT = 5.0
Halves = Callable[[Any], Sequence[Any]]


class Stepper:
    def __init__(self, recipe: Recipe) -> None:
        self._recipe, self._job = recipe, recipe.job
        recipe.network.to(recipe.job.hardware.device)
        self.optimizer = recipe.optimizer()
        self._peak_rates = [group["lr"] for group in self.optimizer.param_groups]
        self._trained = [weight for group in self.optimizer.param_groups for weight in group["params"]]
        self._halving = Halving("the smallest part of a batch", "try a smaller --side or --base")

    def step(self, number: int, rate: float) -> float:
        """At that share of the highest learning rate. If the loss is not finite, no weight changes."""
        recipe, processes = self._recipe, self._job.processes
        for group, peak in zip(self.optimizer.param_groups, self._peak_rates, strict=True):
            group["lr"] = peak * rate
        recipe.network.train()
        parts = shared_out(recipe.batch(number), recipe.halves, processes.count)
        if number == 0 and len(parts) < processes.count:
            busy = f"{len(parts)} of the {processes.count} processes"
            self._job.watcher.say(f"The batch has work for only {busy}; see --batch.")
        own = parts[processes.rank :: processes.count]
        loss = self._halving.run(partial(halved, own, recipe.halves), partial(self._differentiate, number))
        loss = processes.add_up(loss, self._trained)
        if not math.isfinite(loss + clip_grad_norm_(self._trained, MAX_GRADIENT).item()):
            return math.nan
        self.optimizer.step()
        self.optimizer.zero_grad()
        return loss

    def _differentiate(self, step: int, parts: Sequence[Any]) -> float:
        self.optimizer.zero_grad()  # of an attempt that ran out of memory
        torch.manual_seed(int(self._job.random(0, step, self._job.processes.rank).integers(2**62)))
        losses = []
        for part in parts:
            loss = self._recipe.loss(part)
            loss.backward()
            losses.append(loss.detach())
        return sum(loss.item() for loss in losses)


def halved(parts: Sequence[Any], halves: Halves, times: int) -> Sequence[Any]:
    for _ in range(times):
        parts = [half for part in parts for half in halves(part)]
    return parts


def shared_out(parts: Sequence[Any], halves: Halves, count: int) -> list[Any]:
    """To be dealt in turn to `count` processes. Only a last round that would leave some idle is split."""
    whole = len(parts) - len(parts) % count
    rest = parts[whole:]
    while len(rest) < count and len(smaller := halved(rest, halves, 1)) > len(rest):
        rest = smaller
    return [*parts[:whole], *rest]
