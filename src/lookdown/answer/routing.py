"""Sends each question about one region to whoever answers it best: the file, a detector or a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from lookdown.answer import facts
from lookdown.answer.counting import Counter
from lookdown.answer.evidence import answer_with_boxes, subjects_of
from lookdown.answer.intents import Wants, intent_of
from lookdown.answer.loaded_models import LoadedModels
from lookdown.answer.prompting import ask_model
from lookdown.answer.subjects import Vocabulary
from lookdown.answer.two_models.collaboration import collaborate
from lookdown.answer.verdicts import Verdict
from lookdown.core.answers import Ask
from lookdown.core.boxes import Box
from lookdown.core.progress import Progress
from lookdown.imagery import Picture
from lookdown.language.categories import Categories
from lookdown.language.choices import YES_NO
from lookdown.models.protocols import Detector
from lookdown.perceive.scan_cache import Scans


@dataclass
class Router:
    picture: Picture
    region: Box
    team: LoadedModels
    by_example: Detector | None
    use_facts: bool
    categories: Categories
    scans: Scans
    progress: Progress
    _counter: Counter | None = None

    def answer(self, asks: Sequence[Ask]) -> dict[Ask, Verdict]:
        verdicts = {
            ask: verdict for ask in asks if (verdict := self._from_file(ask) or self._from_boxes(ask))
        }
        if rest := [ask for ask in asks if ask not in verdicts]:
            verdicts |= dict(zip(rest, self._from_models(rest), strict=True))
        for ask in filter(self._fact, rest):
            verdicts[ask] = replace(
                verdicts[ask], doubts=("The file does not give this, so the model was asked.",)
            )
        return verdicts

    def _fact(self, ask: Ask) -> str | None:
        return facts.fact_asked(ask.text) if self.use_facts and not ask.choices else None

    def _from_file(self, ask: Ask) -> Verdict | None:
        if (fact := self._fact(ask)) is None:
            return None
        verdict = facts.read_fact(fact, self.picture, self.region)
        if verdict or fact == "altitude":  # the only one that a model can judge by eye
            return verdict
        return Verdict("unknown", 0.0, facts.SOURCE, (f"The file does not give its {fact}.",))

    def _from_boxes(self, ask: Ask) -> Verdict | None:
        intent = intent_of(ask.text)
        closed = intent.wants is Wants.PRESENCE or intent.relation not in ("", "which")
        if intent.wants is Wants.OTHER or (ask.choices and not (closed and set(ask.choices) == set(YES_NO))):
            return None
        if (detector := self.by_example or self.team.detector_for_questions) is None:
            return None
        subjects = subjects_of(intent, Vocabulary(detector.labels, self.categories), self.team.has_model)
        if not subjects or (self.by_example and len({subject.labels for subject in subjects}) > 1):
            return None  # the examples are of one kind of thing
        scan = partial(self.scans.get, self.picture, self.region, detector, self.progress)
        self._counter = self._counter or Counter(
            self.picture, self.region, detector, scan, self.team.general, self.progress
        )
        return answer_with_boxes(intent, subjects, self._counter, self.region)

    def _from_models(self, asks: Sequence[Ask]) -> list[Verdict]:
        if (model := self.team.model) is None:
            return [Verdict("", 0.0, "none", error="only a general model could answer this")] * len(asks)
        if partner := self.team.partner:
            policy = self.team.policy(model, partner, self.progress)
            return collaborate(model, partner, policy, self.picture, self.region, asks, self.progress)
        return ask_model(model, self.picture, self.region, asks, self.progress)
