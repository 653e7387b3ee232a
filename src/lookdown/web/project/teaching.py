"""Carries a person's corrections over to the boxes that they have not touched.

Removing a box only drops its look-alikes, and drawing one only adds its. Each time, what a picture taught
before is taken back first, so undoing a correction undoes its lesson.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from lookdown.answer.engine import Lookdown
from lookdown.core.answers import Findings
from lookdown.core.boxes import Box, Detection, corners
from lookdown.core.errors import LookdownError
from lookdown.core.examples import Example
from lookdown.imagery import Picture
from lookdown.perceive.merging import on_one_object
from lookdown.store.project import Project
from lookdown.store.records import Entry, KeptLayer, Mark
from lookdown.web.limits import Refusal
from lookdown.web.project.jobs import Jobs
from lookdown.web.project.shelf import Shelf
from lookdown.web.worker import Ticket

_SUREST, _LATEST = 8, 20


class Teaching:
    def __init__(self, project: Project, shelf: Shelf, jobs: Jobs) -> None:
        self._project, self._shelf, self._jobs = project, shelf, jobs
        self._others: dict[str, asyncio.Task[None]] = {}

    async def teach(self, teacher: Entry, everywhere: bool) -> None:
        """Returns once its own picture is done. The others follow."""
        if teacher.layer is None:
            raise Refusal(400, "Only a count can teach.")
        if earlier := self._others.pop(teacher.picture, None):
            earlier.cancel()
        await self._teach(teacher, teacher)
        if everywhere:
            self._others[teacher.picture] = asyncio.create_task(self._teach_others(teacher))

    async def _teach_others(self, teacher: Entry) -> None:
        entries = await asyncio.to_thread(self._project.entries)
        latest = {one.picture: one for one in entries if one.layer and one.asking == teacher.asking}
        for pupil in (one for picture, one in latest.items() if picture != teacher.picture):
            with suppress(Refusal, LookdownError):  # a picture that is gone keeps its boxes
                await self._teach(teacher, pupil)

    async def _teach(self, teacher: Entry, pupil: Entry) -> None:
        from lookdown.perceive.marked_examples import ExampleDetector

        assert teacher.layer and pupil.layer
        rejected: set[Box] = set()
        found: list[Detection] = []
        if examples := lesson_of(teacher.layer, teacher.picture):
            boxes, region = [mark.found.box for mark in pupil.layer.marks], pupil.layer.region
            adds = any(mark.added and mark.stands for mark in teacher.layer.marks)

            def look(engine: Lookdown, picture: Picture) -> Findings:
                assert isinstance(engine.detector, ExampleDetector)
                rejected.update(engine.detector.rejected(picture, boxes))
                nothing = Findings(image="", confidence=None, unsure=True, model="none")
                return engine.detect(picture, region=region) if adds else nothing

            source = await asyncio.to_thread(self._shelf.find, teacher.picture)
            image = await asyncio.to_thread(self._shelf.find, pupil.picture)
            ticket = Ticket(image, examples=examples, examples_in=source, work=look)
            found += (await self._jobs.result_of(ticket)).boxes
        await asyncio.to_thread(self._keep, teacher.picture, pupil.id, rejected, found)

    def _keep(self, source: str, number: int, rejected: set[Box], found: Sequence[Detection]) -> None:
        """On the layer as it is now, since the person may have gone on correcting."""
        with self._project.transaction():
            if (entry := self._project.entry(number)) and entry.layer and not entry.layer.checked:
                learn(entry.layer, source, rejected, found)
                self._project.save_layer(entry)


def lesson_of(layer: KeptLayer, picture: str) -> tuple[Example, ...]:
    """What the person drew and the surest other boxes, against what the person removed."""
    drawn = [mark.found.box for mark in layer.marks if mark.added and mark.stands]
    untouched = [
        mark.found
        for mark in layer.marks
        if not (mark.added or mark.removed or mark.learnt_from) and mark.dropped_by in ("", picture)
    ]
    kept = drawn[-_LATEST:] + [one.box for one in sorted(untouched, key=lambda one: -one.score)[:_SUREST]]
    removed = [mark.found.box for mark in layer.marks if mark.removed and not mark.added]
    # A second box on one object, or one that was drawn again, was not removed for how it looks.
    spare = on_one_object(corners(removed), corners([one.found.box for one in layer.standing]))[0]
    wrong = [Example(box, counter=True) for number, box in enumerate(removed) if number not in spare]
    return (*map(Example, kept), *wrong[-_LATEST:]) if kept else ()


def learn(layer: KeptLayer, source: str, rejected: set[Box], found: Sequence[Detection]) -> None:
    """Takes what the corrections of the picture `source` teach, in place of what they taught before."""
    marks = layer.marks
    pairs = on_one_object(corners([one.box for one in found]), corners([one.found.box for one in marks]))
    known, found_again = map(set, pairs.tolist())
    for number, mark in enumerate(marks):
        if mark.drawn or mark.removed:
            continue
        is_taken_back = mark.learnt_from and mark.learnt_from == mark.dropped_by
        if is_taken_back and number in found_again:
            mark.learnt_from, mark.dropped_by = source, ""
        elif mark.learnt_from == source:
            mark.dropped_by = mark.dropped_by if number in found_again else source
        elif mark.dropped_by in ("", source):
            mark.dropped_by = source if mark.found.box in rejected else ""
    new = (one for number, one in enumerate(found) if number not in known)
    marks += [Mark(replace(one, label=layer.label), learnt_from=source) for one in new]
