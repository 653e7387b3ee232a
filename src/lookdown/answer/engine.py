import copy
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Self, TypeVar

import shapely

from lookdown.answer.asked_part import AskedPart
from lookdown.answer.asks import (
    Region,
    Within,
    as_zones,
    checked_questions,
    checked_region,
    not_a_path,
)
from lookdown.answer.change.earlier import NAMES_OF_CHANGE, Earlier
from lookdown.answer.cover import segmenting
from lookdown.answer.cover.marks import Marks, may_be_ground, objects_among
from lookdown.answer.example_questions import examples_for
from lookdown.answer.loaded_models import (
    DetectorSource,
    LoadedModels,
    ModelSource,
    OutlinerSource,
    SegmenterSource,
)
from lookdown.answer.measuring.corrections import Corrected, Person
from lookdown.answer.measuring.filtering import real
from lookdown.answer.measuring.selection import tally, unchecked, weakened, wide_ranges
from lookdown.answer.measuring.sources import Sources
from lookdown.answer.planning import Planner
from lookdown.answer.unknown_names import unknown_classes, with_unknown
from lookdown.answer.verdicts import UNKNOWN, Verdict
from lookdown.core.answers import Answer, Ask, Cover, Findings
from lookdown.core.boxes import Box
from lookdown.core.errors import LookdownError
from lookdown.core.examples import Example, Like, as_examples
from lookdown.core.progress import Progress, quiet
from lookdown.imagery import Picture, PictureSource, open_picture
from lookdown.language.categories import EVERYDAY, Categories
from lookdown.language.changes import read_change
from lookdown.language.labels import Labels
from lookdown.models.loading import AUTO, DEFAULT_MODEL
from lookdown.models.protocols import Detector, Model, Outliner, Segmenter
from lookdown.perceive.detected_layer import detected_layer
from lookdown.perceive.outlining import outlined
from lookdown.perceive.scan_cache import Scans
from lookdown.perceive.tile_runner import TileRunner, Viewing, run_here

if TYPE_CHECKING:
    from lookdown.answer.change.questions import Changes

_Result = TypeVar("_Result", bound=Findings)


