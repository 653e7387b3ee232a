import copy
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Self

from lookdown.answer.asks import Region, as_box, checked_questions
from lookdown.answer.counting import blind_spots, doubted, tally, unchecked
from lookdown.answer.loaded_models import DetectorSource, LoadedModels, ModelSource
from lookdown.answer.routing import Router
from lookdown.answer.subjects import Vocabulary
from lookdown.answer.verdicts import Verdict
from lookdown.core.answers import Answer, Ask, Findings
from lookdown.core.boxes import Box
from lookdown.core.errors import LookdownError
from lookdown.core.progress import Progress, quiet
from lookdown.imagery import Picture, PictureSource, open_picture
from lookdown.language.categories import Categories
from lookdown.models.loading import AUTO, DEFAULT_MODEL
from lookdown.models.protocols import Detector, Model
from lookdown.perceive.scan_cache import Scans


class Lookdown:
    """Keeps models loaded between calls. Each is loaded when a question first needs it.

    `model`, `detector` and `partner` are a name, a loaded object, or None to do without. `policy`, 'paper' or
    'fitted', settles their disagreements. `facts` lets the file's metadata answer. `bands` are 1-based.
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
        bands: Sequence[int] | None = None,
        precision: str | None = None,
        categories: Categories | None = None,
        progress: Progress | None = None,
    ) -> None:
        self._team = LoadedModels(model, detector, partner, precision, policy)
        self._facts, self._bands, self._categories = facts, bands, categories or Categories()
        self.progress: Progress = progress or quiet
        self._by_example: Detector | None = None
        self._scans = Scans()

    @property
    def model(self) -> Model | None:
        return self._team.model

    @property
    def partner(self) -> Model | None:
        return self._team.partner

    @property
    def detector(self) -> Detector | None:
        return self._by_example or self._team.detector

    def role_of(self, member: Model | Detector) -> str:
        """The name of the property that gave `member`."""
        return "detector" if hasattr(member, "detect") else "model" if member is self.model else "partner"

    def knows(self, name: str) -> bool:
        """Whether the detector has a label that is a `name`."""
        return bool(self.detector and Vocabulary(self.detector.labels, self._categories).labels_for(name))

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
                by_region[picture.clip(ask.region or as_box(region))].append(ask)
            verdicts: dict[Ask, Verdict] = {}
            for box, group in by_region.items():
                router = Router(
                    picture,
                    box,
                    self._team,
                    self._by_example,
                    self._facts,
                    self._categories,
                    scans,
                    self.progress,
                )
                verdicts |= router.answer(group)
            return [verdicts[ask].as_answer(picture.name, ask.text) for ask in asks]

    def detect(
        self,
        image: PictureSource | Picture,
        classes: str | Iterable[str] = (),
        min_score: float | None = None,
        region: Region | None = None,
    ) -> Findings:
        """The boxes of `classes`, or of every class. `min_score` defaults to the counting threshold."""
        names = [classes] if isinstance(classes, str) else list(classes)
        with self._open(image) as picture:
            box = picture.clip(as_box(region))
            if (detector := self.detector) is None:
                raise LookdownError("there is no detector to detect with")
            if self._by_example and len(names) > 1:
                raise LookdownError("the examples are of one kind of thing: name one class at most")
            names = names or ["object"] * bool(self._by_example)
            labels = Vocabulary(detector.labels, self._categories).require(names, detector.name)
            scans = self._scans = self._scans.for_image(image)
            seen = scans.get(
                picture, box, detector, self.progress, labels, 1 if min_score is None else min_score
            )
            caveats = blind_spots(picture, box, detector, labels)
        wanted = [found for found in seen.detections if found.label in labels]
        result = unchecked(doubted(tally(detector, wanted, seen.lower_bound), caveats), detector)
        return Findings(
            image=picture.name,
            confidence=result.confidence,
            unsure=bool(result.doubts),
            model=detector.name,
            boxes=result.boxes if min_score is None else tuple(f for f in wanted if f.score >= min_score),
            lower_bound=seen.lower_bound,
            note=" ".join(result.doubts) or None,
        )

    def _open(self, image: PictureSource | Picture) -> AbstractContextManager[Picture]:
        """A picture that the caller opened is the caller's to close."""
        return nullcontext(image) if isinstance(image, Picture) else open_picture(image, self._bands)
