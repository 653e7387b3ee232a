"""Turns answers, as the client holds them after any corrections, into files."""

import secrets
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

from fastapi import APIRouter
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask

from lookdown.answer import exports
from lookdown.answer.totals import total
from lookdown.core.boxes import Box
from lookdown.imagery import open_picture
from lookdown.web.annotations import Marked, write_annotations
from lookdown.web.library import Library
from lookdown.web.limits import Refusal
from lookdown.web.pictures import Shown
from lookdown.web.schemas import Result, Results

Kind = Literal["geojson", "csv", "jpg", "zip"]
_MEDIA = {"geojson": "application/geo+json", "csv": "text/csv", "jpg": "image/jpeg", "zip": "application/zip"}


def download_routes(library: Library, scratch: Path, bands: Sequence[int] | None) -> APIRouter:
    routes = APIRouter(prefix="/v1", tags=["results"])

    @routes.post("/export/{kind}", response_class=FileResponse)
    def export(kind: Kind, body: Results) -> FileResponse:
        """GeoJSON, CSV, one image with its boxes drawn, or a zip of COCO annotations and their images."""
        path = scratch / f"{secrets.token_hex(16)}.{kind}"
        try:
            if kind == "csv":
                exports.write_csv(path, (one.answer.as_answer(one.answer.image) for one in body.results))
            elif kind == "geojson":
                _write_geojson(path, library, body.results)
            elif kind == "jpg":
                _write_picture(path, library, body.results, bands)
            else:
                write_annotations(path, [_marked(library, one) for one in body.results])
        except Exception:
            path.unlink(missing_ok=True)
            raise
        return FileResponse(
            path, media_type=_MEDIA[kind], filename=f"lookdown.{kind}", background=BackgroundTask(path.unlink)
        )

    @routes.post("/total")
    def add_up(body: Results) -> dict[str, Any]:
        """One question's counts over several images, with what they share on the ground counted once."""
        images = [None if one.answer.error else library.find(one.image) for one in body.results]
        answers = [
            one.answer.as_answer(_path(shown)) for one, shown in zip(body.results, images, strict=True)
        ]
        return asdict(total(answers, names={_path(shown): shown.name for shown in images if shown}))

    return routes


def _path(shown: Shown | None) -> str:
    return str(shown.file.path) if shown else ""


def _write_geojson(path: Path, library: Library, results: Sequence[Result]) -> None:
    read = [(one.answer, library.find(one.image)) for one in results if not one.answer.error]
    answers, names = [one.as_answer(_path(shown)) for one, shown in read], {_path(s): s.name for _, s in read}
    features = exports.features_of(answers, names)
    for name in exports.unplaced_in(features):
        shown = next(shown for _, shown in read if shown.name == name)
        with shown.naming(), open_picture(shown.file.path) as picture:
            exports.require_georeference(picture)
    exports.write_features(path, features)


def _write_picture(
    path: Path, library: Library, results: Sequence[Result], bands: Sequence[int] | None
) -> None:
    if len({one.image for one in results}) > 1:
        raise Refusal(400, "an annotated picture takes the answers of one image")
    with (shown := library.find(results[0].image)).naming():
        exports.write_annotated(path, [one.answer.as_answer(str(shown.file.path)) for one in results], bands)


def _marked(library: Library, result: Result) -> Marked:
    if result.counted is None:
        raise Refusal(400, "annotations need each result's `counted`: the class of its boxes, and the region")
    boxes = [Box(*found.box) for found in result.answer.boxes]
    return Marked(library.find(result.image), result.counted.label, Box(*result.counted.region), boxes)
