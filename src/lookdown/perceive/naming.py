"""Finds things whose name no detector knows: a general model says which group of look-alikes they are."""

import math
from collections.abc import Iterator, Sequence
from itertools import cycle, product
from statistics import fmean, median
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.special import logit

from lookdown.core.boxes import Box, corners, ious
from lookdown.core.prompts import Prompt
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
_USUAL_YES, _CONVINCING = 1.0, 3.0


class Named(NamedTuple):
    groups: tuple[Group, ...]
    """The likeliest first."""
    examples: tuple[Box, ...]
    """None unless a group convinces."""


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
    kept: list = []
    for group in sorted(found, key=lambda group: -group.strength):
        others = corners([box for other in kept for box in other.boxes])
        is_new = 2 * (ious(corners(group.boxes), others).max(1, initial=0) < 0.5).sum() > len(group.boxes)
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
    if not groups:
        return Named((), ())
    rivals = [one for one in _RIVALS if not (EVERYDAY.is_a(name, one) or EVERYDAY.is_a(one, name))]
    prompts = [
        Prompt("This is an aerial photo. What is the object in it? Answer with its name.", (name, *rivals)),
        yes_or_no_prompt(f"Is this {with_article(name)} seen from above?"),
    ]

    def look(box: Box) -> tuple[float, float]:
        """As logits: how far the name leads the other names, and a yes leads a no."""
        which, whether = model.answer(_close_up(viewing.picture, box, model.input_side), prompts)
        chances = which.probabilities or {which.text: 0.8}
        lead = math.log(chances.get(name, 0) + 1e-4) - math.log(
            max(chances.get(one, 0) for one in rivals) + 1e-4
        )
        return lead, float(logit(np.clip(chance_of_yes(whether), 1e-3, 1 - 1e-3)))

    looks = []
    for done, group in enumerate(groups):
        viewing.progress(f"Asking which are {plural(name)}", done, len(groups))
        looks.append([look(group[0])])
    # It says yes to some names whatever it is shown, so a yes counts against those of the other groups.
    usual = min(median(each[0][1] for each in looks), _USUAL_YES)

    def evidence(number: int) -> float:
        return fmean(lead + yes - usual for lead, yes in looks[number])

    for number in sorted(range(len(groups)), key=evidence, reverse=True)[:_LOOKED_AT_AGAIN]:
        if evidence(number) > 0:
            looks[number] += map(look, groups[number][1:_LOOKS])
    order = sorted(range(len(groups)), key=evidence, reverse=True)
    chosen = [number for number in order[:_LOOKED_AT_AGAIN] if evidence(number) > _CONVINCING]
    return Named(tuple(groups[n] for n in order), tuple(box for n in chosen for box in groups[n]))
