"""The things that a filter picks, and how far they can be trusted. Confidence is worked out here, once."""

from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from lookdown.answer import levels
from lookdown.answer.measuring.count_range import CLOSE_ENOUGH, count_range
from lookdown.answer.measuring.filtering import Filtering, Match, real
from lookdown.answer.measuring.sources import Sources
from lookdown.answer.verdicts import SURE, CannotTell, Verdict
from lookdown.core.boxes import Detection
from lookdown.core.filters import ANYTHING, Class, Filter, kinds_in
from lookdown.core.layers import Layer
from lookdown.core.queries import walk
from lookdown.language.categories import COVER
from lookdown.language.nouns import plural
from lookdown.language.writing import things_in_words
from lookdown.perceive.second_opinion import SecondOpinion

NOT_FROM_ABOVE = (
    "This detector is not known to have learnt from above, where such detectors miss or misname much."
)
TOO_DENSE = "The objects lie too densely for the detector to box them all."
_MARGINS = "On pictures like this, some things get no box and some boxes are wrong."
ADVICE = (
    "Mark a few examples with --like, or name a detector that was trained on such pictures with --detector."
)


def names_in(*nodes: object) -> list[str]:
    return list(dict.fromkeys(one.name for one in walk(nodes) if isinstance(one, Class)))


def can_find(sources: Sources, things: Filter) -> bool:
    if sources.finds_one_kind and len(names_in(things)) > 1:
        return False
    if any(map(sources.too_small, kinds_in(things))):
        return False
    return bool(kinds_in(things)) and all(sources.labels.meaning(name).labels for name in kinds_in(things))


def tally(layer: Layer, match: Match, model: str) -> Verdict:
    """By the detector's own scores alone."""
    count, (low, high) = layer.count(match.likely), count_range(layer, match)
    boxes = tuple(layer.found[layer.once_each(match.likely)])
    others = layer.scores[match.possibly & ~match.likely]
    if count:
        confidence = count / (count + others.sum()) * fmean(found.score for found in boxes)
    else:
        confidence = 1 - others.max(initial=0.05)
    faint = layer.count(match.possibly & ~layer.counted)
    weak = layer.count(match.likely & (layer.scores < SURE))
    unclear = layer.count(match.possibly & ~match.surely & layer.counted & (layer.scores >= SURE))
    reasons = {f"Too faint to count: {faint} more.": faint, f"Counted, but with a low score: {weak}.": weak}
    reasons[f"Of {unclear}, it could not be told for sure whether they fit the question."] = unclear
    spread = tuple(reason for reason, number in reasons.items() if number) or (_MARGINS,)
    spread *= max(count - low, high - count) > CLOSE_ENOUGH * count
    confidence = float(min(confidence, 0.65) if spread else confidence)
    return Verdict(
        str(count),
        confidence,
        layer.finder or model,
        (TOO_DENSE,) * layer.lower_bound,
        (),
        boxes,
        layer.lower_bound,
        value=count,
        range=(low, high),
        spread=spread,
    )


def wide_ranges(layer: Layer) -> list[str]:
    """A sentence with the range of each label whose count is not sure, if there is one."""
    each = {
        label: tally(layer, real(layer) & Match(*[layer.labels == label] * 3), "")
        for label in dict.fromkeys(layer.labels[layer.counted].tolist())
    }
    wide = [
        f"{label} {one.range[0]} to {one.range[1]}" for label, one in each.items() if one.range and one.spread
    ]
    return [f"Likely: {', '.join(wide)}."] * bool(wide)


def unchecked(layer: Layer) -> str:
    return "Finding none does not rule them out." if layer.from_above else NOT_FROM_ABOVE


def weakened(verdict: Verdict, *doubts: str) -> Verdict:
    confidence = verdict.confidence and min(verdict.confidence / 2, 0.45) if doubts else verdict.confidence
    return replace(verdict.doubted(*doubts), confidence=confidence)


