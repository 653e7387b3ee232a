"""Has a general model search a mosaic tile by tile, so that a yes says where."""

from collections.abc import Sequence
from dataclasses import dataclass

from lookdown.core.boxes import Box
from lookdown.core.prompts import Prompt, Reply
from lookdown.imagery import Picture
from lookdown.models.protocols import Model
from lookdown.perceive.tile_runner import Viewing, run_here
from lookdown.perceive.tiling import OVERLAP, tiles

MOSAIC_SIDE = 2048
SEARCH_TILE = 1024


def chance_of_yes(reply: Reply) -> float:
    """A model that gives no probabilities is never taken as sure."""
    return 0.5 if reply.error else reply.probabilities.get("yes", 0.8 if reply.text == "yes" else 0.2)


def search_tiles(region: Box) -> list[Box]:
    """The parts of a region that is too large to judge from one reduced view; none for a smaller one."""
    is_mosaic = max(region.width, region.height) >= MOSAIC_SIDE
    return tiles(region, SEARCH_TILE, SEARCH_TILE * OVERLAP / 2) if is_mosaic else []


def search(model: Model, viewing: Viewing, prompts: Sequence[Prompt]) -> list[dict[Box, float]]:
    """Each prompt's chance of a yes in each tile of a mosaic."""
    chances: list[dict[Box, float]] = [{} for _ in prompts]
    grid, work = search_tiles(viewing.region), _Searching(tuple(prompts))
    run_tiles = viewing.run_tiles if viewing.zone is None else run_here  # other processes know no zone
    with run_tiles(viewing.shown, model, work, grid, list[float]) as chances_in:
        for done, tile in enumerate(grid, 1):
            for by_tile, chance in zip(chances, chances_in(tile), strict=False):
                by_tile[tile] = chance
            viewing.progress("Searching", done, len(grid))
    return chances


@dataclass(frozen=True, slots=True)
class _Searching:
    prompts: tuple[Prompt, ...]

    def __call__(self, picture: Picture, model: Model, tile: Box) -> list[float]:
        """Empty for a blank tile."""
        window = picture.read(tile, model.input_side)
        return [] if window.blank else list(map(chance_of_yes, model.answer(window.image, self.prompts)))
