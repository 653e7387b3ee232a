"""Adds up the ground cover of a survey. Ground that several pictures show counts once, as their mean."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from lookdown.core.answers import Answer, ClassCover, Cover, Findings
from lookdown.core.boxes import Box
from lookdown.core.masks import MISSING, Mask, pixel_centres
from lookdown.imagery.georeference import Floats
from lookdown.perceive.alignment.layout import Layout
from lookdown.perceive.alignment.places import Place

_CELLS, _SAMPLES = 128, 4
"""Along each side of a picture, and of a cell."""


def is_of_cover(result: Findings) -> bool:
    if isinstance(result, Answer):
        return bool(
            result.mask and not result.boxes and result.unit in ("%", "m2") and len(result.mask.classes) == 1
        )
    return isinstance(result, Cover) and result.mask is not None


def over_the_ground(results: Sequence[Findings], layout: Layout) -> tuple[ClassCover, ...]:
    masks = {number: one.mask for number, one in enumerate(results) if one.mask and is_of_cover(one)}
    labels = list(dict.fromkeys(label for mask in masks.values() for label in mask.classes))

    @lru_cache(2000)
    def has_data(number: int) -> NDArray[np.bool_]:
        return masks[number].read(size=(_CELLS, _CELLS)) != MISSING

    sums, whole, known = np.zeros((len(labels), 3)), 0.0, set[str]()
    for number, mask in masks.items():
        place, views = layout.places[number], np.ones(_CELLS**2)
        centres = np.stack(np.meshgrid(*pixel_centres(Box(0, 0, *mask.size), (_CELLS, _CELLS))), -1).reshape(
            -1, 2
        )
        spots = place.to_plane(centres)
        for other in (other for other in layout.neighbours[number] if other in masks):
            cells = layout.places[other].to_pixels(spots) / masks[other].size * _CELLS
            inside = ((cells >= 0) & (cells < _CELLS)).all(1)
            views[inside] += has_data(other)[*cells[inside].astype(int).T[::-1]]
        weights, numbers = _cell_areas(place, centres, spots) / views, _by_cell(mask)
        whole += (own := float(weights @ (numbers != MISSING).mean(1)))
        for class_number, label in enumerate(mask.classes, 1):
            if errors := _errors(results[number], label):
                area = weights @ (numbers == class_number).mean(1)
                sums[labels.index(label)] += area + own * np.array([errors[0], 0, errors[1]])
                known.add(label)
    is_placed, totals = all(layout.places[number].origin for number in masks), []
    unsure = any(result.unsure for result in results)
    for label, (low, area, high) in zip(labels, sums.clip(0, whole).tolist(), strict=True):
        cover = ClassCover(label, 100 * area / whole, (100 * low / whole, 100 * high / whole), unsure=unsure)
        cover = cover._replace(area=area, area_range=(low, high)) if is_placed else cover
        totals.append(cover if label in known else ClassCover(label))
    return tuple(totals)


def _by_cell(mask: Mask) -> NDArray[np.uint8]:
    numbers = mask.read(size=(_CELLS * _SAMPLES,) * 2).reshape(_CELLS, _SAMPLES, _CELLS, _SAMPLES)
    return numbers.swapaxes(1, 2).reshape(_CELLS**2, -1)


def _cell_areas(place: Place, centres: Floats, spots: Floats) -> Floats:
    across, down = (place.to_plane(centres + step) - spots for step in np.eye(2))
    return abs(across[:, 0] * down[:, 1] - across[:, 1] * down[:, 0]) * np.prod(place.shot.size) / _CELLS**2


def _errors(result: Findings, label: str) -> tuple[float, float] | None:
    """How far the picture's share may be too high and too low. None if it has no figure for the class."""
    if isinstance(result, Cover):
        own = next((one for one in result.classes if one.label == label and one.range), None)
        return own and ((own.range[0] - own.share) / 100, (own.range[1] - own.share) / 100)  # type: ignore[index,operator]
    assert isinstance(result, Answer) and result.mask
    numbers, (low, high), value = _by_cell(result.mask), result.range or (0, 0), result.value or 0
    whole = (
        100 if result.unit == "%" else value / max((numbers == 1).sum() / (numbers != MISSING).sum(), 1e-9)
    )
    return ((low - value) / whole, (high - value) / whole) if result.range and whole else (0, 0)
