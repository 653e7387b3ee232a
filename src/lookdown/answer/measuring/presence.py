"""Whether a thing is there, and whether all such things are so. A general model is asked only about one
thing at a time, and never about an absence."""

from dataclasses import replace

import numpy as np

from lookdown.answer import levels
from lookdown.answer.measuring.facts import placed
from lookdown.answer.measuring.filtering import CENTRE, Match, part_towards
from lookdown.answer.measuring.logic import negation, truth
from lookdown.answer.measuring.selection import TOO_DENSE, Selection, can_find
from lookdown.answer.measuring.sources import Sources
from lookdown.answer.verdicts import CannotTell, Verdict
from lookdown.core.answers import Ask
from lookdown.core.boxes import Box
from lookdown.core.filters import (
    ANYTHING,
    COMPASS,
    DIRECTIONS,
    And,
    Class,
    Filter,
    Not,
    The,
    Within,
    all_of,
    conjuncts,
    kinds_in,
)
from lookdown.core.queries import Every, Exists, walk
from lookdown.core.units import Amount
from lookdown.language.nouns import plural
from lookdown.language.writing import question_for_a_model, things_in_words
from lookdown.perceive.second_opinion import SecondOpinion

_CROPS_CHECKED = 2
_FAINTLY = "No box is clear enough to settle it."


def exists(sources: Sources, things: Filter) -> Verdict:
    if sources.models.has_model and not can_find(sources, things):
        return _by_eye(sources, things)
    selection = Selection.of(sources, things)
    match = selection.match
    if (
        selection.filtering.not_applied
        and sources.models.has_model
        and (match.likely.any() or selection.checker)
    ):
        return _by_eye(sources, things)
    if not match.likely.any():
        return _not_found(selection, things)
    found = selection.as_found()
    verdict = replace(truth(found, True), doubts=tuple(one for one in found.doubts if one != TOO_DENSE))
    best, layer = max(box.score for box in found.boxes), selection.filtering.layer
    is_plain = layer.from_above and layer.slack == 1 and best >= levels.PLAINLY_THERE and match.surely.any()
    if not is_plain and selection.checker:
        return _checked(verdict, selection, selection.checker, things)
    verdict = verdict.doubted(*[_FAINTLY] * bool(layer.slack and not is_plain))
    verdict = verdict.doubted(*found.spread * (not match.surely.any()))
    return replace(verdict, confidence=min(best, 0.65) if verdict.doubts else best)


def every(sources: Sources, query: Every) -> Verdict:
    things, condition = query.of, query.condition
    selection = Selection.of(sources, things, condition) if can_find(sources, things) else None
    if selection:
        match = selection.match
        holding = match & selection.filtering.test(And((condition,)), match.likely)
        failing = Match(
            match.surely & ~holding.possibly, match.likely & ~holding.likely, match.possibly & ~holding.surely
        )
    if not selection or (sources.models.has_model and selection.filtering.not_applied):
        _refuse_measures(sources, query)
        if isinstance(condition, Not):
            return negation(
                exists(sources, all_of([things.of if isinstance(things, The) else things, condition.part]))
            )
        return sources.opinions(Ask(question_for_a_model(query)))[0]
    if not match.likely.any():
        raise CannotTell(f"None were found of: {things_in_words(things)}.", selection.as_found().model)
    exceptions = selection.counted(failing)
    verdict = replace(truth(exceptions, not failing.likely.any()), boxes=selection.as_found().boxes)
    settled = failing.surely.any() or (holding.surely.any() and not failing.possibly.any())
    return verdict if settled else verdict.doubted(*exceptions.spread or selection.as_found().spread)


def _not_found(selection: Selection, things: Filter) -> Verdict:
    counted, checker = selection.counted(), selection.checker
    if checker and isinstance(things, Class) and things != ANYTHING:
        seen = selection.still_seen(checker, things.name)
        if seen.score > 0.5:
            remark = "The detector found none. The box is where the general model sees one."
            verdict = truth(
                Verdict("", seen.score, checker.model.name, remarks=(remark,), boxes=(seen,)), True
            )
            sources = selection.sources
            alike = sources.filtering(sources.labels.akin_to(things.name)).layer.counted.any()
            level = levels.SURE_YES_AMONG_LOOK_ALIKES if alike else levels.SURE_YES
            return verdict.doubted(*[remark] * (seen.score < level))
    return truth(counted, False).doubted(*counted.spread)


