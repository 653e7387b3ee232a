"""The page's own routes. They are no part of the API, and only the printed link opens them."""

import asyncio
import io
import secrets
import threading
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from cachetools import LRUCache, cached
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from pydantic import Field
from starlette.background import BackgroundTask

from lookdown.answer.asks import as_box, checked_questions
from lookdown.answer.exports import flight_features
from lookdown.core.answers import Total
from lookdown.core.examples import as_examples
from lookdown.perceive.naming import sheet_of
from lookdown.store.project import Project
from lookdown.store.records import Entry, Job
from lookdown.store.resume import digest
from lookdown.web.cover import overlay
from lookdown.web.guard import PROJECT, UPLOADS
from lookdown.web.limits import Refusal
from lookdown.web.project import downloads, entries
from lookdown.web.project.importing import OldEntry, import_entries
from lookdown.web.project.jobs import Jobs
from lookdown.web.project.shelf import Shelf
from lookdown.web.project.teaching import Teaching
from lookdown.web.schemas import Correction, GroundMarks, Lesson, Question
from lookdown.web.tiles import Tiles, tile_routes
from lookdown.web.worker import Ticket

Number = Annotated[int, Field(ge=0, lt=2**63)]


def project_routes(
    project: Project, shelf: Shelf, jobs: Jobs, tiles: Tiles, scratch: Path, bands: Sequence[int] | None
) -> APIRouter:
    name = digest(project.key)

    async def is_meant(request: Request) -> None:
        """A tab left open must not correct the project that is served at its address next."""
        if request.headers.get("lookdown-project", name) != name:
            raise Refusal(409, "Lookdown now serves another project. Reload the page.")

    routes = APIRouter(prefix=PROJECT, include_in_schema=False, dependencies=[Depends(is_meant)])
    routes.include_router(_picture_routes(shelf, tiles))
    routes.include_router(_answer_routes(project, shelf, jobs))
    routes.include_router(_download_routes(project, shelf, scratch, bands))

    @routes.get("/entries/{number}/groups/{group}")
    def close_ups(number: Number, group: Number) -> Response:
        entry, sheet = _entry(project, number), io.BytesIO()
        if group >= len(entry.answer.groups):
            raise Refusal(404, "This answer has no such group.")
        with (shown := shelf.find(entry.picture)).naming(), tiles.pictures.using(shown.file) as picture:
            sheet_of(picture, entry.answer.groups[group], 256).save(sheet, "JPEG", quality=90)
        return Response(sheet.getvalue(), media_type="image/jpeg")

    @routes.get("")
    def changes(since: Number = 0) -> JSONResponse:
        """What is new after revision `since`. With `pictures` in it, it is all that there is."""
        if not since:
            shelf.refresh()
        with project.transaction():
            revision, reset = project.revisions()
            since = since if reset <= since <= revision else 0
            state = {
                "name": name,
                "revision": revision,
                "entries": [entries.summary(entry) for entry in project.entries(since)],
                "jobs": [_job(project, job) for job in project.jobs(since)],
                "progress": dict(jobs.progress),
            }
            return JSONResponse(state | ({} if since else {"pictures": shelf.pictures()}))

    @routes.delete("", status_code=204)
    async def delete() -> None:
        await jobs.pause()
        await asyncio.to_thread(project.clear)
        await asyncio.to_thread(shelf.refresh)

    @routes.post("/import")
    def take_in(old: list[OldEntry]) -> list[float]:
        shelf.refresh()
        return import_entries(project, shelf, old)

    return routes


def _job(project: Project, job: Job) -> dict[str, Any]:
    return {
        "id": job.id,
        "question": job.question,
        "isTable": job.is_table,
        "size": len(job.pictures),
        "examples": len(job.like),
        "state": job.state,
        "error": job.error,
        "entries": list(project.answered(job.id).values()),
    }


def _picture_routes(shelf: Shelf, tiles: Tiles) -> APIRouter:
    routes = APIRouter()
    routes.include_router(tile_routes(tiles, shelf.find))

    @routes.post(UPLOADS, status_code=201)
    async def upload(request: Request, name: Annotated[str, Query(max_length=1000)] = "image") -> str:
        return await shelf.add(name, request.stream())

    @routes.get(UPLOADS + "/{image}")
    def describe(image: str) -> dict[str, Any]:
        with (shown := shelf.find(image)).naming(), tiles.pictures.using(shown.file) as picture:
            placed = bool(picture.georeference or flight_features(picture, ""))
            duration = getattr(picture, "duration", None)
            return {
                "width": picture.size[0],
                "height": picture.size[1],
                "placed": placed,
                "duration": duration,
            }

    @routes.delete(UPLOADS + "/{image}", status_code=204)
    def remove(image: str) -> None:
        shelf.remove(image)

    @routes.post("/footprints")
    def footprints(pictures: list[str]) -> JSONResponse:
        return JSONResponse([shelf.footprint(picture) for picture in pictures])

    return routes


