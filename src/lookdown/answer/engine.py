import copy
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Self

from lookdown.answer.asks import Region, as_box, checked_questions, checked_region, not_a_path
from lookdown.answer.loaded_models import DetectorSource, LoadedModels, ModelSource
from lookdown.answer.measuring.filtering import real
from lookdown.answer.measuring.selection import NOT_FROM_ABOVE, tally, weakened
from lookdown.answer.measuring.sources import Sources
from lookdown.answer.planning import Planner
from lookdown.core.answers import Answer, Ask, Findings
from lookdown.core.boxes import Box
from lookdown.core.errors import LookdownError
from lookdown.core.progress import Progress, quiet
from lookdown.imagery import Picture, PictureSource, open_picture
from lookdown.language.categories import EVERYDAY, Categories
from lookdown.language.labels import Labels
from lookdown.models.loading import AUTO, DEFAULT_MODEL
from lookdown.models.protocols import Detector, Model
from lookdown.perceive.detected_layer import detected_layer
from lookdown.perceive.scan_cache import Scans
from lookdown.perceive.tile_runner import TileRunner, Viewing, run_here


class Lookdown:
    """Keeps models loaded between calls. Each is loaded when a question first needs it.

    `model`, `detector` and `partner` are a name, a loaded object, or None to do without. `policy`, 'paper' or
    'fitted', settles their disagreements. `facts` lets the file's metadata answer. With `as_asked`, what
    cannot be measured goes to the model word for word, even a request for a number. `bands` are 1-based.
    `progress` is called with (what, done, total).
    """

    def __init__(
        self,
        model: ModelSource = DEFAULT_MODEL,
        detector: DetectorSource = AUTO,
        *,
        partner: ModelSource = None,
        policy: str | None = None,
        facts: bool = True,
        as_asked: bool = False,
        bands: Sequence[int] | None = None,
        precision: str | None = None,
        categories: Categories | None = None,
        progress: Progress | None = None,
    ) -> None:
        self._models = LoadedModels(model, detector, partner, precision, policy)
        self._facts, self._bands, self._categories = facts, bands, categories or EVERYDAY
        self._as_asked = as_asked
        self.progress: Progress = progress or quiet
        self.run_tiles: TileRunner = run_here
        self._by_example: Detector | None = None
        self._scans = Scans()

    @property
    def model(self) -> Model | None:
        return self._models.model

    @property
    def partner(self) -> Model | None:
        return self._models.partner

    @property
    def detector(self) -> Detector | None:
        return self._by_example or self._models.detector

    def role_of(self, member: Model | Detector) -> str:
        """The name of the property that gave `member`."""
        return "detector" if hasattr(member, "detect") else "model" if member is self.model else "partner"

    @property
    def labels(self) -> Labels:
        """The detector's, and the names that they answer to."""
        return Labels(self.detector.labels if self.detector else (), self._categories)

    def like(self, image: PictureSource | Picture, examples: Iterable[Region]) -> Self:
        """The same models, except that it counts and finds what looks like the boxes marked in `image`."""
        from lookdown.models.detectors.by_example import ExampleDetector

        other = copy.copy(self)
        with self._open(image) as picture:
            other._by_example = ExampleDetector(picture, [picture.clip(as_box(box)) for box in examples])
        return other

    def ask(
        self,
        image: PictureSource | Picture,
        questions: str | Ask | Iterable[str | Ask],
        region: Region | None = None,
    ) -> list[Answer]:
        """One answer a question. Ask all of an image's questions in one call: they share most of the work."""
        asks = checked_questions(questions)
        with self._open(image) as picture:
            scans = self._scans = self._scans.for_image(image)
            by_region: dict[Box, list[Ask]] = defaultdict(list)
            for ask in dict.fromkeys(asks):
                by_region[checked_region(picture, ask.region or region)].append(ask)
            answers: dict[Ask, Answer] = {}
            for box, group in by_region.items():
                viewing = Viewing(picture, box, self.progress, self.run_tiles)
                sources = Sources(viewing, self._models, self._by_example, self._categories, scans)
                part = None if box == picture.bounds else box
                for ask, verdict in Planner(sources, self._facts, self._as_asked).answer(group).items():
                    answers[ask] = verdict.as_answer(picture.name, ask.text, part)
            return [answers[ask] for ask in asks]

    def detect(
        self,
        image: PictureSource | Picture,
        classes: str | Iterable[str] = (),
        min_score: float | None = None,
        region: Region | None = None,
    ) -> Findings:
        """The boxes of `classes`, or of every class. `min_score` defaults to the counting threshold."""
        names = [not_a_path(name, "class") for name in ([classes] if isinstance(classes, str) else classes)]
        with self._open(image) as picture:
            viewing = Viewing(picture, checked_region(picture, region), self.progress, self.run_tiles)
            if (detector := self.detector) is None:
                raise LookdownError("there is no detector to detect with")
            if self._by_example and len(names) > 1:
                raise LookdownError("the examples are of one kind of thing: name one class at most")
            names = names or ["object"] * bool(self._by_example)
            labels = self.labels.required(names, detector.name)
            scans = self._scans = self._scans.for_image(image)
            seen = scans.get(viewing, detector, labels, 1 if min_score is None else min_score)
            layer = detected_layer(seen, viewing, detector, labels)
        doubts = [doubt for each in layer.doubts.values() for doubt in each]
        result = weakened(
            tally(layer, real(layer), detector.name), *doubts, *[NOT_FROM_ABOVE] * (not detector.aerial)
        )
        wanted = (one for one in seen.detections if one.label in labels and one.score >= (min_score or 0))
        note = " ".join(dict.fromkeys(result.doubts + result.spread))
        return Findings(
            image=picture.name,
            confidence=result.confidence,
            unsure=bool(note),
            model=detector.name,
            boxes=result.boxes if min_score is None else tuple(wanted),
            lower_bound=seen.lower_bound,
            note=note or None,
            region=None if viewing.region == picture.bounds else viewing.region,
        )

    def _open(self, image: PictureSource | Picture) -> AbstractContextManager[Picture]:
        """A picture that the caller opened is the caller's to close."""
        return nullcontext(image) if isinstance(image, Picture) else open_picture(image, self._bands)