def _checked(verdict: Verdict, selection: Selection, checker: SecondOpinion, things: Filter) -> Verdict:
    name, is_plain = (kinds_in(things)[0], isinstance(things, Class))
    in_view = checker.look_for_more(name, (), ()).score if is_plain else 0.0
    real = 0.0
    for found in verdict.boxes[: 0 if in_view >= levels.SURE_YES else _CROPS_CHECKED]:
        if (real := max(real, checker.chance_real(found, name))) >= levels.CONFIRMS_A_BOX:
            break
    if not is_plain:  # the boxes of the things that place it have had no check
        unchecked = len(selection.names) > 1
        counted = selection.counted() if unchecked else selection.as_found()
        verdict = verdict.doubted(*counted.doubts, *counted.spread * (not selection.match.surely.any()))
    doubt = f"The general model does not clearly take the detector's boxes for {plural(name)}."
    if real < levels.DISPROVES_A_BOX and in_view < 0.5 and not selection.filtering.layer.needs_no_check:
        verdict = replace(truth(verdict, False), model=checker.model.name)
        level = levels.sure_no(checker.model, selection.sources.viewing, detector_agrees=False)
        if is_plain and in_view <= level:
            return replace(verdict, confidence=1 - in_view, boxes=(), remarks=(doubt,))
        return replace(verdict, confidence=0.6, doubts=(doubt,))
    confirmed = in_view >= levels.SURE_YES or real >= levels.CONFIRMS_A_BOX
    verdict = verdict.doubted(*[doubt] * (not confirmed))
    return replace(verdict, confidence=min(max(real, in_view), 0.65 if verdict.doubts else 1))


def _by_eye(sources: Sources, things: Filter) -> Verdict:
    _refuse_measures(sources, things)
    things = things.of if isinstance(things, The) else things
    part = next((one for one in conjuncts(things) if isinstance(one, Within)), None)
    region, doubts = _region_of(sources, part.place) if part else (None, ())
    rest = all_of(one for one in conjuncts(things) if one != part)
    kinds = kinds_in(things)
    plain = Class(kinds[0]) if len(kinds) == 1 and kinds != [ANYTHING.name] else rest
    at_all, as_asked = sources.opinions(
        *(Ask(question_for_a_model(Exists(one)), region=region) for one in (plain, rest))
    )
    is_ruled_out = at_all.value is False and as_asked.value is False and not at_all.doubts
    return (at_all if is_ruled_out else as_asked).doubted(*doubts)


def _refuse_measures(sources: Sources, node: Filter | Every) -> None:
    """Metres and compass points are not to be judged by eye."""
    if not sources.models.has_model or any(isinstance(one, Amount) and one.value for one in walk(node)):
        Selection.of(sources, node.of if isinstance(node, Every) else node)
        raise CannotTell("The detector does not know all of the things that this is measured from.")
    if any(getattr(one, key, None) in COMPASS for one in walk(node) for key in ("place", "side", "by")):
        placed(sources.scene.first, "which way north is")


def _region_of(sources: Sources, place: str | Box) -> tuple[Box, tuple[str, ...]]:
    region = sources.viewing.region
    if isinstance(place, Box) or place == "centre":
        return place if isinstance(place, Box) else region.part(CENTRE), ()
    steps, askew = np.array(DIRECTIONS[place], float), False
    if place in COMPASS:
        georeference, (x, y) = placed(sources.scene.first, "which way north is"), region.centre
        right_and_up = georeference.to_metres(
            np.array([[x + 1, y], [x, y - 1]]), georeference.to_lonlat(x, y)
        )
        turned = np.linalg.solve(right_and_up.T, steps)
        turned /= abs(turned).max()
        steps, askew = turned.round(), bool(abs(turned - turned.round()).max() > 0.15)
        askew |= bool(np.count_nonzero(steps) != np.count_nonzero(DIRECTIONS[place]))
    doubt = f"The picture is turned, so only roughly its {place} was looked at."
    return region.part(part_towards(*steps.tolist())), (doubt,) * askew
