"""Prints the results of a command as they come, and writes the files that were asked for."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import typer

from lookdown.answer import exports
from lookdown.answer.cover.exports import MASK, MASK_ENDING, check_mask_name
from lookdown.answer.jobs import Job
from lookdown.answer.requests import Request
from lookdown.cli.console import progress_bars, say, show
from lookdown.core.answers import Answer, ClassCover, Cover, Findings
from lookdown.core.errors import LookdownError
from lookdown.core.files import Inputs, Location, OutputKind, check_output
from lookdown.imagery import PICTURE_SUFFIXES, list_pictures, open_picture
from lookdown.imagery.listing import VIDEO_SUFFIXES, is_named_as_video
from lookdown.language.numbers import in_unit
from lookdown.store.file_versions import picture_files

PARTIAL = ".partial"


@dataclass
class Outputs:
    source: Path
    as_json: bool
    geojson: Path | None
    annotated: Path | None
    csv: Path | None
    report: Path | None
    bands: Sequence[int] | None
    overwrite: bool = False
    files_read: Sequence[Path | None] = ()
    """Such as the file of questions."""
    mask: Path | None = None
    _printed: int = 0
    """Of the pictures."""
    _failed: bool = False

    def __post_init__(self) -> None:
        self._is_folder = self.source.is_dir()
        tables = ((self.geojson, exports.GEOJSON), (self.csv, exports.CSV))
        self._tables = [(path, kind) for path, kind in tables if path]

    def _check(self) -> None:
        """Refuse now what would otherwise fail, or do harm, after a long scan."""
        documents = list(self._tables)
        if self.report:
            from lookdown.answer.situation_report import REPORT

            documents.append((self.report, REPORT))
        for path, _ in documents:
            if path.suffix.lower() in PICTURE_SUFFIXES | VIDEO_SUFFIXES:
                raise LookdownError(f"{path}: this is the name of a picture; choose another name")
        drawings = []
        folders = [path for path in (self.annotated, self.mask) if path and self._is_folder]
        for folder in folders:
            if _real(folder).is_relative_to(_real(self.source)):
                raise LookdownError(f"{folder}: choose a folder outside {self.source}, which is being read")
        if self.annotated:
            allowed = {*exports.ANNOTATED_SUFFIXES, *[*VIDEO_SUFFIXES] * is_named_as_video(self.source)}
            if not self._is_folder and self.annotated.suffix.lower() not in allowed:
                raise LookdownError(
                    f"{self.annotated}: end the name in .png, .jpg, .webp or .tif, or a video's in .mp4"
                )
            paths = (self._drawing(self.annotated, one) for one in self._pictures())
            drawings = [(path, exports.annotated_kind(path)) for path in paths]
        if self.mask:
            check_mask_name(self._drawing(self.mask, self.source, MASK_ENDING))
            drawings += [(self._drawing(self.mask, one, MASK_ENDING), MASK) for one in self._pictures()]
        self._taken = set(map(_real, folders))
        for path, kind in (*documents, *drawings):
            if _real(path) in self._taken:
                raise LookdownError(f"{path}: this is another output too; choose another name")
            check_output(path, kind, self._inputs, self.overwrite)
            self._taken.add(_real(path))
        if self.geojson and not self._is_folder:
            with open_picture(self.source) as picture:
                exports.require_georeference(picture)

    def _pictures(self) -> list[Path]:
        return list_pictures(self.source, videos=True) if self._is_folder else [self.source]

    def _drawing(self, output: Path, image: Path, ending: str = "") -> Path:
        ending = ending or (".annotated.mp4" if is_named_as_video(image) else exports.ANNOTATED_ENDING)
        return output / (f"{image.relative_to(self.source)}{ending}" if self._is_folder else "")

    def _files_read(self, options: dict[str, Any]) -> Iterator[Location]:
        """Each option that names a file or a model's folder is an input."""
        named = [Path(one) for one in (*self.files_read, *options.values()) if isinstance(one, str | Path)]
        for path in (*self._pictures(), *named):
            yield from path.glob("*") if os.path.isdir(path) else picture_files(path)  # noqa: PTH112 (odd names)

    def deliver(self, request: Request, **options: Any) -> None:
        """`options` are those of `Job`, whose saved results outlast any failure to write the files."""
        self._inputs = Inputs(self._files_read(options))
        self._check()
        with (
            progress_bars() as progress,
            Job(self.source, request, bands=self.bands, progress=progress, **options) as job,
        ):
            done = self._write(job)
            if self.report:
                from lookdown.answer.situation_report import write_report

                results = [one for each in done for one in each]
                write_report(self.report, results, request.zones, self.bands, overwrite=self.overwrite)
        for result in done[0]:
            self._print_total(result)
        if self._failed:
            raise typer.Exit(1)

    def _write(self, job: Job) -> Sequence[Sequence[Findings]]:
        done: list[Sequence[Findings]] = []
        try:
            for results in job:
                done.append(results)
                # An object's id and the total are known only in the end.
                waits = self._printed < len(done) - 1 or any(map(_may_add_up, results))
                if not (self.as_json and self._is_folder and waits):
                    self._print(done)
                self._draw(results)
            whole = job.added_up(done)
        except BaseException:  # an interrupted folder keeps what was finished, but not under the full name
            with suppress(OSError):
                self._print(done)
            for path, kind in self._partial_tables() if done else ():
                with suppress(LookdownError):  # a full disk must not hide why the run stopped
                    self._write_table(path, kind, done, is_whole=False)
            raise
        self._print(whole)
        for path, kind in self._tables:
            self._write_table(path, kind, whole)
        for outdated, _ in self._partial_tables():
            outdated.unlink(missing_ok=True)
        return whole

    def _complain(self, error: object) -> None:
        say(f"error: {error}")
        self._failed = True

    def _print(self, done: Sequence[Sequence[Findings]]) -> None:
        """Those that are not printed yet."""
        for results in done[self._printed :]:
            self._printed += 1
            for error in dict.fromkeys(_error(result) for result in results if result.error):
                self._complain(error)
            for result in results:
                if not result.error:
                    show(json.dumps(result.to_dict()) if self.as_json else _as_text(result, self._is_folder))

    def _draw(self, results: Sequence[Findings]) -> None:
        if self.annotated and not all(result.error for result in results):
            drawing = self._drawing(self.annotated, Path(results[0].image))
            exports.write_annotated(drawing, results, self.bands, overwrite=self.overwrite)
        if self.mask and not all(result.error for result in results):
            path = self._drawing(self.mask, Path(results[0].image), MASK_ENDING)
            exports.write_mask(path, results, overwrite=self.overwrite)

    def _partial_tables(self) -> Iterator[tuple[Path, OutputKind]]:
        """The user did not name these, so another file in the place of one stays, even with --overwrite."""
        for table, kind in self._tables:
            path = table.with_stem(table.stem + PARTIAL)
            try:
                check_output(path, kind, self._inputs)
            except (LookdownError, OSError):
                continue
            if _real(path) not in self._taken:
                yield path, kind

    def _write_table(
        self, path: Path, kind: OutputKind, done: Sequence[Sequence[Findings]], is_whole: bool = True
    ) -> None:
        check_output(path, kind, self._inputs, self.overwrite)  # again, since hours may have passed
        results = [one for each in done for one in each]
        if kind is not exports.GEOJSON:
            exports.write_csv(path, results, overwrite=self.overwrite)
            return
        made = exports.features_of(results, merged=is_whole)
        for image in exports.unplaced_in(made):
            try:
                with open_picture(image) as picture:
                    exports.require_georeference(picture)
            except LookdownError as error:
                self._complain(error)
                made = [one for one in made if one["properties"]["image"] != image]
        exports.write_features(path, made)

    def _print_total(self, first: Findings) -> None:
        asked = f" for {first.question!r}" if isinstance(first, Answer) else ""
        asked += "" if first.zone is None else f" in zone {first.zone}"
        if cover := first.cover_total:
            figures = "; ".join(map(_class_as_text, cover.classes)) or "unknown"
            (say if self.as_json else show)(
                f"Total{asked}: {figures}{' (unsure)' * cover.unsure}. {cover.note}"
            )
        if (whole := first.total) is None:
            return
        count = f"{'at least ' * whole.lower_bound}{whole.count}{' (unsure)' * whole.unsure}"
        figure = "unknown" if whole.count is None else count
        (say if self.as_json else show)(
            f"Total{asked}: {figure}. The images' counts add up to {whole.sum}. {whole.note}".rstrip()
        )


