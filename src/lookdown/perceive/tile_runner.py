"""Lets the command that is running take over the tiles of a picture, to save and spread them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from lookdown.imagery import Picture

Tile = TypeVar("Tile")
Result = TypeVar("Result")
TileWork = Callable[[Picture, Any, Tile], Result]
"""Gets the picture, a model or detector, and a tile. It is a dataclass, so it can be sent and told apart."""
TileRunner = Callable[[Picture, Any, TileWork, Sequence[Any], Any], AbstractContextManager[Callable]]

_runner: ContextVar[TileRunner | None] = ContextVar("runner", default=None)


def tile_results(
    picture: Picture, looker: Any, work: TileWork[Tile, Result], tiles: Sequence[Tile], kind: type[Result]
) -> AbstractContextManager[Callable[[Tile], Result]]:
    """Gives the function from one of `tiles` to its result. Call it in their order, and skip any you like."""
    if (runner := _runner.get()) and len(tiles) > 1:
        return runner(picture, looker, work, tiles, kind)
    return nullcontext(partial(work, picture, looker))


@contextmanager
def tiles_run_by(runner: TileRunner) -> Iterator[None]:
    token = _runner.set(runner)
    try:
        yield
    finally:
        _runner.reset(token)
