from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lookdown.cli.console import progress_bars, say
from lookdown.core.errors import LookdownError

if TYPE_CHECKING:
    from lookdown.datasets.build import Dataset

app = typer.Typer()

_LISTED = 10
"""Problems of one kind that are printed. The report has them all."""


def _option(panel: str, text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel=panel)


@app.command()
def build(
    sources: Annotated[
        list[Path], typer.Argument(metavar="SOURCE...", help="Labelled folders, or label files.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Where the dataset goes.")],
    format: Annotated[str | None, _option("Reading", "Read only this format, such as coco.", "NAME")] = None,
    images: Annotated[list[Path] | None, _option("Reading", "Look for images here too.", "DIR")] = None,
    classes: Annotated[
        str | None, _option("Reading", "Class names in order, with commas, or a file or palette.", "NAMES")
    ] = None,
    name_pattern: Annotated[
        str | None,
        _option("Reading", "What file names say: '{lighting:0=day,1=night}_{altitude}_*'.", "TEXT"),
    ] = None,
    every: Annotated[int, _option("Reading", "Use one in this many frames of a track.", "N")] = 10,
    source_box_scale: Annotated[
        str | None, _option("Reading", "The scale of boxes inside a source's own questions.", "SCALE")
    ] = None,
    tasks: Annotated[
        list[str] | None, _option("Questions", "Only these tasks, with commas.", "NAMES")
    ] = None,
    categories: Annotated[
        Path | None, _option("Questions", "YAML or JSON that adds to the category dictionary.", "FILE")
    ] = None,
    box_scale: Annotated[str, _option("Questions", "pixels, hundredths or thousandths.", "SCALE")] = "pixels",
    identifiers: Annotated[bool, _option("Questions", "Start each question with its task's tag.")] = False,
    writer: Annotated[
        str | None, _option("Questions", "A language model that adds wordings, captions and questions.", "M")
    ] = None,
    split: Annotated[
        str, _option("Splits", "Shares of train, val and test, where a source has none.", "A,B,C")
    ] = "80,10,10",
    split_by: Annotated[
        str, _option("Splits", "What stays together: auto, image or sequence.", "UNIT")
    ] = "auto",
    keep_duplicates: Annotated[bool, _option("Splits", "Keep training copies of held-out images.")] = False,
    seed: Annotated[int, _option("Splits", "Decides the splits, wordings and samples.", "N")] = 0,
    export: Annotated[
        list[str] | None, typer.Option(metavar="NAMES", help="Also write llava or trl files.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace an earlier dataset in DIR.")
    ] = False,
) -> None:
    """Turn annotations into an instruction dataset, with a report."""
    from lookdown.datasets.build import build
    from lookdown.models.general.writers import load_writer

    with progress_bars() as progress:
        dataset = build(
            sources,
            output,
            format=format,
            images=images or (),
            classes=classes,
            categories=categories,
            name_pattern=name_pattern,
            every=every,
            source_box_scale=source_box_scale,
            split=_shares(split),
            split_by=split_by,
            keep_duplicates=keep_duplicates,
            tasks=tasks or (),
            box_scale=box_scale,
            identifiers=identifiers,
            writer=load_writer(writer) if writer else None,
            export=export or (),
            seed=seed,
            overwrite=overwrite,
            progress=progress,
        )
    _show(dataset, keep_duplicates)


def _shares(text: str) -> list[float]:
    try:
        return [float(share.strip("% ")) for share in text.replace("/", ",").replace(":", ",").split(",")]
    except ValueError:
        raise LookdownError(f"--split is {text!r}; give three numbers, such as 80,10,10") from None


def _show(dataset: "Dataset", duplicates_kept: bool) -> None:
    log = dataset.log
    for note in log.notes:
        say(note)
    _say_some("skipped", log.skipped)
    _say_some("label with no image", log.missing_images)
    _say_some("image with no labels", log.unlabelled_images)
    copies = [f"{image} ({split}) is {other} ({its})" for image, split, other, its in log.duplicates]
    _say_some("duplicate, kept" if duplicates_kept else "duplicate, left out", copies)
    alike = [f"{image} ({split}) looks like {other} ({its})" for image, split, other, its in log.near_copies]
    _say_some("near copy, kept", alike)
    for source, formats in dataset.formats.items():
        print(f"{source}: read as {', '.join(formats)}")
    print(f"{'':5} {'images':>9} {'questions':>11}")
    for split, number in dataset.questions.items():
        print(f"{split:5} {dataset.images[split]:9,} {number:11,}")
    print(f"Objects: {dataset.objects:,}. Tasks: {len(dataset.tasks)}.")
    print(
        f"Skipped records: {len(log.skipped):,}. Labels with no image: {len(log.missing_images):,}. "
        f"Images with no labels: {len(log.unlabelled_images):,}. Duplicates across splits: {len(copies):,}. "
        f"Near copies across splits: {len(alike):,}."
    )
    print(f"Report: {dataset.report}")


def _say_some(what: str, problems: Sequence[object]) -> None:
    for problem in problems[:_LISTED]:
        say(f"{what}: {problem}")
    if len(problems) > _LISTED:
        say(f"{what}: {len(problems) - _LISTED:,} more are in the report")