def _may_add_up(result: Findings) -> bool:
    return bool(result.error or result.mask) or getattr(result, "counted", True)


def _real(path: Path) -> Path:
    """Unlike `Path.resolve`, this bears a loop of links."""
    return Path(os.path.realpath(path))


def _error(result: Findings) -> str | None:
    about_picture = str(result.error).startswith(result.image)
    return (
        result.error
        if about_picture
        else f"{result.image}: {getattr(result, 'question', '')!r}: {result.error}"
    )


def _class_as_text(one: ClassCover) -> str:
    spread = f" ({one.range[0]:.1f} to {one.range[1]:.1f})" if one.range else ""
    return f"{one.label} {one.answer}{spread}" + ("" if one.area is None else f", {in_unit(one.area, 'm2')}")


def _range(answer: Answer) -> str:
    """Of a count. A measure has its range in its note, in the unit that was asked for."""
    low, high = answer.range or (0, 0)
    return f" ({low} to {high})" if answer.counted and low != high else ""


def _as_text(result: Findings, with_image: bool) -> str:
    if isinstance(result, Answer):
        said = (
            f"{result.image}: " * with_image
            + f"{result.question}  {'at least ' * result.lower_bound}{result.answer}{_range(result)}"
        )
    elif isinstance(result, Cover):
        said = f"{result.image}: {'; '.join(map(_class_as_text, result.classes))}"
    else:
        counts = Counter(found.label for found in result.boxes).most_common()
        found = ", ".join(f"{count} {label}" for label, count in counts) or "nothing found"
        said = f"{result.image}: {'at least ' * result.lower_bound}{found}"
    sureness = ["unsure"] * result.unsure + (
        [] if result.confidence is None else [f"{result.confidence:.2f}"]
    )
    said = said if result.zone is None else f"Zone {result.zone}: {said}"
    line = f"{said}  [{', '.join([*sureness, result.model])}]"
    if isinstance(result, Answer) and result.opinions:
        line += " (" + "; ".join(f"{one.model}: {one.answer}" for one in result.opinions) + ")"
    if with_image:  # one row an image and question
        return " ".join([*line.splitlines(), result.note or ""]).rstrip()
    reading = getattr(result, "reading", None)
    read_as = f"Read as: {reading}" if reading not in (None, getattr(result, "question", None)) else None
    return "\n  ".join(filter(None, (line, read_as, result.note)))
