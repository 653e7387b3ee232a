"""The two servers of `lookdown review`. They offer one page the same few routes."""

import os
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from pydantic import Field, StringConstraints

from lookdown.core.boxes import Box
from lookdown.core.errors import LookdownError
from lookdown.core.notation import read_boxes
from lookdown.core.questions import Question
from lookdown.datasets.evidence import rests_on_objects
from lookdown.datasets.tasks import TASKS
from lookdown.imagery import LabelledPath, picture_size
from lookdown.web.limits import Limits, Refusal
from lookdown.web.pictures import File, Shown
from lookdown.web.reviews import corrections
from lookdown.web.reviews.checks import Case, Checks, Decision, Verdict
from lookdown.web.reviews.journal import person
from lookdown.web.reviews.ratings import CRITERIA, Grade, Rating, Ratings
from lookdown.web.schemas import Body, Corners, Text
from lookdown.web.site import new_site
from lookdown.web.tiles import Tiles, tile_routes

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=80)]
Item = TypeVar("Item")


class Decided(Body):
    name: Name
    arbiter: bool = False
    verdict: Verdict
    question: Text = ""
    answer: Text = ""
    boxes: list[Corners] = Field([], fail_fast=True)


class Rated(Body):
    name: Name
    object: Grade
    position: Grade
    hallucination: Grade


def checks_app(checks: Checks, output: Path, scratch: Path, token: str | None = None) -> FastAPI:
    lock = threading.RLock()

    def cases() -> dict[str, Case]:
        with lock:
            checks.refresh()
            return checks.cases

    app, images = _site(checks.folder, lambda key: _found(cases(), key).record, scratch, token)

    @app.get("/review")
    def about() -> dict[str, Any]:
        return {"kind": "checks", "title": checks.folder.resolve().name}

    @app.get("/review/queue")
    def queue(name: Name, arbiter: bool = False) -> list[tuple[str, Verdict | None]]:
        with lock:
            own = {
                key: case.own(name, arbiter) for key, case in cases().items() if case.is_for(name, arbiter)
            }
        return [(key, decision.verdict if decision else None) for key, decision in own.items()]

    @app.get("/review/items/{key}")
    def item(key: str, name: Name, arbiter: bool = False) -> dict[str, Any]:
        case = _found(cases(), key)
        record, own = case.record, case.own(name, arbiter)
        # Reviewers work blind to each other. Only an arbiter sees what they said.
        others = list(case.reviews.values()) if arbiter and case.is_for(name, True) else []
        return images(key) | {
            "task": record.task,
            "reply": TASKS[record.task].reply,
            "answer": record.answer,
            "choices": record.choices,
            "boxes": record.boxes,
            "counted": checks.evidence(record) if rests_on_objects(record) else [],
            "ignored": record.ignored,
            "model_generated": record.model_generated,
            "own": own and _decision_json(own),
            "others": list(map(_decision_json, others)),
        }

    @app.post("/review/items/{key}")
    def decide(key: str, body: Decided) -> None:
        with lock:
            record, fix = _found(cases(), key).record, None
            if body.verdict == "correct":
                question, boxes = body.question or record.question, [Box(*box) for box in body.boxes]
                fix = corrections.checked_correction(record, question, body.answer, boxes)
            about: dict[str, Any] = {"item": key, "question_id": record.question_id, "image": record.image}
            checks.decide(
                Decision(
                    **about, reviewer=body.name, verdict=body.verdict, correction=fix, arbiter=body.arbiter
                )
            )

    @app.post("/review/write")
    def write() -> dict[str, str]:
        with lock:
            corrections.write_corrected(checks, output)
        return {"path": str(output)}

    @app.get("/report", response_class=HTMLResponse)
    def report(name: Name, arbiter: bool = False) -> str:
        if not all(verdict for _, verdict in queue(name, arbiter)):
            raise Refusal(
                403, "the figures give away what others decided, so they are shown once you are done"
            )
        with lock:
            return corrections.render_report(checks)

    return app


def ratings_app(ratings: Ratings, scratch: Path, token: str | None = None) -> FastAPI:
    captions = ratings.captions
    app, images = _site(ratings.data.folder, lambda key: _found(captions, key).record, scratch, token)
    lock = threading.Lock()

    @app.get("/review")
    def about() -> dict[str, Any]:
        return {"kind": "ratings", "title": "Rate captions", "criteria": CRITERIA}

    @app.get("/review/queue")
    def queue(name: Name) -> list[tuple[str, bool]]:
        return [(key, person(name) in caption.ratings) for key, caption in captions.items()]

    @app.get("/review/items/{key}")
    def item(key: str, name: Name) -> dict[str, Any]:
        caption = _found(captions, key)
        own = caption.ratings.get(person(name))
        return images(key) | {"answer": caption.text, "own": msgspec.to_builtins(own)}

    @app.post("/review/items/{key}")
    def rate(key: str, body: Rated) -> None:
        question_id, grades = _found(captions, key).record.question_id, body.model_dump(exclude={"name"})
        with lock:
            ratings.rate(Rating(item=key, question_id=question_id, reviewer=body.name, **grades))

    @app.get("/report", response_class=HTMLResponse)
    def report(name: Name) -> str:
        if not all(person(name) in caption.ratings for caption in captions.values()):
            raise Refusal(
                403, "the result names the models, so it is shown once you have rated every caption"
            )
        with lock:
            return ratings.render_report()

    return app


def _site(
    folder: Path, record_of: Callable[[str], Question], scratch: Path, token: str | None
) -> tuple[FastAPI, Callable[[str], dict[str, Any]]]:
    """The app, and what describes an item's question and image. An image goes by its item's key."""

    def find(key: str) -> Shown:
        path = LabelledPath(os.path.normpath(folder.resolve() / record_of(key).image))
        return Shown(path.name, File.on_disk(path, path.name))

    def described(key: str) -> dict[str, Any]:
        record = record_of(key)
        fields = {"question": record.question, "plain": record.plain, "region": record.region}
        try:
            with (shown := find(key)).naming():
                width, height = picture_size(shown.file.path)
        except (Refusal, LookdownError) as error:  # the record can still be rejected
            return fields | {"image": None, "fault": str(error)}
        image = {
            "id": key,
            "name": shown.name,
            "width": width,
            "height": height,
            "version": shown.file.version,
        }
        return fields | {"image": image}

    app = new_site("review.html", token, Limits(), docs_url=None)
    app.include_router(tile_routes(Tiles(scratch), find))
    return app, described


def _found(items: Mapping[str, Item], key: str) -> Item:
    if key not in items:
        raise Refusal(404, "this record is no longer in the sample: the data has changed")
    return items[key]


def _decision_json(decision: Decision) -> dict[str, Any]:
    fix = decision.correction
    changed = {"question": fix.question, "answer": fix.answer, "boxes": read_boxes(fix.boxes)} if fix else {}
    return {"reviewer": decision.reviewer, "verdict": decision.verdict} | changed
