"""What the loop needs to know about a kind of model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import msgspec
import numpy as np
from torch import Tensor, nn
from torch.optim import Optimizer

from lookdown.models.runtime.hardware import Hardware
from lookdown.train.engine.processes import Processes
from lookdown.train.engine.schedule import Clock
from lookdown.train.settings import Settings
from lookdown.train.watcher import Watcher

Item = TypeVar("Item")
Result = TypeVar("Result")
_PACE_FROM = 4
"""Items. The first is often much slower than the rest."""


@dataclass(frozen=True)
class TrainingJob:
    data: Path
    val: Path | None
    settings: Settings
    hardware: Hardware
    watcher: Watcher
    clock: Clock
    cached: Callable[[Callable[[], dict[str, Tensor]]], dict[str, Tensor]]
    """Calls a function, unless an earlier start of this run has kept its result."""
    processes: Processes = field(default_factory=Processes)

    def random(self, *purpose: int) -> np.random.Generator:
        """The same numbers for the same seed and purpose, whatever was drawn before."""
        return np.random.default_rng([self.settings.seed, len(purpose), *purpose])

    def each(self, what: str, items: Sequence[Item], least: int | None = None) -> Iterator[Item]:
        """Says early if they, or the first `least`, cannot be done within the budget."""
        began = self.clock.seconds
        for done, item in enumerate(items, 1):
            yield item
            self.watcher.prepared(what, done, len(items))
            self._foresee(what, began, done, min(least or len(items), len(items)))

    def while_time_lasts(
        self, what: str, items: Sequence[Item], least: int, share: float = 0.5
    ) -> Iterable[Item]:
        """Like `each`, but after the first `least` it may take only a `share` of a budget in minutes."""
        for done, item in enumerate(self.each(what, items, least)):
            if done >= least and self._is_out_of_time(what, done, len(items), share):
                return
            yield item

    def mapped(
        self, what: str, work: Callable[[Item], Result], items: Sequence[Item], least: int, share: float = 0.5
    ) -> list[Result]:
        """`work` on the items of `while_time_lasts`, each in one process. All get every result."""
        results: list[Result] = []
        began = self.clock.seconds
        while (done := len(results)) < len(items):
            if done >= least and self._is_out_of_time(what, done, len(items), share):
                break
            own = items[done + self.processes.rank : done + self.processes.rank + 1]
            results += chain.from_iterable(self.processes.exchange(list(map(work, own))))
            self.watcher.prepared(what, len(results), len(items))
            self._foresee(what, began, len(results), min(least, len(items)))
        return results

    def _foresee(self, what: str, began: float, done: int, needed: int) -> None:
        clock = self.clock
        if clock.overrun_is_known or not min(_PACE_FROM, needed - 1) <= done < needed:
            return
        left = (clock.seconds - began) / done * (needed - done)
        if clock.seconds + left > clock.budget:
            clock.overrun_is_known = True
            self.watcher.say(
                f"{what} needs about {left:,.0f} s more, so the budget cannot be kept; see --minutes."
            )

    def _is_out_of_time(self, what: str, done: int, total: int, share: float) -> bool:
        if late := self.processes.from_main(self.clock.share_used > share):
            self.watcher.prepared(what, total, total)
            self.watcher.say(f"{what}: the budget allows {done:,} of {total:,}; see --minutes.")
        return late


@dataclass(frozen=True)
class Validation:
    score: float
    """In percent. The checkpoint with the highest is kept."""
    figures: dict[str, dict[str, float]]
    """A table for the report: its rows, each by column."""
    predictions: list[dict[str, Any]]
    notes: list[str] = field(default_factory=list)


class Recipe(ABC):
    """Making one reads and checks the data, and builds the network. `prepare` then does the slow part."""

    metric: ClassVar[str]
    role: ClassVar[str]
    """The option that takes the finished folder."""
    options: ClassVar[frozenset[str]]
    """The settings that it reads, beside those of every run."""
    default_minutes: ClassVar[float | None] = None

    network: nn.Module
    config: msgspec.Struct
    """All that loading needs beside the tensors."""
    base: str
    enough_steps: int
    """More would not help, so a run ends here even with minutes to spare."""
    summary: str
    """What it trains and validates on."""
    fingerprint: str
    """Changes when the data does."""

    def __init__(self, job: TrainingJob) -> None:
        self.job = job

    def frozen_parameters(self) -> int:
        return sum(weight.numel() for weight in self.network.parameters() if not weight.requires_grad)

    @abstractmethod
    def prepare(self) -> None: ...

    @abstractmethod
    def optimizer(self) -> Optimizer:
        """At the highest learning rates of the run."""

    @abstractmethod
    def batch(self, step: int) -> Sequence[Any]:
        """In parts that each fit in memory.

        It depends on the seed and the step alone, so a resumed run needs no record of earlier ones.
        """

    @abstractmethod
    def loss(self, part: Any) -> Tensor:
        """The losses of a batch's parts add up to the batch's.

        Whatever is random must come with the part, since any process may get it, whole or in halves.
        """

    def halves(self, part: Any) -> Sequence[Any]:
        """Two smaller parts whose losses add up to this one's, or the part alone if it cannot be split."""
        return [part]

    @abstractmethod
    def validate(self) -> Validation:
        """Also fits the confidence. Only the main process calls it, and training must not depend on that."""


def halves_of(items: list[Item]) -> list[list[Item]]:
    """Two lists, or one if there is only one item."""
    middle = (len(items) + 1) // 2
    return [half for half in (items[:middle], items[middle:]) if half]


def images(count: int) -> str:
    return "1 image" if count == 1 else f"{count:,} images"
