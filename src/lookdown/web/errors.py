"""Every failure as one message, in the shape that OpenAI's clients read."""

import errno
import html
import logging
from typing import Any

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse

from lookdown.core.errors import LookdownError
from lookdown.web.limits import Refusal

CAUGHT_BY_FASTAPI = (RequestValidationError, HTTPException)
"""The guard answers for all others."""
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "2"}}
_PAGE = """<!doctype html><html lang="en"><meta name="viewport" content="width=device-width">
<title>Lookdown</title><body style="max-width: 30em; margin: 20vh auto; padding: 1em; font: 17px system-ui">
<h1>This page cannot be opened</h1><p>{}.</p>"""


def described(error: BaseException) -> dict[str, Any]:
    status, message = _status_and_message(error)
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message.encode(errors="replace").decode(), "type": kind, "code": status}}


def error_response(error: BaseException) -> JSONResponse:
    body = described(error)
    status = body["error"]["code"]
    return JSONResponse(body, status, _HEADERS.get(status))


def error_page(error: BaseException) -> HTMLResponse:
    """For a person who followed a link."""
    status, message = _status_and_message(error)
    if status == 401:
        message = "open the whole link that Lookdown printed when it started, with the token at its end"
    return HTMLResponse(_PAGE.format(html.escape(message[:1].upper() + message[1:])), status)


async def handle(request: Request, error: Exception) -> JSONResponse:
    return error_response(error)


def _status_and_message(error: BaseException) -> tuple[int, str]:
    match error:
        case Refusal():
            return error.status, str(error)
        case LookdownError():
            return 400, str(error)
        case HTTPException(__cause__=Refusal() as cause):  # raised while FastAPI read the body
            return cause.status, str(cause)
        case HTTPException():
            return error.status_code, str(error.detail)
        case RequestValidationError():
            return 400, _first_fault(error.errors()[0])
        case OSError(errno=errno.ENOSPC | errno.EDQUOT | errno.EFBIG):
            return 507, f"the server cannot store the result: {error.strerror}"
        case ClientDisconnect():
            return 400, "the request was broken off"
    logging.getLogger("lookdown").error("A request failed", exc_info=error)
    return 500, "Lookdown failed on this request; the cause is in the server's log"


def _first_fault(fault: dict[str, Any]) -> str:
    if fault["type"] == "json_invalid" or isinstance(fault.get("input"), bytes):
        return "the body must be JSON, sent as application/json"
    place = ".".join(map(str, fault["loc"][1:])) or "the body"
    return f"{place}: {fault['msg'].removeprefix('Value error, ')}"
