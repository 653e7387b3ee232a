"""The native routes: images in, the answer JSON out."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import JSONResponse

from lookdown.answer.asks import as_box, checked_questions
from lookdown.core.answers import Answer, Ask, Findings
from lookdown.core.examples import as_examples
from lookdown.web.counted import what_was_counted
from lookdown.web.cover import mask_url, zones_in
from lookdown.web.guard import UPLOADS
from lookdown.web.library import Library
from lookdown.web.limits import Refusal
from lookdown.web.pictures import OpenPictures, Shown
from lookdown.web.replies import EventStream, results_of, while_connected
from lookdown.web.schemas import (
    AnswerJson,
    AskRequest,
    CoverJson,
    DetectRequest,
    FindingsJson,
    ImageInfo,
    Search,
    SegmentRequest,
)
from lookdown.web.worker import Ticket, Worker

_RAW_BODY = {
    "requestBody": {
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
    }
}


def image_routes(library: Library, pictures: OpenPictures) -> APIRouter:
    routes = APIRouter(tags=["images"])

    def info(key: str, shown: Shown) -> ImageInfo:
        with shown.naming(), pictures.using(shown.file) as picture:
            (width, height), placed = picture.size, picture.georeference is not None
        return ImageInfo(
            id=key,
            name=shown.name,
            width=width,
            height=height,
            georeferenced=placed,
            version=shown.file.version,
        )

    @routes.post(UPLOADS, status_code=201, openapi_extra=_RAW_BODY)
    async def upload(request: Request, name: Annotated[str, Query(max_length=255)] = "image") -> ImageInfo:
        """The body is the file itself. Only whoever has the id can reach the image."""
        key, shown = await library.upload(name, request.stream())
        try:
            return await asyncio.to_thread(info, key, shown)
        except Exception:
            library.remove(key)
            raise

    @routes.get(UPLOADS)
    def folder() -> list[dict[str, str]]:
        """The images of the served folder. Uploads are never listed."""
        listed = library.listing().items()
        return [{"id": key, "name": shown.name, "version": shown.file.version} for key, shown in listed]

    @routes.get(UPLOADS + "/{image}")
    def describe(image: str) -> ImageInfo:
        return info(image, library.find(image))

    @routes.delete(UPLOADS + "/{image}", status_code=204)
    def remove(image: str) -> None:
        """Forget an upload. The folder is never changed."""
        library.remove(image)

    return routes


def question_routes(library: Library, worker: Worker) -> APIRouter:
    routes = APIRouter(prefix="/v1", tags=["questions"])

    async def reply(request: Request, body: Search, as_list: bool, **what: Any) -> Response:
        if body.like_in and not body.like:
            raise Refusal(400, "like_in needs the boxes of like")
        ticket = Ticket(
            await asyncio.to_thread(library.find, body.image),
            examples=as_examples(body.like),
            examples_in=await asyncio.to_thread(library.find, body.like_in) if body.like_in else None,
            before=await asyncio.to_thread(library.find, body.before) if body.before else None,
            region=as_box(body.region),
            zones=zones_in(body.within),
            **what,
        )
        as_list, mask = as_list or body.within is not None, getattr(body, "mask", None)
        worker.submit(ticket)
        if body.stream:
            return EventStream(ticket, _events(ticket, as_list, mask))
        return JSONResponse(
            await _json(ticket, await while_connected(request, results_of(ticket)), as_list, mask)
        )

    @routes.post("/ask", response_model=AnswerJson | list[AnswerJson])
    async def ask(request: Request, body: AskRequest) -> Response:
        """One answer for `question`, or a list for `questions`. Closing the connection cancels the work."""
        texts = [body.question or ""] if body.questions is None else body.questions
        asks = checked_questions(Ask(text, tuple(body.choices), as_box(body.region)) for text in texts)
        return await reply(request, body, body.questions is not None, asks=asks)

    @routes.post("/detect", response_model=FindingsJson | list[FindingsJson])
    async def detect(request: Request, body: DetectRequest) -> Response:
        """The boxes of `classes`. Closing the connection cancels the work."""
        return await reply(request, body, False, classes=body.classes, min_score=body.min_score)

    @routes.post("/segment", response_model=CoverJson | list[CoverJson])
    async def segment(request: Request, body: SegmentRequest) -> Response:
        """How much ground `classes` cover. Closing the connection cancels the work."""
        return await reply(request, body, False, classes=body.classes, segments=True)

    return routes


async def _json(ticket: Ticket, results: list[Findings], as_list: bool, mask: str | None) -> Any:
    records = [result.to_dict() for result in results]
    for record, result in zip(records, results, strict=True):
        if mask and result.mask:
            record["mask"] = await asyncio.to_thread(mask_url, result, ticket.image, mask)
    return records if as_list else records[0]


async def _events(ticket: Ticket, as_list: bool, mask: str | None) -> AsyncIterator[dict[str, Any]]:
    async for kind, value in ticket.events():
        if kind != "results":
            yield {kind: value}
            continue
        counted = not as_list and isinstance(value[0], Answer) and what_was_counted(value[0], ticket.searched)
        yield {
            "result": await _json(ticket, value, as_list, mask),
            "counted": counted.model_dump() if counted else None,
        }
