"""Decides for each question about one region what is measured and what a model is asked, and runs it."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from lookdown.answer.example_questions import read_about
from lookdown.answer.measuring.evaluator import evaluate, with_its_name
from lookdown.answer.measuring.logic import together
from lookdown.answer.measuring.selection import can_find, names_in
from lookdown.answer.measuring.sources import Sources, Waiting, all_before_waiting
from lookdown.answer.prompting import ask_model
from lookdown.answer.two_models.collaboration import collaborate
from lookdown.answer.unknown_names import by_naming
from lookdown.answer.verdicts import CannotTell, Verdict
from lookdown.core.answers import Ask
from lookdown.core.boxes import Box
from lookdown.core.filters import ANYTHING, Class, Filter, The, Within, kinds_in
from lookdown.core.queries import (
    Breakdown,
    Choose,
    Describe,
    Fact,
    Judge,
    Query,
    Untellable,
    Which,
    is_yes_or_no,
    things_in,
    walk,
)
from lookdown.language.choices import YES_NO
from lookdown.language.reading import Part, Reading, read
from lookdown.language.writing import write
from lookdown.models.protocols import detector_traits
from lookdown.perceive.tile_runner import Viewing


@dataclass
class Planner:
    sources: Sources
    use_facts: bool
    as_asked: bool
    """What cannot be measured goes to the model word for word, whatever it asks."""

    def answer(self, asks: Sequence[Ask]) -> dict[Ask, Verdict]:
        verdicts: dict[Ask, Verdict] = {}
        while waiting := [ask for ask in asks if ask not in verdicts]:
            for ask in waiting:
                with suppress(Waiting):
                    verdicts[ask] = self._answer(ask)
            self._ask_the_models()
        return verdicts

    def _answer(self, ask: Ask) -> Verdict:
        if self.as_asked and not (
            self.use_facts or self.sources.detector or self.sources.models.chose_a_segmenter
        ):
            return self._word_for_word(ask)
        reading = self._read(ask)
        queries = [part.query for part in reading.parts]
        if self._is_for_the_model(ask, reading):
            return self._word_for_word(ask)
        verdicts = all_before_waiting(self._part, reading.parts)
        verdict = (
            verdicts[0]
            if len(verdicts) == 1
            else together(verdicts, "; ".join(map(with_its_name, queries, verdicts)))
        )
        unread = [f"'{words}'" for words in reading.left_over if f"'{words}" not in " ".join(verdict.doubts)]
        slips = [f"'{typed}' as '{meant}'" for typed, meant in reading.corrected]
        verdict = verdict.doubted(*reading.doubts, *[f"Not understood: {', '.join(unread)}."] * bool(unread))
        remarks = (*verdict.remarks, *[f"Read {', '.join(slips)}."] * bool(slips))
        return replace(verdict, remarks=remarks, reading=" ".join(map(write, queries)))

    def _read(self, ask: Ask) -> Reading:
        """A detector is loaded only for a question about things, and then its labels are names too."""
        if examples := self.sources.by_example:
            return read_about(ask, examples)
        after = ask.history[-1][0] if ask.history else ""
        reading = read(ask.text, after=after)
        if names_in(reading.parts) and (detector := self.sources.detector) and detector.labels:
            return read(ask.text, tuple(detector.labels), after)
        return reading

    def _is_for_the_model(self, ask: Ask, reading: Reading) -> bool:
        query, models = reading.query, self.sources.models
        if ask.choices:
            names = YES_NO if is_yes_or_no(query) else query.names if isinstance(query, Which) else ()
            if len(reading.parts) > 1 or set(ask.choices) != set(names):
                return True
        if len(reading.parts) == 1 and isinstance(query, Judge | Choose | Describe):
            return True
        nodes = list(walk(reading.parts))
        if not self.use_facts and any(isinstance(one, Fact) for one in nodes):
            return True
        measurable = all(map(self._can_measure, things_in(reading.parts)))
        if measurable and not any(isinstance(one, Judge | Choose | Describe | Untellable) for one in nodes):
            is_unnamed = ANYTHING.name in names_in(query) and not self.sources.by_example
            is_vague = (is_yes_or_no(query) and bool(reading.left_over)) or is_unnamed
            return is_vague and models.has_model and (self.as_asked or models.has_specialist)
        return models.has_model and bool(ask.max_tokens or self.as_asked or models.has_specialist)

    def _can_measure(self, things: Filter) -> bool:
        sources = self.sources
        if can_find(sources, things):
            return True
        return bool(sources.marked or sources.models.chose_a_segmenter) and all(
            map(sources.is_cover, kinds_in(things))
        )

    def _part(self, part: Part) -> Verdict:
        query, sources = part.query, self.sources
        boxes = [one.place for one in walk(query) if isinstance(one, Within) and isinstance(one.place, Box)]
        if not all(box.within(sources.viewing.region) for box in boxes):
            return CannotTell("The box in the question lies outside the picture.").verdict
        if not (sources.models.has_model and self._is_judged_by_eye(query)):
            return by_naming(query, sources) or evaluate(query, sources)
        if isinstance(query, Breakdown) and boxes:
            question = write(Breakdown(The(Class(kinds_in(query.of)[0])), query.by))
            return sources.opinions(Ask(question, region=boxes[0]))[0]
        return sources.opinions(Ask(part.text))[0]

    def _is_judged_by_eye(self, query: Query) -> bool:
        """A name or a colour that no detector's boxes can give. Numbers and places are never among these."""
        if isinstance(query, Which) and query.pick == "true":
            return not all(can_find(self.sources, things) for things in things_in(query))
        if not isinstance(query, Breakdown) or query.show in ("number", "counts"):
            return False
        labels = [self.sources.labels.meaning(name).labels for name in kinds_in(query.of)]
        if query.by == "class" and sum(map(len, labels)) < 2:  # 'what kind of car is it'
            return True
        detector = self.sources.detector
        is_own = detector and detector.aerial and not detector_traits(detector).general_purpose
        is_open = kinds_in(query.of) == [ANYTHING.name] and not is_own
        return is_open or not can_find(self.sources, query.of)

    def _word_for_word(self, ask: Ask) -> Verdict:
        return self.sources.opinions(replace(ask, region=None))[0]

    def _ask_the_models(self) -> None:
        sources, by_region = self.sources, defaultdict[Box | None, list[Ask]](list)
        for ask in sources.wanted:
            by_region[ask.region].append(ask)
        sources.wanted.clear()
        for region, asks in by_region.items():
            viewing = sources.viewing
            if region:
                viewing = replace(viewing, region=viewing.picture.clip(region))
            verdicts = map(_with_value, self._from_models(viewing, asks))
            sources.answered |= dict(zip(asks, verdicts, strict=True))

    def _from_models(self, viewing: Viewing, asks: list[Ask]) -> list[Verdict]:
        models = self.sources.models
        if (model := models.model) is None:
            return [Verdict("", 0.0, "none", error="only a general model could answer this")] * len(asks)
        if partner := models.partner:
            return collaborate(model, partner, models.policy(model, partner, viewing.progress), viewing, asks)
        return ask_model(model, viewing, asks)


def _with_value(verdict: Verdict) -> Verdict:
    if verdict.counted and verdict.text.isdecimal():
        return replace(verdict, value=int(verdict.text))
    return replace(verdict, value={"yes": True, "no": False}.get(verdict.text.lower()))
