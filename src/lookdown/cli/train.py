import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
from typer import Argument, Option

from lookdown.cli.ask import Precision
from lookdown.cli.console import console, say, show
from lookdown.core.errors import LookdownError
from lookdown.train.watcher import Watcher

if TYPE_CHECKING:
    from lookdown.train.engine.processes import Processes

app = typer.Typer()

_LOG_EVERY = 30.0
"""Seconds between lines of progress, where there is no terminal to draw a bar on."""


@app.command()
def train(
    recipe: Annotated[
        str, Argument(metavar="RECIPE", help="head, adapter, coca, lora, detector or segmenter.")
    ],
    data: Annotated[Path, Argument(metavar="DATA", help="What build wrote, or any dataset that it reads.")],
    output: Annotated[Path, Option("--output", "-o", help="The model's folder. A stopped run goes on.")],
    base: Annotated[str | None, Option(metavar="M", help="The pretrained model to start from.")] = None,
    val: Annotated[Path | None, Option(metavar="DATA", help="Validate on this.")] = None,
    minutes: Annotated[float | None, Option(help="Finish within this time.")] = None,
    steps: Annotated[
        int | None, Option(help="Train for this many steps, to the same result each time.")
    ] = None,
    seed: int = 0,
    fraction: Annotated[float, Option(help="Use this share of the training images, such as 0.3.")] = 1.0,
    batch: Annotated[int | None, Option(help="Questions, or a detector's crops, in a step.")] = None,
    learning_rate: Annotated[float | None, Option(help="The highest of the run.")] = None,
    balance: Annotated[
        bool, Option("--balance", help="head, adapter, coca: draw each task equally often.")
    ] = False,
    answers: Annotated[
        int | None, Option(help="head, adapter, coca: keep this many commonest answers.")
    ] = None,
    side: Annotated[
        int | None, Option(help="adapter, coca, lora: see pictures at this size, in pixels.")
    ] = None,
    per_image: Annotated[
        int | None, Option(help="adapter, coca, lora: most questions about one image in a step.")
    ] = None,
    muon: Annotated[bool, Option("--muon", help="adapter: use Muon, which needs fewer steps.")] = False,
    text_base: Annotated[str | None, Option(metavar="M", help="head: the encoder of words.")] = None,
    contrastive_weight: Annotated[float | None, Option(help="coca: of the contrastive loss.")] = None,
    caption_weight: Annotated[float | None, Option(help="coca: of the captioning loss.")] = None,
    rank: Annotated[int | None, Option(help="lora: of the added matrices. Default: 64.")] = None,
    alpha: Annotated[float | None, Option(help="lora: their scale is alpha / rank. Default: 16.")] = None,
    fusion: Annotated[bool, Option("--fusion", help="lora: also look at four enlarged quarters.")] = False,
    identifiers: Annotated[bool, Option(help="lora: start each question with its task.")] = True,
    level: Annotated[
        Literal["image", "region"] | None, Option(help="lora: only the tasks of this level.")
    ] = None,
    checkpointing: Annotated[
        bool | None, Option(help="lora: trade time for memory. Default: from 1B parameters.")
    ] = None,
    precision: Precision = None,
    as_json: Annotated[bool, Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Train a model on your own labels. Its folder goes into --model, --detector or --segmenter."""
    from lookdown.train.engine.schedule import Clock

    clock = Clock()  # the budget includes loading torch
    from lookdown.train import verbs
    from lookdown.train.engine.processes import join_processes

    processes = join_processes()
    draws = console.is_terminal and processes.is_main
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    with _one_error(processes), Progress(*columns, console=console, transient=True, disable=not draws) as bar:
        task = bar.add_task("Getting ready", total=None)
        result = verbs.train(
            recipe,
            data,
            output,
            val=val,
            watcher=_Display(
                lambda text, share: bar.update(task, description=text, completed=share, total=1)
            ),
            clock=clock,
            base=base,
            minutes=minutes,
            steps=steps,
            seed=seed,
            fraction=fraction,
            batch=batch,
            learning_rate=learning_rate,
            balance=balance,
            answers=answers,
            side=side,
            per_image=per_image,
            muon=muon,
            text_base=text_base,
            contrastive_weight=contrastive_weight,
            caption_weight=caption_weight,
            rank=rank,
            alpha=alpha,
            fusion=fusion,
            identifiers=identifiers,
            level=level,
            checkpointing=checkpointing,
            precision=precision,
        )
    if not processes.is_main:
        return
    for note in result.notes:
        say(note)
    if as_json:
        show(json.dumps(asdict(result), default=str))
    else:
        run = f"{result.steps:,} steps in {result.minutes:.1f} minutes"
        show(f"{result.folder}: validation {result.metric} {result.score:.1f}, after {run}")
    say(f"Report: {result.report}")


@contextmanager
def _one_error(processes: "Processes") -> Iterator[None]:
    """The others wait until the main process has said it, since the launcher kills all once one has ended."""
    try:
        yield
    except LookdownError as error:
        if processes.is_main:
            say(f"error: {error}")
            with suppress(LookdownError):  # one of the others may have died
                processes.exchange(None)
        else:
            processes.exchange(None)
        raise typer.Exit(1) from None


class _Display(Watcher):
    def __init__(self, draw: Callable[[str, float], None]) -> None:
        self._draw, self._logged_at = draw, time.monotonic()

    def say(self, message: str) -> None:
        say(message)

    def prepared(self, what: str, done: int, total: int) -> None:
        self._update(f"{what}: {done:,} of {total:,}", done / total)

    def stepped(self, step: int, progress: float, loss: float, seconds_left: float) -> None:
        minutes, seconds = divmod(round(seconds_left), 60)
        self._update(f"Step {step:,}: loss {loss:.3f}, {minutes}:{seconds:02} left", progress, step == 10)

    def _update(self, text: str, share: float, at_once: bool = False) -> None:
        self._draw(text, share)
        if not console.is_terminal and (at_once or time.monotonic() - self._logged_at > _LOG_EVERY):
            self._logged_at = time.monotonic()
            say(text)
