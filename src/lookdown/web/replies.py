"""Waits for a ticket on a client's behalf, and cancels it if the client goes away."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable
from typing import Any, TypeVar

from starlette.requests import ClientDisconnect, Request
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from lookdown.core.answers import Findings
from lookdown.web.errors import described
from lookdown.web.worker import Ticket

Value = TypeVar("Value")


async def while_connected(request: Request, work: Awaitable[Value]) -> Value:
    """The request's body must have been read: all that is left to receive is its end."""
    task, gone = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([task, gone], return_when=asyncio.FIRST_COMPLETED)
        if task.done():
            return task.result()
        raise ClientDisconnect
    finally:
        task.cancel()
        gone.cancel()


async def results_of(ticket: Ticket) -> list[Findings]:
    results = []
    async for event in ticket.events():
        results = event.value
    return results


class EventStream(StreamingResponse):
    """Server-sent events, each a JSON object, and then [DONE]. A failure is the last event."""

    def __init__(self, ticket: Ticket, events: AsyncIterator[dict[str, Any]]) -> None:
        super().__init__(_lines(events), media_type="text/event-stream")
        self._ticket = ticket

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await while_connected(Request(scope, receive), self.stream_response(send))
        except (ClientDisconnect, OSError):
            pass
        finally:
            self._ticket.cancelled = True


async def _lines(events: AsyncIterator[dict[str, Any]]) -> AsyncIterator[str]:
    try:
        async for event in events:
            yield f"data: {json.dumps(event)}\n\n"
    except Exception as error:
        yield f"data: {json.dumps(described(error))}\n\n"
    yield "data: [DONE]\n\n"
