"""Has the general model check a detector that was not trained for the view from above."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from lookdown.answer.prompting import yes_or_no
from lookdown.answer.subjects import COLOURS
from lookdown.answer.tile_search import chance_of_yes, search_tiles
from lookdown.core.boxes import Box, Detection
from lookdown.core.prompts import Prompt, Reply
from lookdown.imagery import Picture
from lookdown.models.protocols import Model

TILES_CHECKED = 4


def look_for_more(
    model: Model,
    picture: Picture,
    region: Box,
    name: str,
    counted: Sequence[Detection],
    hints: Sequence[Detection],
) -> Detection:
    """Where, and with what chance, a `name` is still to be seen once the counted ones are painted over.

    In a mosaic it also looks at the tiles with the most `hints`: boxes that were not counted.
    """
    grid = search_tiles(region)
    centres = np.array([hint.box.centre for hint in hints]).reshape(-1, 2)
    busy = {tile: int(((centres >= tile[:2]) & (centres < tile[2:])).all(1).sum()) for tile in grid}
    likely = [tile for tile in sorted(grid, key=lambda tile: -busy[tile])[:TILES_CHECKED] if busy[tile]]
    best = Detection(region, name, 0.0)
    for part in (*likely, region):
        view = _painted_over(picture.read(part, model.input_side).image, part, counted)
        best = max(
            best, Detection(part, name, _chance_seen(model, view, name)), key=lambda found: found.score
        )
        if best.score > 0.5:
            break
    return best


def sees_well(model: Model, picture: Picture, region: Box) -> bool:
    """Not if small things are lost in its reduced view, nor in grey, which may be thermal."""
    if max(region.width, region.height) > 2 * model.input_side:
        return False
    pixels = np.asarray(picture.read(region, 64).image)
    return bool(np.ptp(pixels, axis=-1).mean() > 2)


def chance_real(model: Model, picture: Picture, found: Detection, name: str) -> float:
    """That there is a `name` at the box."""
    return _chance_seen(model, _around(picture, found.box, 1.5, 48, model.input_side), name)


def colour_of(model: Model, picture: Picture, found: Detection) -> Reply:
    crop = _around(picture, found.box, 0.1, 2, model.input_side)
    return model.answer(crop, [Prompt(f"Answer in one word. What color is the {found.label}?", COLOURS)])[0]


def _chance_seen(model: Model, view: Image.Image, name: str) -> float:
    article = "an" if name[0] in "aeiou" else "a"
    (reply,) = model.answer(view, [yes_or_no(f"Is there {article} {name} in this image?")])
    return chance_of_yes(reply)


def _around(picture: Picture, box: Box, share: float, least: float, side: int) -> Image.Image:
    margin = max(least, share * max(box.width, box.height))
    return picture.read(Box(box.x1 - margin, box.y1 - margin, box.x2 + margin, box.y2 + margin), side).image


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
