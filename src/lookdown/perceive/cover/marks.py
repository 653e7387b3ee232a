"""Makes a segmenter of the examples that a person marked in a picture."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from lookdown.core.boxes import Box, corners
from lookdown.core.errors import LookdownError
from lookdown.core.examples import MAX_MARKS, Example
from lookdown.imagery import Picture
from lookdown.language.nouns import canonical
from lookdown.models.segmenters.by_example import REST, MarkedSegmenter
from lookdown.models.segmenters.learnt import LearntSegmenter
from lookdown.perceive.cover.views import tile_grid, view_of, zoom_for

_CELLS_A_SIDE, _CELLS_AROUND = 3, 2000


def marked_segmenter(
    picture: Picture, examples: Sequence[Example], starter: LearntSegmenter, unnamed: str
) -> MarkedSegmenter:
    """`unnamed` is the class of the examples that have none."""
    if len(examples) > MAX_MARKS:
        raise LookdownError(f"{len(examples):,} examples are past the limit of {MAX_MARKS}")
    if all(one.counter or canonical(one.name) == REST for one in examples):
        raise LookdownError("no example shows a class: mark one, as in water=10,20,40,35")
    grid, by_tile = tile_grid(picture, starter), defaultdict(list)
    centres = corners(grid).reshape(-1, 2, 2).mean(1)
    for one in examples:
        if not picture.read(box := picture.clip(one.box), 32).valid_share:
            raise LookdownError(
                f"{picture.name}: the example {','.join(map(str, box))} lies where there is no data"
            )
        name = REST if one.counter else canonical(one.name or unnamed)
        by_tile[grid[abs(centres - box.centre).max(1).argmin()]].append((box, name))
    marked, names, around = [], [], []
    for tile, marks in by_tile.items():
        view = view_of(picture, tile, zoom_for(picture, starter))
        assert view
        cells = starter.cells(view).float()
        around.append(cells.flatten(0, 1)[:: max(1, cells[..., 0].numel() * len(by_tile) // _CELLS_AROUND)])
        for box, name in marks:
            marked.append(own := _under(cells, tile, box))
            names += [name] * len(own)
    return MarkedSegmenter(starter, torch.cat(marked), names, torch.cat(around))


def _under(cells: Tensor, tile: Box, box: Box) -> Tensor:
    """A few, spread over the box and clear of its edge."""
    spots = []
    for start, end, origin, span, count in zip(
        box[:2], box[2:], tile[:2], (tile.width, tile.height), cells.shape[1::-1], strict=True
    ):
        steps = int(np.clip((end - start) / span * count // 2, 1, _CELLS_A_SIDE))
        at = start + (np.arange(steps) + 0.5) / steps * (end - start)
        spots.append(np.unique(((at - origin) / span * count).clip(0, count - 1).astype(int)))
    return cells[spots[1]][:, spots[0]].flatten(0, 1)
