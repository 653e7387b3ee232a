"""Lets the command that is running take over the tiles of a picture, to save and spread them."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import shapely

from lookdown.core.boxes import Box
from lookdown.core.progress import Progress, quiet
from lookdown.imagery import Picture
from lookdown.imagery.zones import ZonedPicture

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
    zone: shapely.Geometry | None = None
    """Only the tiles that touch it are scanned, and only the things whose centres lie in it are kept."""

    @cached_property
    def shown(self) -> Picture:
        """What a general model sees. A detector sees past the edge, so that things on it stay whole."""
        return self.picture if self.zone is None else ZonedPicture(self.picture, self.zone)
