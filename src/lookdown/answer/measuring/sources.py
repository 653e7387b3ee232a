"""What the questions about one region can draw on. All of it is worked out on first use, and shared."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from lookdown.answer.cover.ground import Ground
from lookdown.answer.cover.joins import Joining
from lookdown.answer.cover.marks import Marks, is_stuff
from lookdown.answer.cover.patches import patch_layer
from lookdown.answer.loaded_models import LoadedModels
from lookdown.answer.measuring.corrections import Corrected, Person, with_corrections
from lookdown.answer.measuring.filtering import Filtering
from lookdown.answer.verdicts import Verdict
from lookdown.core.answers import Ask
from lookdown.core.boxes import Detection
from lookdown.core.filters import Class, Filter, Trait
from lookdown.core.layers import PERSON, Layer
from lookdown.core.queries import walk
from lookdown.imagery.scene import Frame, Scene
from lookdown.language.categories import COVER, Categories
from lookdown.language.cover_words import ALL_GROUND, WET, kind_of_ground, labels_for, said_to_be_wet
from lookdown.language.labels import Labels
from lookdown.models.protocols import Detector, Segmenter, detector_traits
from lookdown.perceive.detected_layer import detected_layer, too_small
from lookdown.perceive.outlining import outlined
from lookdown.perceive.scan_cache import Scans
from lookdown.perceive.second_opinion import SecondOpinion
from lookdown.perceive.tile_runner import Viewing

_Asked = TypeVar("_Asked")


class Waiting(Exception):
    """A query needs a model's answer. It is run again when those of all the questions have come."""


def all_before_waiting(answer: Callable[[_Asked], Verdict], parts: Sequence[_Asked]) -> list[Verdict]:
    """Goes through all before it waits, so that a model gets their questions together."""
    verdicts = []
    for part in parts:
        with suppress(Waiting):
            verdicts.append(answer(part))
    if len(verdicts) < len(parts):
        raise Waiting
    return verdicts


@dataclass
class Sources:
    viewing: Viewing
    models: LoadedModels
    by_example: Detector | None
    categories: Categories
    scans: Scans
    corrected: Sequence[Corrected] = ()
    person: Person | None = None
    answered: dict[Ask, Verdict] = field(default_factory=dict)
    wanted: dict[Ask, None] = field(default_factory=dict)
    marked: Marks | None = None
    patches: str = ""
    """The kind of ground whose stretches are the things."""

    @cached_property
    def scene(self) -> Scene:
        return Scene([Frame(self.viewing.shown, self.viewing.region)])

    @cached_property
    def detector(self) -> Detector | None:
        return self.person or self.by_example or self.models.detector_for_questions

    @property
    def finds_one_kind(self) -> bool:
        """Examples without a class stand for any name, but for only one."""
        return self.by_example is not None and self.by_example.labels is None

    @cached_property
    def labels(self) -> Labels:
        return Labels(self.detector.labels if self.detector else (), self.categories)

    @cached_property
    def second_opinion(self) -> SecondOpinion | None:
        model = self.models.general()
        return None if model is None else SecondOpinion(model, self.viewing)

    @cached_property
    def segmenter(self) -> Segmenter | None:
        """For the classes that have no examples."""
        return self.models.segmenter_for_questions

    @property
    def prefers_segmenter(self) -> bool:
        """To a general model's yes or no."""
        return (
            bool(self.marked and not self.by_example)
            or self.models.chose_a_segmenter
            or not self.models.has_model
        )

    def is_cover(self, name: str) -> bool:
        """A segmenter knows it, and no detector that the user chose has a better claim."""
        if self._is_marked(name, is_subject=True):
            return True
        if name in (*WET, "dry"):
            return self.is_cover("water") or bool(
                self.segmenter and said_to_be_wet(self.segmenter.labels or ())
            )
        is_chosen, kind = self.models.chose_a_segmenter, kind_of_ground(name)
        if not (is_chosen or kind) or not self.segmenter:
            return False
        is_claimed = not is_stuff(name) if self.by_example else name in COVER
        if is_claimed and not is_chosen and self.labels.meaning(name).labels:
            return False
        if self.segmenter.labels is None:
            return bool(kind) or not self.labels.meaning(name).labels
        return bool(labels_for(name, self.segmenter.labels)[0])

    def ground(self, *wanted: Filter, is_subject: bool = False) -> Ground:
        """Examples without a class stand for the ground that is asked about, not for what is near."""
        names = [
            one.name for one in walk(wanted) if isinstance(one, Class | Trait) and one.name not in ALL_GROUND
        ]
        if self.marked and (own := [name for name in names if self._is_marked(name, is_subject)]):
            segmenter = self.marked.segmenter("water" if own[0] in (*WET, "dry", "land") else own[0])
            return Ground(self.viewing, segmenter, self.scans.cover, wanted)
        return Ground(self.viewing, self.segmenter if names else None, self.scans.cover, wanted)

    def _is_marked(self, name: str, is_subject: bool) -> bool:
        if self.marked is None:
            return False
        return self.marked.knows(name) or (is_subject and self.marked.has_unnamed and is_stuff(name))

    def _is_only_cover(self, name: str) -> bool:
        return (is_stuff(name) or not self.labels.meaning(name).labels) and self.is_cover(name)

    def too_small(self, name: str) -> str | None:
        """Why the detector cannot make out anything of this name."""
        if not self.detector or self.patches:
            return None
        limited = self.labels.meaning(name).labels & detector_traits(self.detector).coarsest.keys()
        reasons = [too_small(self.viewing.picture, self.detector, label) for label in sorted(limited)]
        return reasons[0] if reasons and all(reasons) else None

    def opinions(self, *asks: Ask) -> list[Verdict]:
        if missing := [ask for ask in asks if ask not in self.answered]:
            self.wanted |= dict.fromkeys(missing)
            raise Waiting
        return [self.answered[ask] for ask in asks]

    def filtering(self, names: Iterable[str]) -> Filtering:
        """Over a layer of the things with these names."""
        assert self.detector
        labels = frozenset().union(*(self.labels.meaning(name).labels for name in names))
        if self.patches:
            layer = patch_layer(self.ground(Class(self.patches)), self.patches)
        elif self.person:
            layer = Layer.of([[]], bool, PERSON)
        else:
            scan = self.scans.get(self.viewing, self.detector, labels)
            layer = detected_layer(scan, self.viewing, self.detector, labels)
        layer = with_corrections(layer, self.corrected, self.viewing, self.labels, labels)
        colours = self._colours if self.models.has_general else None
        cover = Joining(self.ground, self._is_only_cover)
        return Filtering(layer, self.scene, self.labels, colours, cover, self._outlined)

    def _outlined(self, things: list[Detection]) -> list[Detection]:
        outliner = self.models.outliner
        return outlined(self.viewing, things, outliner, self.scans.outlines) if outliner else things

    def _colours(self, things: list[Detection]) -> list[dict[str, float]]:
        return self.second_opinion.colours(things) if self.second_opinion else [{} for _ in things]
