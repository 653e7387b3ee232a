"""Decides who may talk to the server, and how much they may send."""

import ipaddress
import secrets
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lookdown.web.errors import error_page, error_response
from lookdown.web.limits import Limits, Refusal, too_large

UPLOADS = "/v1/images"
PROJECT = "/project"
_YEAR = 365 * 86400
_POLICY = (
    "default-src 'self'; img-src 'self' data: blob:; style-src 'self' 'unsafe-inline';"
    " base-uri 'none'; form-action 'self'; frame-ancestors 'self'"
)
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
# Swagger UI is started by a script inside its page.
_DOCS_HEADERS = _HEADERS | {"Content-Security-Policy": f"{_POLICY}; script-src 'self' 'unsafe-inline'"}


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@dataclass
class Guard:
    app: ASGIApp
    token: str | None
    limits: Limits
    key: str | None = None
    """Without a token, it still keeps the page and its project to those who have the link."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request, extra = Request(scope), _DOCS_HEADERS if scope["path"] == "/docs" else _HEADERS
        started = False

        async def send_with_headers(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started = True
                headers = MutableHeaders(scope=message)
                for name, value in extra.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            _check_origin(request)
            responder = self._admit(request) or self.app
            await responder(scope, self._limited(request, receive), send_with_headers)
        except Exception as error:
            if started:
                raise
            is_opened = request.method == "GET" and "text/html" in request.headers.get("accept", "")
            await (error_page if is_opened else error_response)(error)(scope, receive, send_with_headers)

    def _admit(self, request: Request) -> Response | None:
        """A link with the token leaves it in a cookie, and out of the address bar."""
        path, secret = request.scope["path"], self.token or self.key
        if self.token is None:
            _check_host(request)
        if secret is None or not (self.token or path == "/" or path.startswith(PROJECT)):
            return None
        # Browsers share cookies between the ports of a host.
        cookie = f"lookdown-{(request.scope.get('server') or ('', ''))[1]}"
        if path == "/" and _is_same(request.query_params.get("token"), secret):
            response = RedirectResponse("/", 303)
            response.set_cookie(cookie, secret, None if self.token else _YEAR, httponly=True, samesite="lax")
            return response
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if (scheme.lower() == "bearer" and _is_same(bearer, secret)) or _is_same(
            request.cookies.get(cookie), secret
        ):
            return None
        raise Refusal(
            401, "this server needs its token: open the link that it printed, or send it as the API key"
        )

    def _limited(self, request: Request, receive: Receive) -> Receive:
        is_upload = request.scope["path"] in (UPLOADS, PROJECT + UPLOADS)
        limit = self.limits.upload_bytes if is_upload else self.limits.request_bytes
        refusal, received, values = too_large("the file" if is_upload else "the request", limit), 0, 0
        if int(request.headers.get("content-length", 0)) > limit:
            raise refusal

        async def counted() -> Message:
            nonlocal received, values
            message = await receive()
            body = message.get("body", b"")
            received += len(body)
            values += 0 if is_upload else sum(map(body.count, b",[{"))
            if received > limit:
                raise refusal
            if values > self.limits.request_values:
                raise Refusal(413, f"the request is past the limit of {self.limits.request_values:,} values")
            return message

        return counted


def _is_same(given: str | None, secret: str) -> bool:
    return bool(given and secrets.compare_digest(given.encode(), secret.encode()))


def _check_host(request: Request) -> None:
    """Another site can point its own name at 127.0.0.1, but the browser then sends that name."""
    try:
        host = urlsplit(f"//{request.headers.get('host', '')}").hostname
    except ValueError:
        host = None
    if not is_loopback(host or ""):
        raise Refusal(403, "this server answers only to localhost; for other names, start it with --token")


def _check_origin(request: Request) -> None:
    headers = request.headers
    own = [f"{scheme}://{headers.get('host')}" for scheme in ("http", "https")]
    follows_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
    embedded = headers.get("sec-fetch-site") in ("cross-site", "same-site") and not follows_link
    if embedded or headers.get("origin", own[0]) not in own:
        raise Refusal(403, "requests from other sites' pages are refused")
