"""The one thread that runs the models. Questions that wait for the same image are answered in one pass."""

import asyncio
import copy
import threading
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Literal, NamedTuple

from lookdown.answer.engine import Lookdown
from lookdown.answer.measuring.corrections import Corrected
from lookdown.core.answers import Ask, Findings
from lookdown.core.boxes import Box
from lookdown.core.examples import Example
from lookdown.imagery import Picture
from lookdown.imagery.zones import Zone
from lookdown.web.limits import Refusal
from lookdown.web.pictures import OpenPictures, Shown

_GATHER_SECONDS = 0.01
"""Clients that were answered together ask again together, but not in the same instant."""
_MOST_ASKS = 200


class Event(NamedTuple):
    kind: Literal["progress", "text", "results", "error"]
    value: Any


class Cancelled(Exception):
    pass


@dataclass(eq=False)
class Ticket:
    """Questions about an image or, without any, a search for `classes`."""

    image: Shown
    asks: Sequence[Ask] = ()
    classes: Sequence[str] = ()
    region: Box | None = None
    min_score: float | None = None
    examples: tuple[Example, ...] = ()
    examples_in: Shown | None = None
    before: Shown | None = None
    corrected: Sequence[Corrected] = ()
    zones: Sequence[Zone] = ()
    segments: bool = False
    """`classes` and `examples` are of the ground."""
    streams_text: bool = False
    work: Callable[[Lookdown, Picture], Findings] | None = None
    """Done in place of either."""
    searched: Box = field(init=False)
    """`region` within the image, once that is open."""
    alone: bool = False
    cancelled: bool = False
    _events: asyncio.Queue[Event] = field(default_factory=asyncio.Queue)
    _loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.get_running_loop)

    def tell(self, event: Event) -> None:
        with suppress(RuntimeError):  # the server has stopped
            self._loop.call_soon_threadsafe(self._events.put_nowait, event)

    async def events(self) -> AsyncIterator[Event]:
        """They end with the results, or raise. Work that nobody listens for any more is cancelled."""
        try:
            while (event := await self._events.get()).kind in ("progress", "text"):
                yield event
            if event.kind == "error":
                with (
                    self.image.naming(),
                    (self.examples_in or self.image).naming(),
                    (self.before or self.image).naming(),
                ):
                    raise event.value
            yield event
        finally:
            self.cancelled = True

    @property
    def examples_key(self) -> tuple[object, ...]:
        version = (self.examples_in or self.image).file.version
        return (self.examples, version, self.segments) if self.examples else ()

    def goes_with(self, other: "Ticket") -> bool:
        mine, theirs = (
            (
                ticket.image.file.path,
                ticket.image.file.version,
                ticket.examples_key,
                ticket.corrected,
                ticket.before,
            )
            for ticket in (self, other)
        )
        return mine == theirs and all(
            ticket.asks and not (ticket.alone or ticket.zones) for ticket in (self, other)
        )


