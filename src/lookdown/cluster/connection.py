"""Joins a Ray cluster, or starts one that talks to nothing outside this machine."""

import logging
import os
import shutil
import socket
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

from lookdown.core.errors import LookdownError, first_line

LOCAL, AUTO = "local", "auto"
_CONNECT_SECONDS = 5
_LOG_LEVEL = "RAY_BACKEND_LOG_LEVEL"
_ONE_ATTEMPT = {"RAY_gcs_server_port_wait_time_s": "1"}  # it takes 40 s, and Ray would make twenty
_OBJECT_STORE_BYTES = 256 << 20  # only names and results pass through it


def check(address: str) -> None:
    """Refuse at once what Ray would try for minutes."""
    try:
        import ray.data  # noqa: F401
    except ImportError:
        raise LookdownError("--ray needs Ray: pip install 'lookdown[ray]'") from None
    if address in (LOCAL, AUTO):
        return
    try:
        parts = urlsplit(f"//{address}")
        if not (parts.hostname and parts.port and parts.netloc == address):
            raise ValueError
        socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()
    except ValueError:
        raise LookdownError(f"--ray {address}: expected local, auto, or the head's HOST:PORT") from None
    except OSError as error:
        raise LookdownError(f"--ray {address}: cannot be reached: {error.strerror or error}") from None


@contextmanager
def connected(address: str) -> Iterator[None]:
    import ray

    if ray.is_initialized():
        if address != AUTO:
            raise LookdownError(f"ray={address!r}: this program is on a cluster already; give ray='auto'")
        yield
        return
    # Ray would report a worker's death on standard output, which is for results.
    with _without_looking_outside(), patch("ray._private.worker.print_to_stdstream", _ignore):
        session = _init(address)
        try:
            yield
        finally:
            ray.shutdown(wait_for_processes=True)
    if address == LOCAL:  # after a failure, its logs stay
        shutil.rmtree(session.address_info["session_dir"], ignore_errors=True)


def _init(address: str) -> Any:
    import ray.data  # which sets up its logging
    from joblib import cpu_count

    local = {
        "num_cpus": cpu_count(),  # Ray's own count ignores the cores that a process is confined to
        "resources": {"TPU": 0},  # or it may ask the cloud's metadata service about them
        "object_store_memory": _OBJECT_STORE_BYTES,
        "include_dashboard": False,
    }
    options, variables = (local, {}) if address == LOCAL else ({}, _ONE_ATTEMPT)
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    try:
        with patch.dict(os.environ, variables), nullcontext() if _LOG_LEVEL in os.environ else _hushed():
            return ray.init(address, logging_level=logging.CRITICAL, log_to_driver=False, **options)
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        ray.shutdown()
        hint = "" if address == LOCAL else "; run this on a machine that has joined with `ray start`"
        raise LookdownError(f"--ray {address}: {first_line(error).partition('. ')[0]}{hint}") from None


@contextmanager
def _hushed() -> Iterator[None]:
    """Ray's native code writes past Python's logging, and even announces that it was told to be quiet."""
    errors = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere, patch.dict(os.environ, {_LOG_LEVEL: "fatal"}):
            os.dup2(nowhere.fileno(), 2)
            yield
    finally:
        os.dup2(errors, 2)
        os.close(errors)


def _ignore(*_: object, **__: object) -> None:
    pass


@contextmanager
def _without_looking_outside() -> Iterator[None]:
    """Ray has no public switch for the last two of these. If it renames them, this fails before it starts."""
    variables = {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # as below, for the processes that Ray starts
    }
    with (
        patch.dict(os.environ, variables),
        # Loopback is this machine's address. Else Ray looks for a route to 8.8.8.8, and listens everywhere.
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        # Even with the dashboard and statistics off, this process probes the clouds' metadata addresses.
        patch("ray._private.node.Node.start_api_server"),
    ):
        yield