class Lookdown:
    """Keeps models loaded between calls. Each is loaded when a question first needs it.

    `model`, `detector`, `segmenter` and `partner` are a name, a loaded object, or None to do without.
    `policy`, 'paper' or 'fitted', settles their disagreements. `facts` lets the file's metadata answer.
    With `as_asked`, what cannot be measured goes to the model word for word, even a request for a number.
    `bands` are 1-based. `progress` is called with (what, done, total). `before` is the earlier picture,
    or a folder of them, for questions about change.

    `outliner` turns boxes into outlines where sizes are asked for. It is SAM 2.1, except with a `detector`
    that is a loaded object, or that is named with `model=None`. `search` lets the general model look for
    names that the default detector does not know.
    """

    def __init__(
        self,
        model: ModelSource = DEFAULT_MODEL,
        detector: DetectorSource = AUTO,
        *,
        segmenter: SegmenterSource = AUTO,
        partner: ModelSource = None,
        policy: str | None = None,
        outliner: OutlinerSource = AUTO,
        before: PictureSource | None = None,
        facts: bool = True,
        as_asked: bool = False,
        search: bool = True,
        bands: Sequence[int] | None = None,
        precision: str | None = None,
        categories: Categories | None = None,
        progress: Progress | None = None,
    ) -> None:
        self._models = LoadedModels(model, detector, partner, precision, policy, segmenter, outliner)
        self._facts, self._bands, self._categories = facts, bands, categories or EVERYDAY
        self._as_asked = as_asked
        self._models.searches &= search
        self.progress: Progress = progress or quiet
        self.run_tiles: TileRunner = run_here
        self._by_example: Detector | None = None
        self._marked: Marks | None = None
        self._scans = Scans()
        self._earlier = None if before is None else Earlier(before, bands)
        self._marked_changes: dict[str, tuple[Example, ...]] = {}

    @property
    def model(self) -> Model | None:
        return self._models.model

    @property
    def partner(self) -> Model | None:
        return self._models.partner

    @property
    def detector(self) -> Detector | None:
        return self._by_example or self._models.detector

    @property
    def usual_detector(self) -> Detector | None:
        """For the classes that have no examples."""
        return self._models.detector

    @property
    def segmenter(self) -> Segmenter | None:
        return self._marked.segmenter() if self._marked else self._models.segmenter

    @property
    def usual_segmenter(self) -> Segmenter | None:
        return self._models.segmenter

    @property
    def outliner(self) -> Outliner | None:
        return self._models.outliner

    def role_of(self, member: Model | Detector | Segmenter | Outliner) -> str:
        """The name of the property that gave `member`."""
        if hasattr(member, "segment"):
            return "usual_segmenter" if member is self.usual_segmenter else "segmenter"
        if hasattr(member, "masks"):
            return "outliner"
        if not hasattr(member, "detect"):
            return "model" if member is self.model else "partner"
        return "usual_detector" if self._by_example and member.name != self._by_example.name else "detector"

    @property
    def labels(self) -> Labels:
        """The detector's, and the names that they answer to."""
        return Labels(self.detector.labels if self.detector else (), self._categories)

    def like(self, image: PictureSource | Picture, examples: Like) -> Self:
        """The same models, except that it finds and maps what looks like the boxes marked in `image`."""
        other, marks = copy.copy(self), as_examples(examples)
        with self._open(image) as picture:
            if self._earlier:
                of_change = (one for one in marks if one.name.lower() in ("", *NAMES_OF_CHANGE))
                other._marked_changes = {picture.name: tuple(of_change)}
                marks = tuple(one for one in marks if one.name.lower() not in NAMES_OF_CHANGE)
                if all(one.counter for one in marks):
                    return other
            other._marked = self._marks(image, [*filter(may_be_ground, marks)])
            if (objects := objects_among(marks)) or not marks:
                from lookdown.perceive.marked_examples import ExampleDetector

                other._by_example = ExampleDetector(picture, objects)
        return other

    def like_ground(self, image: PictureSource | Picture, examples: Like) -> Self:
        """Like `like`, with every example taken for ground cover."""
        if self._earlier:
            return self.like(image, examples)
        other = copy.copy(self)
        other._marked = self._marks(image, as_examples(examples))
        return other

    def _marks(self, image: PictureSource | Picture, examples: Sequence[Example]) -> Marks | None:
        def make(unnamed: str) -> Segmenter:
            from lookdown.perceive.cover.marks import marked_segmenter

            with self._open(image) as picture:
                return marked_segmenter(picture, examples, self._models.first_guess, unnamed)

        return Marks(examples, make) if examples else None

    def since(self, before: PictureSource) -> Self:
        """The same models, with an earlier picture to compare each image with."""
        other = copy.copy(self)
        other._earlier = Earlier(before, self._bands)
        return other

    def ask(
        self,
        image: PictureSource | Picture,
        questions: str | Ask | Iterable[str | Ask],
        region: Region | None = None,
        within: Within = None,
        corrected: Sequence[Corrected] = (),
    ) -> list[Answer]:
        """One answer a question, for each polygon of `within`. Those asked together share the work.

        Boxes that a person `corrected` take the place of the detector's.
        """
        asks, answers = checked_questions(questions), list[Answer]()
        with self._open(image) as picture:
            self._scans = self._scans.for_image(image)
            by_region: dict[Box, list[Ask]] = defaultdict(list)
            for ask in dict.fromkeys(asks):
                by_region[checked_region(picture, ask.region or region)].append(ask)
            for zone in as_zones(within) or [None]:
                made: dict[Ask, Answer] = {}
                for box, group in by_region.items():
                    part = AskedPart.of(Viewing(picture, box, self.progress, self.run_tiles), zone)
                    for ask, verdict in self._verdicts(part, group, corrected).items():
                        made[ask] = part.marked(verdict.as_answer(picture.name, ask.text))
                answers += [made[ask] for ask in asks]
        return answers

    def detect(
        self,
        image: PictureSource | Picture,
        classes: str | Iterable[str] = (),
        min_score: float | None = None,
        region: Region | None = None,
    ) -> Findings:
        """The boxes of `classes`, or of every class. `min_score` defaults to the counting threshold."""
        return self.detect_within(image, None, classes, min_score, region)[0]

    def detect_within(
        self,
        image: PictureSource | Picture,
        within: Within,
        classes: str | Iterable[str] = (),
        min_score: float | None = None,
        region: Region | None = None,
    ) -> list[Findings]:
        """Like `detect`, for each polygon of `within`."""
        names = [not_a_path(name, "class") for name in ([classes] if isinstance(classes, str) else classes)]
        with self._open(image) as picture:
            viewing = Viewing(picture, checked_region(picture, region), self.progress, self.run_tiles)
            if (detector := self.detector) is None:
                raise LookdownError("there is no detector to detect with")
            if self._by_example and not detector.labels and len(names) > 1:
                raise LookdownError("the examples are of one kind of thing: name each, as in car=10,20,40,35")
            self._scans = self._scans.for_image(image)
            sources = Sources(viewing, self._models, self._by_example, self._categories, self._scans)
            unknown = [] if self._earlier else unknown_classes(names, sources)
            known = [name for name in names if name not in unknown] or ["object"] * bool(self._by_example)
            labels = self.labels.required(known, detector.name) if known or not unknown else frozenset()
            parts, results = [AskedPart.of(viewing, zone) for zone in as_zones(within) or [None]], []
            if self._earlier:
                asked = names or sorted(labels)
                return [part.marked(self._changes(part, self._by_example).findings(asked)) for part in parts]
            for part in parts:
                found = self._findings(part, detector, labels, min_score) if labels or part.is_empty else None
                for name in () if part.is_empty else unknown:
                    found = with_unknown(found, name, replace(sources, viewing=part.viewing))
                assert found
                results.append(part.marked(found))
            return results

    def segment(
        self,
        image: PictureSource | Picture,
        classes: str | Iterable[str] = (),
        region: Region | None = None,
        within: Within = None,
    ) -> list[Cover]:
        """How much ground `classes`, or all classes, cover and where. One for each polygon of `within`."""
        names = [not_a_path(name, "class") for name in ([classes] if isinstance(classes, str) else classes)]
        with self._open(image) as picture:
            viewing = Viewing(picture, checked_region(picture, region), self.progress, self.run_tiles)
            if self._earlier:
                each = (AskedPart.of(viewing, zone) for zone in as_zones(within) or [None])
                return [part.marked(self._changes(part, None).cover(names)) for part in each]
            segmenter = self._marked.segmenter(*names[:1]) if self._marked else self.segmenter
            if segmenter is None:
                raise LookdownError("there is no segmenter to segment with")
            names, self._scans = segmenting.class_names(names, segmenter), self._scans.for_image(image)
            parts = (AskedPart.of(viewing, zone) for zone in as_zones(within) or [None])
            return [
                part.marked(segmenting.segment(part, segmenter, self._scans.cover, names)) for part in parts
            ]

    def outlined(self, image: PictureSource | Picture, results: Sequence[_Result]) -> list[_Result]:
        """The results, which are all of `image`, with an outline for each box that one fits."""
        # A general model's boxes are the tiles in which it saw something.
        of_things = (result for result in results if not self._models.is_a_model(result.model))
        things = [one for result in of_things for one in result.boxes if not one.outline]
        if self._earlier:  # what is gone is not in these pixels
            things = [one for one in things if not one.label.startswith("gone ")]
        if not things:
            return list(results)
        with self._open(image) as picture:
            if picture.is_video or not (outliner := self.outliner):  # its boxes are of many frames
                return list(results)
            self._scans = self._scans.for_image(image)
            viewing = Viewing(picture, picture.bounds, self.progress, self.run_tiles)
            made = dict(zip(things, outlined(viewing, things, outliner, self._scans.outlines), strict=True))
        return [
            replace(result, boxes=tuple(made.get(one, one) for one in result.boxes)) for result in results
        ]

    def _verdicts(
        self, part: AskedPart, asks: list[Ask], corrected: Sequence[Corrected]
    ) -> dict[Ask, Verdict]:
        if part.is_empty:
            return dict.fromkeys(asks, Verdict(UNKNOWN, 0.0, "none"))
        person = Person(tuple(dict.fromkeys(one.label for one in corrected if one.spans(part.viewing))))
        by_finder: dict[tuple[Person | None, Detector | None], list[Ask]] = defaultdict(list)
        verdicts: dict[Ask, Verdict] = {}
        for ask in asks:
            if self._earlier:
                changes = self._changes(part, examples_for(ask, self._by_example, self._categories))
                if change := read_change(ask.text):
                    verdicts[ask] = changes.answer(change)
                    continue
            seen_by = person if person.has_seen_all_of(ask.text) else None
            by_finder[seen_by, examples_for(ask, self._by_example, self._categories)].append(ask)
        planner, sources = _planning_for(part.viewing.picture)
        for (seen_by, examples), group in by_finder.items():
            shared = part.viewing, self._models, examples, self._categories, self._scans, corrected
            drawn_on = sources(*shared, seen_by, marked=self._marked)
            verdicts |= planner(drawn_on, self._facts, self._as_asked).answer(group)
        return verdicts

    def _changes(self, part: AskedPart, examples: Detector | None) -> "Changes":
        assert self._earlier
        viewing = replace(part.viewing, zone=shapely.Polygon()) if part.is_empty else part.viewing
        sources = Sources(viewing, self._models, examples, self._categories, self._scans, marked=self._marked)
        return self._earlier.changes(sources, self._marked_changes.get(viewing.picture.name, ()))

    def _findings(
        self, part: AskedPart, detector: Detector, labels: frozenset[str], min_score: float | None
    ) -> Findings:
        name = part.viewing.picture.name
        if part.is_empty:
            return Findings(image=name, confidence=0.0, unsure=True, model="none")
        footage = (
            self._scans.footage(part.viewing, detector, labels) if part.viewing.picture.is_video else None
        )
        least = 1 if min_score is None else min_score
        seen = footage.scan if footage else self._scans.get(part.viewing, detector, labels, least)
        layer = detected_layer(seen, part.viewing, detector, labels)
        doubts = [*layer.all_doubts, *(footage.doubts if footage else ())]
        doubts += [unchecked(layer)] * (not layer.needs_no_check)
        result = weakened(tally(layer, real(layer), detector.name), *doubts)
        wanted = (one for one in seen.detections if one.label in labels and one.score >= (min_score or 0))
        ranges = [] if result.doubts else wide_ranges(layer)
        note = " ".join(dict.fromkeys([*result.doubts, *result.spread, *ranges]))
        return Findings(
            image=name,
            confidence=result.confidence,
            unsure=bool(note),
            model=result.model,
            boxes=result.boxes if min_score is None else tuple(wanted),
            lower_bound=seen.lower_bound,
            note=note or None,
        )

    def _open(self, image: PictureSource | Picture) -> AbstractContextManager[Picture]:
        """A picture that the caller opened is the caller's to close."""
        return nullcontext(image) if isinstance(image, Picture) else open_picture(image, self._bands)


def _planning_for(picture: Picture) -> tuple[type[Planner], type[Sources]]:
    if not picture.is_video:
        return Planner, Sources
    from lookdown.answer.video.planning import VideoPlanner, VideoSources

    return VideoPlanner, VideoSources