class Worker:
    def __init__(self, engine: Lookdown, bands: Sequence[int] | None, depth: int) -> None:
        self._engine, self._pictures, self._depth = copy.copy(engine), OpenPictures(bands), depth
        self._engine.progress = self._progress
        self._by_example: tuple[tuple[object, ...], Lookdown] = ((), self._engine)
        self._since: tuple[object, Lookdown] = (None, self._engine)
        self._waiting: list[Ticket] = []
        self._running: list[Ticket] = []
        self._changed, self._stopping = threading.Condition(), False
        self._thread = threading.Thread(target=self._work, name="models", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self._thread.join()

    @property
    def load(self) -> int:
        return sum(not ticket.cancelled for ticket in (*self._running, *self._waiting))

    @property
    def has_room(self) -> bool:
        return sum(not ticket.cancelled for ticket in self._waiting) < self._depth

    def submit(self, ticket: Ticket) -> None:
        with self._changed:
            self._waiting = [other for other in self._waiting if not other.cancelled]
            if not self.has_room:
                raise Refusal(
                    429, f"{self._depth} requests are waiting already, which is the limit; try again"
                )
            if self.load:
                ticket.tell(Event("progress", {"what": "Waiting for other questions", "done": 0, "total": 0}))
            self._waiting.append(ticket)
            self._changed.notify()

    def _work(self) -> None:
        expected = 1
        while self._take(expected):
            expected = len(self._running)
            self._run(self._running)
            self._running = []

    def _take(self, expected: int) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._stopping)
            while len(self._waiting) < expected and self._changed.wait(_GATHER_SECONDS):
                pass
            taken: list[Ticket] = []
            waiting = [ticket for ticket in self._waiting if not ticket.cancelled]
            for ticket in waiting:
                room = _MOST_ASKS - sum(len(one.asks) for one in taken)
                if not taken or (ticket.goes_with(taken[0]) and len(ticket.asks) <= room):
                    taken.append(ticket)
            self._running, self._waiting = taken, [ticket for ticket in waiting if ticket not in taken]
            return not self._stopping

    def _run(self, tickets: list[Ticket]) -> None:
        try:
            for ticket, results in zip(tickets, self._results(tickets) if tickets else (), strict=True):
                ticket.tell(Event("results", [_as_known(result, ticket.image) for result in results]))
        except Cancelled:
            pass
        except Exception as error:
            if len(tickets) == 1:
                return tickets[0].tell(Event("error", error))
            # One client's mistake must neither fail nor reach the others.
            with self._changed:
                for ticket in tickets:
                    ticket.alone = True
                self._waiting[:0] = tickets

    def _results(self, tickets: list[Ticket]) -> list[list[Findings]]:
        first = tickets[0]
        engine = self._engine_for(first)
        with self._pictures.using(first.image.file) as picture:
            for ticket in tickets:
                ticket.searched = picture.clip(ticket.region)
            if first.work:
                return [[first.work(engine, picture)]]
            if first.segments:
                return [[*engine.segment(picture, first.classes, first.region, first.zones)]]
            if not first.asks:
                return [
                    engine.detect_within(picture, first.zones, first.classes, first.min_score, first.region)
                ]
            asks = [self._watched(ask, ticket) for ticket in tickets for ask in ticket.asks]
            answers = iter(engine.ask(picture, asks, within=first.zones, corrected=first.corrected))
        return [list(islice(answers, len(ticket.asks) * max(1, len(ticket.zones)))) for ticket in tickets]

    def _engine_for(self, ticket: Ticket) -> Lookdown:
        if (
            earlier := ticket.before and (ticket.before.file.path, ticket.before.file.version)
        ) != self._since[0]:
            self._since = earlier, self._engine.since(earlier[0]) if earlier else self._engine
            self._by_example = (), self._engine
        if not ticket.examples:
            return self._since[1]
        if self._by_example[0] != ticket.examples_key:
            self._progress("Looking at the examples", 0, 0)
            with self._pictures.using((ticket.examples_in or ticket.image).file) as picture:
                like = self._since[1].like_ground if ticket.segments else self._since[1].like
                self._by_example = ticket.examples_key, like(picture, ticket.examples)
        return self._by_example[1]

    def _watched(self, ask: Ask, ticket: Ticket) -> Ask:
        def on_text(text: str) -> None:
            self._stop_if_unwanted()
            ticket.tell(Event("text", text))

        return replace(ask, on_text=on_text) if ticket.streams_text else ask

    def _progress(self, what: str, done: int, total: int) -> None:
        self._stop_if_unwanted()
        for ticket in self._running:
            ticket.tell(Event("progress", {"what": what, "done": done, "total": total}))

    def _stop_if_unwanted(self) -> None:
        if self._stopping or all(ticket.cancelled for ticket in self._running):
            raise Cancelled


def _as_known(result: Findings, image: Shown) -> Findings:
    note, error = (text and image.in_own_words(text) for text in (result.note, result.error))
    return replace(result, image=image.name, note=note, error=error)
