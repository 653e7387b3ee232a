"""Counts what a subject stands for in one region, and weighs how far the count can be trusted."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from lookdown.answer.subjects import EXTREMES, Kind, Subject
from lookdown.answer.verdicts import SURE
from lookdown.core.boxes import Box, Detection
from lookdown.core.progress import Progress
from lookdown.core.prompts import Reply
from lookdown.imagery import Picture
from lookdown.language.nouns import plural
from lookdown.models.protocols import Detector, Model
from lookdown.perceive import second_opinion
from lookdown.perceive.thresholds import Thresholds
from lookdown.perceive.tiling import Scan

TOO_COARSE = 0.5
"""Metres a pixel from which a car is a speck, for a detector that does not know its own resolution."""
CLEARLY_NONE = 0.05
"""A zero is sure only if the general model gives less than this chance of there being any."""
SECOND_OPINION = 0.7
"""The share of a count's confidence that the general model can take away."""
_GROUND_LEVEL = "This detector learnt from ground-level photos, and misses or misnames much from above."
ADVICE = "A detector trained on pictures like this one would do better: see --detector."


@dataclass(frozen=True, slots=True)
class Tally:
    boxes: tuple[Detection, ...]
    weak: tuple[Detection, ...]
    confidence: float
    doubts: tuple[str, ...]
    lower_bound: bool
    caveats: tuple[str, ...] = ()
    """Those of the doubts that are about the boxes being right, not about their being all."""
    missed: Detection | None = None
    """Where the general model is most inclined to see one more, and how much."""


def tally(detector: Detector, candidates: Sequence[Detection], lower_bound: bool) -> Tally:
    """By the detector's own scores alone."""
    thresholds = Thresholds(detector)
    counted, weak = (
        tuple(filter(thresholds.counts, candidates)),
        tuple(filter(thresholds.nearly_counts, candidates)),
    )
    if counted:
        share = len(counted) / (len(counted) + sum(found.score for found in weak))
        confidence = share * fmean(found.score for found in counted)
    else:
        confidence = 1 - max((found.score for found in weak), default=thresholds.floor / 4)
    doubts = []
    if confidence < SURE:
        doubts.append(f"Too faint to count: {len(weak)} more." if weak else "The boxes have low scores.")
    if lower_bound:
        doubts.append("The objects lie too densely for the detector to box them all.")
    return Tally(counted, weak, confidence, tuple(doubts), lower_bound)


def blind_spots(picture: Picture, region: Box, detector: Detector, labels: Collection[str]) -> list[str]:
    """Why the detector may miss `labels` here without a trace."""
    failed = bool(labels) and set(labels) <= getattr(detector, "unproven", set())
    doubt = f"In validation, this detector did not show that it can find: {', '.join(sorted(labels))}."
    return [doubt] * failed + _too_coarse(picture, region, detector)


def _too_coarse(picture: Picture, region: Box, detector: Detector) -> list[str]:
    if not picture.georeference:
        return []
    metres, own = (
        max(picture.georeference.resolution(*region.centre)),
        getattr(detector, "ground_resolution", None),
    )
    doubt = f"At {metres:.3g} m a pixel, objects may be too small for this detector to see."
    return [doubt] if metres > (2.5 * own if own else TOO_COARSE) else []


def doubted(result: Tally, caveats: Sequence[str]) -> Tally:
    if not caveats:
        return result
    return replace(
        result, confidence=result.confidence / 2, doubts=(*caveats, *result.doubts), caveats=tuple(caveats)
    )


def unchecked(result: Tally, detector: Detector) -> Tally:
    """For a count that no general model has looked at."""
    doubt = getattr(detector, "caveat", None if detector.aerial else _GROUND_LEVEL)
    return (
        replace(result, confidence=result.confidence / 2, doubts=(*result.doubts, doubt)) if doubt else result
    )


