"""Answers the page's questions, whether or not a tab is open. After a restart they go on where they were."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from lookdown.core.answers import Answer, Ask
from lookdown.core.boxes import Box
from lookdown.core.errors import LookdownError
from lookdown.language.changes import read_change
from lookdown.perceive.alignment.survey import align
from lookdown.store.file_versions import model_stamp
from lookdown.store.project import Project
from lookdown.store.records import Entry, Job, KeptLayer, Mark
from lookdown.store.resume import digest
from lookdown.web.counted import what_was_counted
from lookdown.web.errors import described
from lookdown.web.limits import Refusal
from lookdown.web.project.entries import corrections_in, current, drawn_in, record
from lookdown.web.project.shelf import Shelf
from lookdown.web.worker import Ticket, Worker

_BUSY_SECONDS = 0.5


def models_digest(names: Mapping[str, str], bands: Sequence[int] | None) -> str:
    stamps = [model_stamp(name) for name in names.values() if Path(name).is_dir()]
    return digest(names, stamps, bands and list(bands), version("lookdown"))


class Jobs:
    """A job asks about one picture at a time, so that other questions get their turn."""

    def __init__(self, project: Project, shelf: Shelf, worker: Worker, models: str) -> None:
        self._project, self._shelf, self._worker, self._models = project, shelf, worker, models
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self.progress: dict[int, Any] = {}
        """Of each job's present picture."""

    def start(self, job: Job) -> int:
        """A question that already has a table goes on with that table."""
        job.models = self._models
        same = (
            one
            for one in self._project.jobs()
            if job.is_table and one.is_table and _asking(one) == _asking(job)
        )
        job.id = next((one.id for one in same), 0)
        self._end(job.id)
        job.id = self._project.save_job(job)
        self._tasks[job.id] = asyncio.create_task(self._run(job))
        return job.id

    def resume(self) -> None:
        for job in (job for job in self._project.jobs() if job.state == "running"):
            if job.models == self._models:
                self._tasks[job.id] = asyncio.create_task(self._run(job))
            else:  # one table must not mix two models' answers unasked
                self.stop(job.id)

    def stop(self, number: int) -> None:
        self._end(number)
        self._settle(number, "stopped")

    async def pause(self) -> None:
        """They stay marked as running, for the next start."""
        tasks = list(self._tasks.values())
        for number in list(self._tasks):
            self._end(number)
        await asyncio.gather(*tasks, return_exceptions=True)

    def _end(self, number: int) -> None:
        self.progress.pop(number, None)
        if task := self._tasks.pop(number, None):
            task.cancel()

    def _settle(self, number: int, state: Any, error: str | None = None) -> None:
        with self._project.transaction():
            if (job := self._project.job(number)) and job.state == "running":
                job.state, job.error = state, error
                self._project.save_job(job)

    async def _run(self, job: Job) -> None:
        try:
            has_found = False
            for picture in job.pictures:
                earlier = await asyncio.to_thread(self._project.entries_of, picture)
                entry = _still_good(earlier, job) or await self._answer(job, picture, earlier)
                has_found |= bool(current(entry).boxes or entry.answer.mask)
                if has_found and job.pictures[1:] and picture == job.pictures[-1]:
                    await asyncio.to_thread(self._align, job)
                if not await asyncio.to_thread(self._keep, job.id, entry):
                    break
            self._settle(job.id, "done")
        except Exception as error:
            self._settle(job.id, "stopped", described(error)["error"]["message"])
        self._tasks.pop(job.id, None)
        self.progress.pop(job.id, None)

    def _align(self, job: Job) -> None:
        """As part of the job, with its progress, so that the total and the map are quick."""
        paths = []
        for picture in job.pictures:
            with suppress(Refusal, LookdownError):
                paths.append(str(self._shelf.find(picture).file.path))

        def report(what: str, done: int, total: int) -> None:
            if job.id not in self._tasks:
                raise Refusal(409, "The job was stopped.")
            self.progress[job.id] = {"what": what, "done": done, "total": total}

        align(paths, report)

    def _keep(self, number: int, entry: Entry) -> bool:
        """False if the job was stopped or removed meanwhile."""
        project = self._project
        with project.transaction():
            if not ((job := project.job(number)) and job.state == "running"):
                return False
            if entry.picture in job.pictures:
                is_there = entry.id and project.entry(entry.id)
                project.answer_with(number, entry.picture, entry.id if is_there else record(project, entry))
            if [entry.picture] == job.pictures[-1:]:  # so that a tab sees the last answer and the end as one
                self._settle(number, "done")
        return True

    async def _answer(self, job: Job, picture: str, earlier: Sequence[Entry]) -> Entry:
        corrected = corrections_in(earlier)
        about: dict[str, Any] = {
            "examples": len(job.like),
            "asking": _asking(job),
            "basis": digest(corrected),
        }
        examples_in = await asyncio.to_thread(self._shelf.find, job.like_in) if job.like_in else None
        try:
            ticket = Ticket(
                await asyncio.to_thread(self._shelf.find, picture),
                [Ask(job.question, region=job.region)],
                region=job.region,
                examples=job.like,
                examples_in=examples_in,
                before=await asyncio.to_thread(self._shelf.find, job.before) if job.before else None,
                corrected=() if job.like else corrected,
            )
            answer = await self.result_of(ticket, job.id)
        except (Refusal, LookdownError) as error:
            if not job.is_table:
                raise
            nothing: dict[str, Any] = {
                "image": "",
                "answer": "",
                "confidence": None,
                "unsure": True,
                "model": "none",
            }
            return Entry(picture, Answer(question=job.question, error=str(error), **nothing), **about)
        counted = what_was_counted(answer, ticket.searched)
        if counted is None or (job.before and read_change(job.question)):
            return Entry(picture, answer, **about)
        drawn, examples = drawn_in(earlier), digest(job.like, job.like_in) if job.like else ""
        marks = [Mark(found, found.box in drawn) for found in answer.boxes]
        layer = KeptLayer(counted.label, Box(*counted.region), marks, answer.unsure, examples)
        return Entry(picture, replace(answer, boxes=()), layer, **about)

    async def result_of(self, ticket: Ticket, job: int = 0) -> Any:
        while not self._worker.has_room:
            await asyncio.sleep(_BUSY_SECONDS)
        self._worker.submit(ticket)
        self.progress.pop(job, None)
        async for kind, value in ticket.events():
            if kind == "progress" and job:
                self.progress[job] = value
        return replace(value[0], image="")  # a picture's name may change


def _asking(job: Job) -> str:
    question, region = " ".join(job.question.casefold().split()).rstrip("?"), [*map(float, job.region or ())]
    return digest(question, region, job.like, job.like_in, job.models, *filter(None, [job.before]))


def _still_good(earlier: Sequence[Entry], job: Job) -> Entry | None:
    """The same question's answer, if a person corrected it or no correction has come since."""
    same = [entry for entry in reversed(earlier) if entry.asking == _asking(job) and not entry.answer.error]
    basis = digest(corrections_in(earlier)) if same else ""
    return next((one for one in same if (one.layer and one.layer.is_corrected) or one.basis == basis), None)
