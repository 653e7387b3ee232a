"""Tells a dataset from a run, and gives either the same handle."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from fastapi import FastAPI

from lookdown.core.errors import LookdownError
from lookdown.core.files import Inputs, check_output, check_writable, write_text
from lookdown.datasets.drafting import recover, require_finished
from lookdown.datasets.manifest import read_manifest
from lookdown.evaluate.runs import SCORES, files_of
from lookdown.reporting.page import page_kind
from lookdown.web.reviews import corrections
from lookdown.web.reviews.checks import Checks
from lookdown.web.reviews.journal import Journal
from lookdown.web.reviews.ratings import Ratings
from lookdown.web.reviews.routes import checks_app, ratings_app

RATINGS_PAGE = "ratings.html"


@dataclass(frozen=True)
class Review:
    journals: Sequence[Journal[Any]]
    output: Path
    app: Callable[[Path, str | None], FastAPI]
    write: Callable[[], None]
    summary: Callable[[], dict[str, Any]]

    @property
    def begun(self) -> bool:
        return any(journal.read() for journal in self.journals)


def open_review(
    paths: Sequence[Path], output: Path | None, data: Path | None, sample: int, overwrite: bool = False
) -> Review:
    folders = list({path.resolve(): path for path in paths}.values())
    for folder in folders:
        require_finished(folder)
    if len(folders) == 1 and read_manifest(folders[0]):
        return _of_dataset(folders[0], output)
    if not folders or sample < 1:
        raise LookdownError("name a dataset or some runs, with a --sample of 1 or more")
    for folder in folders:
        if not (folder / SCORES).is_file():
            raise LookdownError(f"{folder}: give one folder from lookdown build, or any from lookdown eval")
    return _of_runs(Ratings(folders, data, sample), output or folders[0], files_of(folders), overwrite)


def _of_dataset(folder: Path, output: Path | None) -> Review:
    checks = Checks(folder)
    output = output or folder.resolve().with_name(f"{folder.resolve().name}-reviewed")
    recover(output)
    corrections.files_to_replace(folder, output)  # refused now, not after hours of work
    check_writable(output / corrections.SUMMARY)
    write = partial(corrections.write_corrected, checks, output)
    return Review([checks.journal], output, partial(checks_app, checks, output), write, checks.summary)


def _of_runs(ratings: Ratings, output: Path, inputs: Inputs, overwrite: bool) -> Review:
    page = output if output.suffix.lower() == ".html" else output / RATINGS_PAGE
    check = partial(check_output, page, page_kind("review", "Caption ratings"), inputs, overwrite)
    check()

    def write() -> None:
        check()
        write_text(page, ratings.render_report())

    return Review(ratings.journals, page, partial(ratings_app, ratings), write, ratings.summary)
