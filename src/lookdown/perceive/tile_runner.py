"""Lets the command that is running take over the tiles of a picture, to save and spread them."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

from lookdown.core.boxes import Box
from lookdown.core.progress import Progress, quiet
from lookdown.imagery import Picture

TileWork = Callable[[Picture, Any, Any], Any]
"""Gets the picture, a model or detector, and a tile. It is a dataclass, so it can be sent and told apart."""
TileRunner = Callable[[Picture, Any, TileWork, Sequence[Any], Any], AbstractContextManager[Callable]]
"""Gets the picture, a model or detector, the work, the tiles and the type of a result. Gives the function
from a tile to its result, to be called in their order, for as many as are needed."""


def run_here(picture: Picture, looker: Any, work: TileWork, *_: Any) -> AbstractContextManager[Callable]:
    return nullcontext(partial(work, picture, looker))


@dataclass(frozen=True)
class Viewing:
    """The part of a picture that is being looked at, and how long work on it is run and reported."""

    picture: Picture
    region: Box
    progress: Progress = quiet
    run_tiles: TileRunner = run_here
