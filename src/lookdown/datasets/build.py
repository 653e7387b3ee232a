"""`build`: annotations in, an instruction dataset and its report out."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import msgspec

from lookdown.core.errors import LookdownError
from lookdown.core.files import Location, as_paths
from lookdown.core.garbage_collection import without_garbage_collection
from lookdown.core.progress import Progress, quiet
from lookdown.datasets import output as files
from lookdown.datasets.annotations import SPLITS
from lookdown.datasets.collection import Collection, collect
from lookdown.datasets.drafting import drafting
from lookdown.datasets.generation import chosen_tasks, generate, relative_path
from lookdown.datasets.log import Log
from lookdown.datasets.manifest import EXPORTS, REPORT, REVIEW, SKIPPED, Manifest
from lookdown.datasets.options import Options, require_known
from lookdown.datasets.readers.classes import read_categories
from lookdown.datasets.report import render_report
from lookdown.datasets.splits import find_near_copies
from lookdown.datasets.statistics import Statistics
from lookdown.datasets.tasks.batch import Writer


@dataclass(frozen=True)
class Dataset:
    """What `build` wrote. It can be passed wherever the dataset's folder can."""

    folder: Path
    images: dict[str, int]
    """Of each split."""
    questions: dict[str, int]
    tasks: dict[str, int]
    """Questions of each task."""
    objects: int
    formats: dict[str, list[str]]
    """Of each source."""
    log: Log

    @property
    def report(self) -> Path:
        return self.folder / REPORT

    def __fspath__(self) -> str:
        return str(self.folder)


@without_garbage_collection()
def build(
    sources: Location | Iterable[Location],
    output: Location,
    *,
    format: str | None = None,
    images: Location | Iterable[Location] = (),
    classes: Location | Sequence[str] | None = None,
    categories: Location | Mapping[str, str | Sequence[str]] | None = None,
    name_pattern: str | None = None,
    every: int = 10,
    source_box_scale: str | None = None,
    split: Sequence[float] = (80, 10, 10),
    split_by: str = "auto",
    keep_duplicates: bool = False,
    tasks: str | Sequence[str] = (),
    box_scale: str = "pixels",
    identifiers: bool = False,
    writer: Writer | None = None,
    export: str | Sequence[str] = (),
    seed: int = 0,
    overwrite: bool = False,
    progress: Progress = quiet,
) -> Dataset:
    """Write train.jsonl, val.jsonl, test.jsonl and report.html into the folder `output`.

    Each keyword is the option of `lookdown build` with the same name. `writer` is a language model, as a
    function from a prompt to its reply.
    """
    paths, folder, exports = as_paths(sources), Path(output), _names(export)
    options = Options(
        format=format,
        images=tuple(map(str, as_paths(images))),
        classes=os.fspath(classes)
        if isinstance(classes, str | os.PathLike)
        else ",".join(classes or ()) or None,
        categories=read_categories(categories),
        name_pattern=name_pattern,
        every=every,
        source_box_scale=source_box_scale,
        split_shares=tuple(map(float, split)),
        split_by=split_by,
        keep_duplicates=keep_duplicates,
        tasks=_names(tasks),
        box_scale=box_scale,
        identifiers=identifiers,
        seed=seed,
    )
    chosen_tasks(options)
    for name in exports:
        require_known("export", name, EXPORTS)
    with drafting(folder, lambda: files.files_to_replace(folder, exports, paths, overwrite)) as draft:
        collection = collect(paths, options, progress)
        collection.log.near_copies = find_near_copies(collection.annotations, collection.likeness)
        statistics = _write_questions(collection, options, draft, folder, exports, writer, progress)
        if not statistics.questions:
            cause = f" ({collection.log.skipped[0]})" if collection.log.skipped else " of the tasks asked for"
            raise LookdownError(f"{paths[0]}: the labels give no question{cause}")
        dataset = _summary(folder, collection, statistics)
        _write_records(draft, collection.log, statistics)
        page = render_report(collection, statistics, options)
        (draft / REPORT).write_bytes(page.encode())
        manifest = Manifest(sources=list(map(str, paths)), options=options, questions=dataset.questions)
        manifest.with_paths(lambda path: relative_path(Path(path).resolve(), folder.resolve())).write(draft)
    return dataset


def _names(given: str | Sequence[str]) -> tuple[str, ...]:
    written = given if isinstance(given, str) else ",".join(given)
    return tuple(dict.fromkeys(name.strip().lower() for name in written.split(",") if name.strip()))


def _write_questions(
    collection: Collection,
    options: Options,
    draft: Path,
    folder: Path,
    exports: Sequence[str],
    writer: Writer | None,
    progress: Progress,
) -> Statistics:
    total = len(collection.annotations)
    statistics = Statistics({annotation.split for annotation in collection.annotations}, options.seed)
    with ExitStack() as stack:
        split_files = files.SplitFiles(stack, draft, exports)
        for done, (annotation, questions) in enumerate(generate(collection, options, folder, writer), 1):
            split_files.write(annotation.split, questions, annotation.image)
            statistics.add(annotation, questions)
            if writer or done % 200 == 0 or done == total:
                progress("Writing questions", done, total)
    return statistics


def _write_records(draft: Path, log: Log, statistics: Statistics) -> None:
    sample = [
        msgspec.to_builtins(question) | {"split": annotation.split}
        for question, annotation in statistics.review_sample()
    ]
    (draft / REVIEW).write_bytes(files.json_lines(sample))
    left_out = [
        *log.skipped,
        *log.missing_images,
        *((image, "", "the image has no labels") for image in log.unlabelled_images),
        *(
            (image, split, f"the same image as {other} in {its}")
            for image, split, other, its in log.duplicates
        ),
    ]
    records = [{"file": file, "where": where, "reason": reason} for file, where, reason in left_out]
    (draft / SKIPPED).write_bytes(files.json_lines(records))


def _summary(folder: Path, collection: Collection, statistics: Statistics) -> Dataset:
    by_split = statistics.questions_by("split")
    return Dataset(
        folder,
        images={
            split: sum(statistics.images[source, split] for source in collection.formats) for split in SPLITS
        },
        questions={split: by_split[split,] for split in SPLITS},
        tasks={task: number for (task,), number in statistics.questions_by("task").items()},
        objects=statistics.objects.total(),
        formats=collection.formats,
        log=collection.log,
    )