def _answer_routes(project: Project, shelf: Shelf, jobs: Jobs) -> APIRouter:
    routes, teaching = APIRouter(), Teaching(project, shelf, jobs)

    @routes.post("/jobs")
    async def ask(body: Question) -> int:
        checked_questions(body.question)
        if body.all:
            await asyncio.to_thread(shelf.refresh)
        pictures = [one["id"] for one in shelf.pictures()] if body.all else [body.image]
        like, region = as_examples(body.like), None if body.all else as_box(body.region)
        pictures = [picture for picture in pictures if not (body.all and picture == body.before)]
        like_in = body.image if like else None
        return jobs.start(
            Job(body.question, pictures, body.all, "", region, like, like_in, before=body.before)
        )

    @routes.post("/jobs/{number}/stop", status_code=204)
    async def stop(number: Number) -> None:
        jobs.stop(number)

    @routes.delete("/jobs/{number}", status_code=204)
    async def remove_job(number: Number) -> None:
        jobs.stop(number)
        project.remove_job(number)

    @routes.get("/entries/{number}")
    def boxes(number: Number) -> JSONResponse:
        """Each as its corners, its number in the layer, and whether a person drew it."""
        entry = _entry(project, number)
        if entry.layer:
            marks = enumerate(entry.layer.marks)
            found = [(one.found.box, place, one.drawn) for place, one in marks if one.stands]
        else:
            drawn = entries.drawn_in(project.entries_of(entry.picture))
            found = [(one.box, place, one.box in drawn) for place, one in enumerate(entry.answer.boxes)]
        gone = [place for place, one in enumerate(entry.answer.boxes) if one.label.startswith("gone ")]
        times = [one.time for one in entry.answer.boxes] if entry.answer.is_of_video else None
        drawing = {"boxes": found, "times": times, "gone": gone, "cover": overlay(entry.answer.mask)}
        return JSONResponse({"id": number, "revision": entry.revision} | drawing)

    @routes.post("/cover")
    async def preview(body: GroundMarks) -> dict[str, Any]:
        """What the marks make of the picture. It is not kept."""
        shown, marks = await asyncio.to_thread(shelf.find, body.image), as_examples(body.like)
        cover = await jobs.result_of(Ticket(shown, region=as_box(body.region), examples=marks, segments=True))
        drawn = await asyncio.to_thread(overlay, cover.mask) or {}
        return drawn | {"shares": [one.answer for one in cover.classes]}

    @routes.post("/entries/{number}")
    def correct(number: Number, change: Correction) -> int | None:
        return entries.correct(project, number, change)

    @routes.post("/entries/{number}/teach", status_code=204)
    async def teach(number: Number, body: Lesson) -> None:
        await teaching.teach(_entry(project, number), body.all)

    @routes.delete("/entries/{number}", status_code=204)
    def remove_entry(number: Number) -> None:
        project.remove_entry(number)

    return routes


def _entry(project: Project, number: int) -> Entry:
    if (entry := project.entry(number)) is None:
        raise Refusal(404, "That answer is no longer in the project.")
    return entry


def _download_routes(project: Project, shelf: Shelf, scratch: Path, bands: Sequence[int] | None) -> APIRouter:
    routes = APIRouter()

    @cached(
        LRUCache(8),
        key=lambda rows: tuple((row.entry.id, row.entry.revision, row.answer.image) for row in rows),
        lock=threading.Lock(),
    )
    def total_of(rows: Sequence[downloads.Row]) -> Total | None:
        return downloads.total_of(rows)

    @routes.get("/jobs/{number}/total")
    def add_up(number: Number) -> dict[str, Any] | None:
        rows = downloads.rows_of(project, shelf, project.entries_in(number))
        return asdict(added) if (added := total_of(rows)) else downloads.cover_of(rows)

    @routes.get("/jobs/{number}/ground")
    def ground(number: Number) -> JSONResponse:
        return JSONResponse(
            downloads.on_the_ground(downloads.rows_of(project, shelf, project.entries_in(number)))
        )

    @routes.get("/download/{kind}")
    def download(
        kind: downloads.Kind, table: Number = 0, entry: Number = 0, picture: str = ""
    ) -> FileResponse:
        """Of a table, of one answer, of a picture's answers, or else of all corrected counts."""
        if table or entry:
            chosen = project.entries_in(table) if table else [_entry(project, entry)]
        elif picture:
            chosen = project.entries_of(picture)
        else:
            chosen = [one for one in project.entries() if one.layer and one.layer.is_corrected]
        rows, path = downloads.rows_of(project, shelf, chosen), scratch / f"{secrets.token_hex(16)}.{kind}"
        try:
            remark = downloads.write(kind, path, rows, total_of(rows) if table else None, bands)
        except Exception:
            path.unlink(missing_ok=True)
            raise
        headers, afterwards = {"Lookdown-Remark": quote(remark)}, BackgroundTask(path.unlink)
        return FileResponse(path, headers=headers, filename=f"lookdown.{kind}", background=afterwards)

    return routes
