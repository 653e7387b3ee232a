"""Puts an app on a port."""

import re
import secrets
import signal
import socket
import threading
from contextlib import suppress
from typing import Self

import psutil
import uvicorn
from fastapi import FastAPI

from lookdown.core.errors import LookdownError
from lookdown.web.guard import is_loopback

LOOPBACK = "127.0.0.1"


def token_for(host: str, given: str | None) -> str | None:
    """Only loopback goes without one."""
    if given and not re.fullmatch(r"[\w.~-]{12,}", given, re.ASCII):
        raise LookdownError("--token takes at least 12 letters, digits, or . _ ~ -")
    return given or (None if is_loopback(host) else secrets.token_urlsafe(18))


def _names_of(host: str) -> list[str]:
    """What to type into a browser, on another device too."""
    if host in ("", "0.0.0.0"):
        addresses = (address for interface in psutil.net_if_addrs().values() for address in interface)
        return [address.address for address in addresses if address.family == socket.AF_INET] or [LOOPBACK]
    return [socket.gethostname() if host == "::" else f"[{host}]" if ":" in host else host]


class Listener:
    """Takes its port at once, so that a busy one is reported before any model is loaded."""

    def __init__(self, host: str = LOOPBACK, port: int = 0, token: str | None = None) -> None:
        self.token = token_for(host, token)
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self._socket = socket.create_server((host, port), family=family)
        except (OSError, OverflowError) as error:
            cause = str(getattr(error, "strerror", error)).partition(" (")[0]
            raise LookdownError(f"cannot listen on {host} port {port}: {cause}") from None
        # Accepted connections inherit this. Without it each reply waits 40 ms for an acknowledgement.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._urls = [f"http://{name}:{self._socket.getsockname()[1]}" for name in _names_of(host)]
        self.url = self._urls[0]
        self.links = self.links_with(self.token)
        self._server: uvicorn.Server | None = None

    def links_with(self, secret: str | None) -> str:
        return " or ".join(f"{url}/?token={secret}" if secret else url for url in self._urls)

    def run(self, app: FastAPI) -> None:
        """Until Ctrl+C or `stop`."""
        if threading.current_thread() is threading.main_thread():
            # uvicorn passes the signal on once it has stopped. This way the uploads are still removed.
            signal.signal(signal.SIGTERM, signal.default_int_handler)
        config = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=2)
        self._server = uvicorn.Server(config)
        with suppress(KeyboardInterrupt):
            self._server.run([self._socket])

    def stop(self) -> None:
        if self._server:
            self._server.should_exit = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()
