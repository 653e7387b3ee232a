"""Finds things whose name no detector knows: a general model says which group of look-alikes they are."""

import math
from collections.abc import Iterator, Sequence
from itertools import cycle, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lookdown.core.boxes import Box, areas, corners, intersections
from lookdown.imagery import Picture
from lookdown.language.categories import EVERYDAY
from lookdown.language.choices import yes_or_no_prompt
from lookdown.language.nouns import plural, with_article
from lookdown.models.protocols import Model
from lookdown.perceive.tile_runner import Viewing
from lookdown.perceive.tile_search import chance_of_yes

Group = tuple[Box, ...]
_VIEW, _SMALLEST_VIEW, _MOST_ENLARGED = 900, 200, 0.5
_FINEST_METRES, _CLOSER_VIEWS = 0.04, 3
_GROUPS, _OF_A_KNOWN_CLASS = 8, 2
_MARGIN = 0.5
"""Of ground around an object that is shown, as a share of its length."""
_RIVALS = (
    *("car", "bus", "house", "tree", "road", "boat"),
    *("airplane", "storage tank", "tennis court", "baseball field"),
)
_LOOKED_AT_AGAIN, _LOOKS = 3, 3
_USUAL, _RIVALRY, _CONVINCING = -1.0, 0.6, 1.8
"""In logits of a yes. One look at a wrong group convinces about once in a hundred."""


class Named(NamedTuple):
    groups: tuple[Group, ...]
    """The likeliest first."""
    examples: tuple[Box, ...]
    """Empty unless a group convinces."""


def groups_of(viewing: Viewing) -> list[Group]:
    """The clearest, of things of any size."""
    from lookdown.models.detectors.look_alike_groups import groups_in

    views, found = list(_views(viewing.picture, viewing.region)), []
    for done, (part, reduction) in enumerate(views):
        viewing.progress("Looking for things that are alike", done, len(views))
        window = viewing.picture.read(part, max(1, round(max(part.width, part.height) / reduction)), True)
        for group in () if window.blank else groups_in(window):
            boxes = corners(group.boxes) * part.width / window.image.width + part[:2] * 2
            inside = (Box(*box).within(part) for box in boxes.round().tolist())
            found.append(group._replace(boxes=[box for box in inside if box]))
    kept = found[:0]
    for group in sorted(found, key=lambda group: -group.strength):
        others = corners([box for other in kept for box in other.boxes])
        own = corners(group.boxes)
        # It is not new if it boxes the same things more loosely, or their parts.
        whole = np.minimum(areas(own)[:, None], np.maximum(areas(others), areas(own)[:, None] / 3))
        is_new = 2 * ((intersections(own, others) / whole).max(1, initial=0) < 0.6).sum() > len(own)
        # Trees would else take every place.
        if is_new and not (
            group.known and sum(one.known == group.known for one in kept) >= _OF_A_KNOWN_CLASS
        ):
            kept.append(group)
    return [tuple(group.boxes) for group in kept[:_GROUPS]]


def _views(picture: Picture, region: Box) -> Iterator[tuple[Box, float]]:
    """With their reductions: all of it from further and further off, and its middle from close by."""
    longest = max(region.width, region.height)
    whole = max(_MOST_ENLARGED, longest / _VIEW)
    for reduction in (whole, 2 * whole, 4 * whole):
        if reduction == whole or longest / reduction >= _SMALLEST_VIEW:
            yield region, reduction
    finest, (x, y) = max(0.7, _FINEST_METRES / (picture.resolution or math.inf)), region.centre
    steps = min(_CLOSER_VIEWS, max(0, round(math.log2(whole / finest))))
    for reduction in np.geomspace(whole, finest, steps + 1)[1:].tolist():
        half = _VIEW * reduction / 2
        yield picture.clip(Box(x - half, y - half, x + half, y + half).within(region)), reduction


def sheet_of(picture: Picture, group: Sequence[Box], side: int) -> Image.Image:
    """Four close-ups in one square."""
    sheet, half = Image.new("RGB", (side, side)), side // 2
    for (top, left), box in zip(product((0, half), repeat=2), cycle(group)):
        sheet.paste(_close_up(picture, box, half), (left, top))
    return sheet


def _close_up(picture: Picture, box: Box, side: int) -> Image.Image:
    reach = max(box.width, box.height) * (0.5 + _MARGIN)
    x, y = (max(reach, min(at, end - reach)) for at, end in zip(box.centre, picture.size, strict=True))
    return picture.read(Box(x - reach, y - reach, x + reach, y + reach), side, enlarge=True).image


def named(viewing: Viewing, groups: Sequence[Group], model: Model, name: str) -> Named:
    """One look at each group, and more at those that lead, since one look is noisy."""
    from scipy.special import logit

    if not groups:
        return Named((), ())
    rivals = [one for one in _RIVALS if not (EVERYDAY.is_a(name, one) or EVERYDAY.is_a(one, name))]
    prompts = [yes_or_no_prompt(f"Is this {with_article(one)} seen from above?") for one in (name, *rivals)]

    def look(box: Box) -> NDArray[np.float64]:
        replies = model.answer(_close_up(viewing.picture, box, model.input_side), prompts)
        return logit(np.clip([*map(chance_of_yes, replies)], 1e-3, 1 - 1e-3))

    looks = []
    for done, group in enumerate(groups):
        viewing.progress(f"Asking which are {plural(name)}", done, len(groups))
        looks.append([look(group[0])])
    # It leans to yes for some names whatever it is shown, so each counts against that name's other answers.
    usual = np.median([*(each[0] for each in looks), *np.full((3, len(prompts)), _USUAL)], axis=0)

    def evidence(number: int) -> float:
        own, *others = np.mean(looks[number], axis=0) - usual
        return float(own - _RIVALRY * max(0, *others))

    for number in sorted(range(len(groups)), key=evidence, reverse=True)[:_LOOKED_AT_AGAIN]:
        viewing.progress(f"Looking again at the likeliest {plural(name)}", 0, 0)
        if evidence(number) > 0:
            looks[number] += map(look, groups[number][1:_LOOKS])
    order = sorted(range(len(groups)), key=evidence, reverse=True)
    enough = max(_CONVINCING, evidence(order[0]) - 1)
    chosen = [
        n for n in order[:_LOOKED_AT_AGAIN] if evidence(n) >= enough and np.mean(looks[n], axis=0)[0] > 0
    ]
    sizes = [np.median(areas(corners(groups[n]))) for n in chosen]
    chosen = [n for n, size in zip(chosen, sizes, strict=True) if 1 / 4 < size / sizes[0] < 4]
    return Named(tuple(groups[n] for n in order), tuple(box for n in chosen for box in groups[n]))
