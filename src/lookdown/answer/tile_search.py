"""Has a general model search a mosaic tile by tile, so that a yes says where."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from lookdown.answer.verdicts import Verdict
from lookdown.core.boxes import Box, Detection
from lookdown.core.progress import Progress
from lookdown.core.prompts import Prompt, Reply
from lookdown.imagery import Picture
from lookdown.models.protocols import Model
from lookdown.perceive.tile_runner import tile_results
from lookdown.perceive.tiling import OVERLAP, tiles

MOSAIC_SIDE = 2048
SEARCH_TILE = 1024
SURE_OF_A_TILE = 0.8
"""Stricter than one half, since among many tiles some say a weak yes by chance."""


def chance_of_yes(reply: Reply) -> float:
    return 0.5 if reply.error else reply.probabilities.get("yes", float(reply.text == "yes"))


def search_tiles(region: Box) -> list[Box]:
    """The parts of a region that is too large to judge from one reduced view; none for a smaller one."""
    is_mosaic = max(region.width, region.height) >= MOSAIC_SIDE
    return tiles(region, SEARCH_TILE, SEARCH_TILE * OVERLAP / 2) if is_mosaic else []


def search(
    model: Model, picture: Picture, region: Box, prompts: Sequence[Prompt], progress: Progress
) -> list[dict[Box, float]]:
    """Each prompt's chance of a yes in each tile of a mosaic."""
    chances: list[dict[Box, float]] = [{} for _ in prompts]
    grid = search_tiles(region)
    with tile_results(picture, model, _Searching(tuple(prompts)), grid, list[float]) as chances_in:
        for done, tile in enumerate(grid, 1):
            for by_tile, chance in zip(chances, chances_in(tile), strict=False):
                by_tile[tile] = chance
            progress("Searching", done, len(grid))
    return chances


@dataclass(frozen=True, slots=True)
class _Searching:
    prompts: tuple[Prompt, ...]

    def __call__(self, picture: Picture, model: Model, tile: Box) -> list[float]:
        """Empty for a blank tile."""
        window = picture.read(tile, model.input_side)
        return [] if window.blank else list(map(chance_of_yes, model.answer(window.image, self.prompts)))


def with_places(overall: Verdict, label: str, region: Box, chances: dict[Box, float]) -> Verdict:
    if not chances:
        return overall
    best = max(chances.values())
    if best < SURE_OF_A_TILE and overall.text == "no":
        if best < 0.5:
            return overall
        return replace(overall, confidence=1 - best, doubts=("Some parts of the image may show it.",))
    if best <= 0.5:
        whole = Detection(region, label, overall.confidence or 1.0)
        return replace(overall, boxes=(whole,), doubts=("No single part of the image shows it.",))
    ranked = sorted(chances, key=chances.__getitem__, reverse=True)
    places = tuple(
        Detection(tile, label, chances[tile]) for tile in ranked if chances[tile] >= min(best, SURE_OF_A_TILE)
    )
    doubts = overall.doubts if best < SURE_OF_A_TILE else ()
    if overall.text == "no":
        doubts = ("It shows only close up, in the parts marked: look at them.",)
    remark = "The boxes are the parts of the image that show it, not single objects."
    return Verdict("yes", best, overall.model, doubts, (remark,), places)
