"""Prints the results of `ask` and `detect` as they come, and writes the files that were asked for."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import typer

from lookdown.answer import exports
from lookdown.answer.jobs import Job
from lookdown.answer.requests import Request
from lookdown.cli.console import progress_bars, say, show
from lookdown.core.answers import Answer, Findings
from lookdown.core.errors import LookdownError
from lookdown.core.files import check_writable
from lookdown.imagery import PICTURE_SUFFIXES, open_picture

PARTIAL = ".partial"


@dataclass
class Outputs:
    source: Path
    as_json: bool
    geojson: Path | None
    annotated: Path | None
    csv: Path | None
    bands: Sequence[int] | None
    questions_file: Path | None = None
    _features: list[dict[str, Any]] = field(default_factory=list)
    _failed: bool = False

    def __post_init__(self) -> None:
        """Refuse now what would otherwise fail, or do harm, after a long scan."""
        self._is_folder = self.source.is_dir()
        files = [
            path for path in (self.geojson, self.csv, None if self._is_folder else self.annotated) if path
        ]
        taken = [path.resolve() for path in (self.source, self.questions_file) if path]
        for path in files:
            if path.resolve() in taken:
                raise LookdownError(f"{path}: this is an input or another output; choose another name")
            if path != self.annotated and path.suffix.lower() in PICTURE_SUFFIXES:
                raise LookdownError(f"{path}: this is the name of a picture; choose another name")
            check_writable(path)
            taken.append(path.resolve())
        if self.annotated and self._is_folder:
            if self.annotated.resolve().is_relative_to(self.source.resolve()):
                raise LookdownError(
                    f"{self.annotated}: choose a folder outside {self.source}, which is being read"
                )
            check_writable(self.annotated / "picture.jpg")
        elif self.annotated and self.annotated.suffix.lower() not in exports.ANNOTATED_SUFFIXES:
            raise LookdownError(f"{self.annotated}: end the name in .png, .jpg, .webp or .tif")
        if self.geojson and not self._is_folder:
            with open_picture(self.source) as picture:
                exports.require_georeference(picture)

    def deliver(self, request: Request, **options: Any) -> None:
        """`options` are those of `Job`, whose saved results outlast any failure to write the files."""
        with (
            progress_bars() as progress,
            Job(self.source, request, bands=self.bands, progress=progress, **options) as job,
        ):
            done = self._write(job)
        if len(done) > 1:
            for column in zip(*done, strict=True):
                self._print_total(column)
        if self._failed:
            raise typer.Exit(1)

    def _write(self, pictures: Iterable[Sequence[Findings]]) -> list[Sequence[Findings]]:
        done: list[Sequence[Findings]] = []
        try:
            for results in pictures:
                done.append(results)
                self._print(results)
                self._export(results)
        except BaseException:  # an interrupted folder keeps what was finished, but not under the full name
            if done:
                with suppress(LookdownError):  # a full disk must not hide why the run stopped
                    self._write_tables(done, PARTIAL)
            raise
        self._write_tables(done, "")
        for table in filter(None, (self.geojson, self.csv)):
            if (outdated := _marked(table, PARTIAL)) not in (self.geojson, self.csv, self.questions_file):
                outdated.unlink(missing_ok=True)
        return done

    def _complain(self, error: object) -> None:
        say(f"error: {error}")
        self._failed = True

    def _print(self, results: Sequence[Findings]) -> None:
        for error in dict.fromkeys(_error(result) for result in results if result.error):
            self._complain(error)
        for result in results:
            if not result.error:
                show(json.dumps(result.to_dict()) if self.as_json else _as_text(result, self._is_folder))

    def _export(self, results: Sequence[Findings]) -> None:
        if all(result.error for result in results):
            return
        image = Path(results[0].image)
        if self.annotated:
            below = f"{image.relative_to(self.source)}.annotated.jpg" if self._is_folder else ""
            exports.write_annotated(self.annotated / below, results, self.bands)
        if self.geojson and any(result.boxes for result in results):
            with open_picture(image) as picture:
                try:
                    self._features += exports.features(picture, results)
                except LookdownError as error:
                    self._complain(error)

    def _write_tables(self, done: Sequence[Sequence[Findings]], mark: str) -> None:
        if self.geojson:
            exports.write_features(_marked(self.geojson, mark), self._features)
        if self.csv:
            exports.write_csv(_marked(self.csv, mark), (result for results in done for result in results))

    def _print_total(self, results: Sequence[Findings]) -> None:
        from lookdown.answer.totals import total

        first = results[0]
        if isinstance(first, Answer) and not any(isinstance(r, Answer) and r.counted for r in results):
            return
        whole, asked = total(results), f" for {first.question!r}" if isinstance(first, Answer) else ""
        figure = "unknown" if whole.count is None else f"{whole.count}{' (unsure)' * whole.unsure}"
        (say if self.as_json else show)(
            f"Total{asked}: {figure}. The images' counts add up to {whole.sum}. {whole.note}"
        )


def _marked(path: Path, mark: str) -> Path:
    return path.with_stem(path.stem + mark)


def _error(result: Findings) -> str | None:
    about_picture = str(result.error).startswith(result.image)
    return (
        result.error
        if about_picture
        else f"{result.image}: {getattr(result, 'question', '')!r}: {result.error}"
    )


def _as_text(result: Findings, with_image: bool) -> str:
    if isinstance(result, Answer):
        said = (
            f"{result.image}: " * with_image
            + f"{result.question}  {'at least ' * result.lower_bound}{result.answer}"
        )
    else:
        counts = Counter(found.label for found in result.boxes).most_common()
        found = ", ".join(f"{count} {label}" for label, count in counts) or "nothing found"
        said = f"{result.image}: {'at least ' * result.lower_bound}{found}"
    sureness = ["unsure"] * result.unsure + (
        [] if result.confidence is None else [f"{result.confidence:.2f}"]
    )
    line = f"{said}  [{', '.join([*sureness, result.model])}]"
    if isinstance(result, Answer) and result.opinions:
        line += " (" + "; ".join(f"{one.model}: {one.answer}" for one in result.opinions) + ")"
    if with_image:  # one row an image and question
        return " ".join([*line.splitlines(), result.note or ""]).rstrip()
    return f"{line}\n  {result.note}" if result.note else line