class Counter:
    def __init__(
        self,
        picture: Picture,
        region: Box,
        detector: Detector,
        scan: Callable[[Iterable[str]], Scan],
        general: Callable[[], Model | None],
        progress: Progress,
    ) -> None:
        self.detector, self._picture, self._region = detector, picture, region
        self._scan, self._general, self._progress = scan, general, progress
        self._counts = Thresholds(detector).counts
        self._colours: dict[Detection, Reply] = {}

    def find(self, subject: Subject) -> Tally:
        """The subject's boxes, before any second opinion on their number."""
        scan, area = self._scan(subject.labels), self._area(subject)
        there = [found for found in scan.detections if area.contains(*found.box.centre)]
        picked = {found for kind in subject.kinds for found in self._of_kind(kind, there)}
        result = tally(self.detector, [found for found in there if found in picked], scan.lower_bound)
        blind = blind_spots(self._picture, self._region, self.detector, subject.labels)
        return doubted(result, [*self._unclear_colours(subject, there), *self._not_applied(subject), *blind])

    def count(self, subject: Subject) -> Tally:
        result = self.find(subject)
        if (model := self.checker()) is None:
            return unchecked(result, self.detector)
        missed = self._look_for_more(model, subject)
        if missed.score > 0.5:
            doubt = f"The general model sees {plural(subject.name)} that have no box."
            result = replace(result, doubts=(doubt, *result.doubts))
        elif result.boxes:
            result = self._check_weakest_box(model, subject, result)
        else:
            result = self._check_zero(model, subject, result, missed.score)
        result = replace(result, confidence=result.confidence * (1 - SECOND_OPINION * missed.score))
        if result.confidence < SURE and not result.doubts:
            result = replace(result, doubts=("The general model does not fully bear the count out.",))
        return replace(result, missed=missed)

    def chance_any_is_real(self, boxes: Sequence[Detection], name: str) -> float | None:
        """Judged on the best few; None if there is no general model to ask."""
        if (model := self.checker()) is None:
            return None
        chance = 0.0
        for found in boxes[:3]:
            chance = max(chance, second_opinion.chance_real(model, self._picture, found, name))
            if chance >= SURE:
                break
        return chance

    def checker(self) -> Model | None:
        return None if self.detector.aerial else self._general()

    def _unclear_colours(self, subject: Subject, there: Sequence[Detection]) -> list[str]:
        if not (colours := {kind.colour for kind in subject.kinds if kind.colour}):
            return []
        replies = [self._colours[f] for f in there if f in self._colours and f.label in subject.labels]
        chances = [sum(reply.probabilities.get(colour, 0) for colour in colours) for reply in replies]
        unclear = sum(0.2 < chance < SURE for chance in chances) + sum(bool(reply.error) for reply in replies)
        return [f"The colour of {unclear} could not be told for sure."] if unclear else []

    def _not_applied(self, subject: Subject) -> list[str]:
        colours = [kind.colour for kind in subject.kinds if kind.colour and self._general() is None]
        words = ", ".join(f"'{text}'" for text in (*subject.unhandled, *colours))
        labels = ", ".join(sorted(subject.labels))
        return [f"Not applied: {words}. The boxes are those of every {labels}."] if words else []

    def _look_for_more(self, model: Model, subject: Subject) -> Detection:
        seen = self._scan(subject.labels).detections
        counted = {found for found in seen if found.label in subject.labels and self._counts(found)}
        hints = [found for found in seen if found not in counted]
        area = self._picture.clip(self._area(subject))
        return second_opinion.look_for_more(model, self._picture, area, subject.name, [*counted], hints)

    def _check_weakest_box(self, model: Model, subject: Subject, result: Tally) -> Tally:
        real = second_opinion.chance_real(model, self._picture, result.boxes[-1], subject.name)
        doubt = f"The general model does not take all of the boxes for {plural(subject.name)}."
        confidence = result.confidence * (1 - SECOND_OPINION * (1 - real))
        return replace(result, confidence=confidence, doubts=result.doubts + (doubt,) * (real < 0.5))

    def _check_zero(self, model: Model, subject: Subject, result: Tally, chance_of_one: float) -> Tally:
        area = self._picture.clip(self._area(subject))
        if chance_of_one > CLEARLY_NONE or not second_opinion.sees_well(model, self._picture, area):
            doubt = f"Both models can overlook {plural(subject.name)} in a picture like this one."
            return replace(result, confidence=min(result.confidence, 0.5), doubts=(*result.doubts, doubt))
        if result.weak and not result.caveats and not result.lower_bound:
            real = self.chance_any_is_real(result.weak, subject.name) or 0
            if real < 0.5:  # what nearly counted is something else
                return replace(result, confidence=1 - real * result.weak[0].score, doubts=())
        return result

    def _area(self, subject: Subject) -> Box:
        (x, y, _, _), width, height = self._region, self._region.width, self._region.height
        x1, y1, x2, y2 = subject.part or (0, 0, 1, 1)
        return Box(x + x1 * width, y + y1 * height, x + x2 * width, y + y2 * height)

    def _of_kind(self, kind: Kind, there: Sequence[Detection]) -> list[Detection]:
        boxes = [found for found in there if found.label in kind.labels]
        counted = [found for found in boxes if self._counts(found)]
        if kind.colour and (model := self._general()):
            for done, found in enumerate(counted, 1):
                if found not in self._colours:
                    self._colours[found] = second_opinion.colour_of(model, self._picture, found)
                self._progress("Checking colours", done, len(counted))
            boxes = counted = [found for found in counted if self._colours[found].text == kind.colour]
        if kind.extreme and counted:
            return [max(counted, key=lambda found: EXTREMES[kind.extreme or ""](found.box))]
        return boxes
