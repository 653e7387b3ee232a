"""The routes that OpenAI's clients call."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from lookdown.answer.asks import checked_questions
from lookdown.answer.prompting import OPEN_TOKENS
from lookdown.core.answers import Ask
from lookdown.web.library import Library
from lookdown.web.limits import Refusal
from lookdown.web.replies import EventStream, while_connected
from lookdown.web.schemas import Label, Text
from lookdown.web.worker import Ticket, Worker

MODEL = "lookdown"
MAX_TOKENS = 1024
MAX_HISTORY = 12_000
"""Characters."""


class ImageUrl(BaseModel):
    url: str = Field(description="A base64 data URL. No other URL is fetched.")


class Part(BaseModel):
    type: Literal["text", "image_url"]
    text: Text = ""
    image_url: ImageUrl | str | None = None


class Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant"]
    content: Annotated[list[Part], Field(max_length=200)] | Text | None = None

    @property
    def parts(self) -> list[Part]:
        return (
            self.content if isinstance(self.content, list) else [Part(type="text", text=self.content or "")]
        )

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts if part.text).strip()

    @property
    def images(self) -> list[str]:
        given = (part.image_url for part in self.parts if part.image_url)
        return [one if isinstance(one, str) else one.url for one in given]


class ChatRequest(BaseModel):
    """Sampling settings are accepted and have no effect: the same question gets the same answer."""

    model: Text = MODEL
    messages: list[Message] = Field(min_length=1, max_length=200)
    stream: bool | None = False
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    stop: list[Label] | Label | None = Field(None, max_length=200)
    n: Literal[1] | None = 1
    tools: list[Any] | None = None
    response_format: dict[str, Any] | None = None


def chat_routes(library: Library, worker: Worker, has_partner: bool) -> APIRouter:
    routes = APIRouter(prefix="/v1", tags=["OpenAI-compatible"])
    card = {"id": MODEL, "object": "model", "created": int(time.time()), "owned_by": "lookdown"}

    @routes.get("/models")
    async def models() -> dict[str, Any]:
        return {"object": "list", "data": [card]}

    @routes.get(f"/models/{MODEL}", include_in_schema=False)
    async def model() -> dict[str, Any]:
        return card

    @routes.post("/chat/completions")
    async def chat(request: Request, body: ChatRequest) -> Response:
        """Answers the last message about the latest image. `lookdown` in the reply holds the answer JSON."""
        url, ask = _read(body)
        ticket = Ticket(await asyncio.to_thread(library.find, url), [ask], streams_text=True)
        worker.submit(ticket)
        head = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": MODEL}
        # With a partner, the words being written are only a first opinion.
        live = bool(body.stream) and not (has_partner and ask.max_tokens is None)
        pieces = _pieces(ticket, [body.stop] if isinstance(body.stop, str) else body.stop or [], live)
        if body.stream:
            return EventStream(ticket, _chunks(head | {"object": "chat.completion.chunk"}, pieces))
        text, reason, extra = await while_connected(request, anext(pieces))
        choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": reason}
        return JSONResponse(head | {"object": "chat.completion", "choices": [choice]} | extra)

    return routes


def _read(body: ChatRequest) -> tuple[str, Ask]:
    if body.tools or (body.response_format or {}).get("type", "text") != "text":
        raise Refusal(400, "tools and response_format are not supported; /v1/ask answers in JSON")
    spoken = [message for message in body.messages if message.role in ("user", "assistant")]
    if not spoken or spoken[-1].role != "user":
        raise Refusal(400, "the last message must be the user's")
    start = max((number for number, message in enumerate(spoken) if message.images), default=None)
    if start is None or len(spoken[start].images) > 1:
        raise Refusal(400, "send one image, as a data URL in an image_url part of a message")
    if not (url := spoken[start].images[0])[:5].lower() == "data:":
        raise Refusal(400, "this server fetches no URL: send the image as a base64 data URL")
    # As a turn of its own, an instruction leaves the question's wording for the engine to read.
    history = [(one.text, "Understood.") for one in body.messages if one not in spoken and one.text]
    question = ""
    for message in spoken[start:]:  # what was said of an earlier image would mislead
        if message.role == "user":
            question = f"{question}\n{message.text}".strip()
        else:
            history.append((question, message.text))
            question = ""
    if (length := sum(len(text) for turn in history for text in turn)) > MAX_HISTORY:
        raise Refusal(400, f"a conversation of {length:,} characters is past the limit of {MAX_HISTORY:,}")
    limit = body.max_completion_tokens or body.max_tokens
    ask = Ask(question, history=tuple(history), max_tokens=limit and min(limit, MAX_TOKENS))
    return url, checked_questions(ask)[0]


Piece = tuple[str, str | None, dict[str, Any]]
"""More of the reply and, with the last of it, why it ended and the answer JSON."""


async def _pieces(ticket: Ticket, stops: list[str], live: bool) -> AsyncIterator[Piece]:
    sent, tokens, held_back = "", 0, max(map(len, stops), default=1) - 1
    async for kind, value in ticket.events():
        if kind == "text":
            tokens += 1
            text = _before(stops, value)[: max(0, len(value) - held_back)]
            if live and text.startswith(sent) and text != sent:
                yield text[len(sent) :], None, {}
                sent = text
        elif kind == "results":
            if (answer := value[0]).error:
                raise Refusal(400, answer.error)
            text = _before(stops, answer.answer)
            cut_short = text == answer.answer and tokens >= (ticket.asks[0].max_tokens or OPEN_TOKENS)
            yield text[len(sent) :], "length" if cut_short else "stop", {"lookdown": answer.to_dict()}


def _before(stops: list[str], text: str) -> str:
    return text[: min((text.index(stop) for stop in stops if stop in text), default=len(text))]


async def _chunks(head: dict[str, Any], pieces: AsyncIterator[Piece]) -> AsyncIterator[dict[str, Any]]:
    def chunk(delta: dict[str, str], reason: str | None = None) -> dict[str, Any]:
        return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}

    yield chunk({"role": "assistant", "content": ""})
    async for text, reason, extra in pieces:
        if text:
            yield chunk({"content": text})
        if reason:
            yield chunk({}, reason) | extra
