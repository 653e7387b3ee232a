"""Has a general model look at what a detector found, and at what it may have missed."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from PIL import Image, ImageDraw

from lookdown.core.boxes import Box, Detection
from lookdown.core.filters import COLOURS, Class
from lookdown.core.prompts import Prompt
from lookdown.core.queries import Exists
from lookdown.language.choices import yes_or_no_prompt
from lookdown.language.writing import question_for_a_model
from lookdown.models.protocols import Model
from lookdown.perceive.tile_runner import Viewing
from lookdown.perceive.tile_search import chance_of_yes, search_tiles

TILES_CHECKED = 4


class SecondOpinion:
    def __init__(self, model: Model, viewing: Viewing) -> None:
        self.model, self._viewing = model, viewing
        self.look_for_more, self.chance_real = cache(self._look_for_more), cache(self._chance_real)
        self._colours: dict[Detection, dict[str, float]] = {}

    def colours(self, things: Sequence[Detection]) -> list[dict[str, float]]:
        """For each, the chance of each colour; empty if the model failed."""
        new = [found for found in things if found not in self._colours]
        for done, found in enumerate(new, 1):
            prompt = Prompt(f"Answer in one word. What color is the {found.label}?", COLOURS)
            (reply,) = self.model.answer(self._around(found.box, 0.1, 2), [prompt])
            self._colours[found] = {} if reply.error else reply.probabilities or {reply.text: 0.5}
            self._viewing.progress("Checking colours", done, len(new))
        return [self._colours[found] for found in things]

    def _look_for_more(
        self, name: str, counted: tuple[Detection, ...], hints: tuple[Detection, ...]
    ) -> Detection:
        """Where, and with what chance, a `name` is still to be seen once the counted ones are painted over.

        In a mosaic it also looks at the tiles with the most `hints`: boxes that were not counted.
        """
        picture, region = self._viewing.shown, self._viewing.region
        grid = search_tiles(region)
        centres = np.array([hint.box.centre for hint in hints]).reshape(-1, 2)
        busy = {tile: int(((centres >= tile[:2]) & (centres < tile[2:])).all(1).sum()) for tile in grid}
        likely = [tile for tile in sorted(grid, key=lambda tile: -busy[tile])[:TILES_CHECKED] if busy[tile]]
        best = Detection(region, name, 0.0)
        for part in (*likely, region):
            view = _painted_over(picture.view(part, self.model.input_side), part, counted)
            best = max(best, Detection(part, name, self._chance_seen(view, name)), key=lambda one: one.score)
            if best.score > 0.5:
                break
        return best

    def _chance_real(self, found: Detection, name: str) -> float:
        """That there is a `name` at the box."""
        return self._chance_seen(self._around(found.box, 1.5, 48), name)

    def _chance_seen(self, view: Image.Image, name: str) -> float:
        (reply,) = self.model.answer(view, [yes_or_no_prompt(question_for_a_model(Exists(Class(name))))])
        return chance_of_yes(reply)

    def _around(self, box: Box, share: float, least: float) -> Image.Image:
        margin = max(least, share * max(box.width, box.height))
        around = Box(box.x1 - margin, box.y1 - margin, box.x2 + margin, box.y2 + margin)
        return self._viewing.picture.read(around, self.model.input_side).image


def _painted_over(view: Image.Image, region: Box, detections: Sequence[Detection]) -> Image.Image:
    """Each box in the colour of the ground around it."""
    pixels, painted = np.asarray(view), view.copy()
    pen, scale = ImageDraw.Draw(painted), view.width / region.width
    for box in filter(None, (found.box.within(region) for found in detections)):
        x1, y1, x2, y2 = ((np.array(box) - region[:2] * 2) * scale).astype(int).tolist()
        near = pixels[max(0, y1 - 8) : y2 + 9, max(0, x1 - 8) : x2 + 9]
        ground = np.median(np.concatenate([near[0], near[-1], near[:, 0], near[:, -1]]), axis=0)
        pen.rectangle((x1 - 2, y1 - 2, x2 + 3, y2 + 3), fill=tuple(ground.astype(int).tolist()))
    return painted
