"""The server of `lookdown serve`, put together."""

import asyncio
import threading
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fastapi import FastAPI

from lookdown.answer.engine import Lookdown
from lookdown.language.nouns import plural
from lookdown.store.project import Project
from lookdown.web.api import image_routes, question_routes
from lookdown.web.chat import chat_routes
from lookdown.web.downloads import download_routes
from lookdown.web.library import Library
from lookdown.web.limits import Limits
from lookdown.web.project.jobs import Jobs, models_digest
from lookdown.web.project.routes import project_routes
from lookdown.web.project.shelf import Shelf
from lookdown.web.site import new_site
from lookdown.web.tiles import Tiles, tile_routes
from lookdown.web.worker import Worker

_OFTEN_COUNTED = ("car", "person", "building", "tree", "boat")
_OPEN_QUESTIONS = ("What share is flooded?", "Is this a rural or an urban area?", "Describe the scene.")


def create_app(
    engine: Lookdown,
    scratch: Path,
    project: Project,
    *,
    folder: Path | None = None,
    bands: Sequence[int] | None = None,
    token: str | None = None,
    limits: Limits | None = None,
) -> FastAPI:
    """It loads the engine's models now. The API's uploads are kept in the folder `scratch`."""
    limits = limits or Limits()
    team = {"model": engine.model, "partner": engine.partner, "detector": engine.detector}
    about: dict[str, Any] = {
        "models": {role: member.name for role, member in team.items() if member},
        "folder": folder and folder.resolve().name,
        "suggestions": _suggestions(engine),
        "limits": asdict(limits),
    }
    library, tiles = Library(scratch, folder, limits), Tiles(scratch, bands)
    worker = Worker(engine, bands, limits.queue)
    shelf = Shelf(project, library, limits)
    jobs = Jobs(project, shelf, worker, models_digest(about["models"], bands))

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        worker.start()
        jobs.resume()
        stopping = threading.Event()
        reading = asyncio.create_task(asyncio.to_thread(shelf.read_positions, stopping))
        yield
        stopping.set()
        await reading
        await jobs.pause()
        await asyncio.to_thread(worker.stop)

    app = new_site("index.html", token, limits, project.key, lifespan=lifespan)
    app.include_router(question_routes(library, worker))
    app.include_router(chat_routes(library, worker, has_partner=engine.partner is not None))
    app.include_router(image_routes(library, tiles.pictures))
    app.include_router(tile_routes(tiles, library.find))
    app.include_router(download_routes(library, scratch, bands))
    app.include_router(project_routes(project, shelf, jobs, tiles, scratch, bands))

    @app.get("/health", tags=["server"])
    async def health() -> dict[str, Any]:
        """`requests` counts those that wait for a model or are being answered."""
        return {"status": "ok", "requests": worker.load}

    @app.get("/v1/about", tags=["server"])
    async def describe() -> dict[str, Any]:
        """The models, the limits, and questions that suit them."""
        return about

    return app


def _suggestions(engine: Lookdown) -> list[str]:
    own = engine.detector.labels if engine.detector else None
    names = [name for name in _OFTEN_COUNTED if engine.labels.named(name)] or own or ()
    counts = [f"How many {plural(name)} are there?" for name in names[:2]]
    return [*counts, *(_OPEN_QUESTIONS if engine.model else ())]