@dataclass
class Selection:
    sources: Sources
    filtering: Filtering
    match: Match
    names: list[str]

    @classmethod
    def of(cls, sources: Sources, things: Filter, *also: Filter) -> "Selection":
        """`also` will be tested on the same layer."""
        if reasons := [*filter(None, map(sources.too_small, kinds_in(things)))]:
            raise CannotTell(reasons[0])
        if not can_find(sources, things):
            unknown = [name for name in kinds_in(things) if not sources.labels.meaning(name).labels]
            if not unknown:
                raise CannotTell("The examples are of one kind of thing only: give each its class.")
            lacking = " or ".join(things_in_words(Class(name)) for name in unknown)
            advice = ADVICE if COVER.isdisjoint(unknown) else "Name one that outlines it with --detector."
            raise CannotTell(f"No detector at hand finds {lacking}. {advice}")
        names = [name for name in names_in(things, *also) if sources.labels.meaning(name).labels]
        filtering = sources.filtering(names[:1] if sources.finds_one_kind else names)
        return cls(sources, filtering, filtering.select(things), names)

    @property
    def checker(self) -> SecondOpinion | None:
        """The general model, where the detector needs checking."""
        layer = self.filtering.layer
        return None if layer.from_above and not layer.slack else self.sources.second_opinion

    def as_found(self, match: Match | None = None) -> Verdict:
        """With the doubts about the boxes being right, but not those about their being all."""
        filtering, detector = self.filtering, self.sources.detector
        assert detector
        doubts = [*filtering.doubts, *filtering.layer.all_doubts]
        if filtering.not_applied:
            words = ", ".join(f"'{words}'" for words in dict.fromkeys(filtering.not_applied))
            doubts.insert(0, f"Not applied: {words}.")
        if ANYTHING.name in self.names and detector.labels and not self.sources.by_example:
            doubts.append("Only the classes that the detector knows were looked for.")
        if not (self.filtering.layer.needs_no_check or self.checker):
            doubts.append(unchecked(filtering.layer))
        verdict = weakened(tally(filtering.layer, match or self.match, detector.name), *doubts)
        return filtering.cover.noted_on(verdict) if filtering.cover else verdict

    def counted(self, match: Match | None = None) -> Verdict:
        match, layer = match or self.match, self.filtering.layer
        if self.filtering.layer.needs_no_check or not (checker := self.checker):
            return self.as_found(match)
        doubts = []
        for name in self.names:
            own = np.isin(layer.labels, [*self.sources.labels.meaning(name).labels])
            if doubt := self._check(checker, name, [*layer.found[own & layer.counted]]):
                doubts += [doubt, ADVICE]
            else:  # so what nearly counted is something else, and what barely did is real
                barely = own & layer.counted & (layer.scores < SURE)
                match = Match(
                    match.surely | (barely & match.likely),
                    match.likely,
                    match.possibly & (layer.counted | ~own),
                )
        return weakened(self.as_found(match), *doubts)

    def still_seen(self, checker: SecondOpinion, name: str) -> Detection:
        layer = self.filtering.layer
        counted = np.isin(layer.labels, [*self.sources.labels.meaning(name).labels]) & layer.counted
        return checker.look_for_more(name, tuple(layer.found[counted]), tuple(layer.found[~counted]))

    def _check(self, checker: SecondOpinion, name: str, boxes: list[Detection]) -> str | None:
        """Why the boxes may not be all of this name's things, or not only those."""
        if name == ANYTHING.name:
            return unchecked(self.filtering.layer)
        chance = self.still_seen(checker, name).score
        if chance > 0.5:
            return f"The general model sees {plural(name)} that have no box."
        if chance > levels.sure_no(checker.model, self.sources.viewing, detector_agrees=True):
            return f"Both models can overlook {plural(name)} in a picture like this one."
        if boxes and checker.chance_real(min(boxes, key=lambda one: one.score), name) < levels.CONFIRMS_A_BOX:
            return f"The general model does not take all of the boxes for {plural(name)}."
        return None
