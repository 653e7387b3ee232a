"""What both verbs' servers are made of: the guard, error messages, and the files of the pages."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline

from lookdown.web import errors
from lookdown.web.guard import Guard
from lookdown.web.limits import Limits

_STATIC = Path(__file__).with_name("static")


def new_site(page: str, token: str | None, limits: Limits, key: str | None = None, **options: Any) -> FastAPI:
    app = FastAPIOffline(
        title="Lookdown",
        version=version("lookdown"),
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},  # or it would call swagger.io
        **options,
    )
    app.add_middleware(Guard, token=token, limits=limits, key=key)
    for kind in errors.CAUGHT_BY_FASTAPI:
        app.add_exception_handler(kind, errors.handle)
    app.mount("/static", StaticFiles(directory=_STATIC))
    app.mount("/leaflet", StaticFiles(packages=[("xstatic.pkg.leaflet", "data")]))

    @app.get("/", include_in_schema=False)
    async def index() -> FileResponse:
        return FileResponse(_STATIC / page)

    return app
