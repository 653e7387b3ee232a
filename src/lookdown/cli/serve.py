import json
from pathlib import Path
from typing import Annotated, Any

import typer

from lookdown.cli.ask import (
    Bands,
    Detector,
    Model,
    Outliner,
    Overwrite,
    Partner,
    Policy,
    Precision,
    Segmenter,
    parse_bands,
    unless_none,
)
from lookdown.cli.console import say, show
from lookdown.models.loading import AUTO, DEFAULT_MODEL

app = typer.Typer()

Host = Annotated[str, typer.Option(metavar="ADDRESS", help="Any but loopback needs a token.")]
Port = Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes a free one.")]
Token = Annotated[
    str | None,
    typer.Option(envvar="LOOKDOWN_TOKEN", help="The password and API key. Default: a new one, if needed."),
]


@app.command()
def serve(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[FOLDER]", help="Images to offer, besides uploads.")
    ] = None,
    project: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keeps the page's work. Default: in your data folder.")
    ] = None,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    token: Token = None,
    model: Model = DEFAULT_MODEL,
    partner: Partner = None,
    policy: Policy = None,
    detector: Detector = AUTO,
    segmenter: Segmenter = AUTO,
    outliner: Outliner = AUTO,
    bands: Bands = None,
    precision: Precision = None,
) -> None:
    """Open a web page and an HTTP API for asking about images."""
    from lookdown.web import verbs

    verbs.serve(
        folder,
        project=project,
        host=host,
        port=port,
        token=token,
        model=unless_none(model),
        detector=unless_none(detector),
        segmenter=unless_none(segmenter),
        outliner=unless_none(outliner),
        partner=partner,
        policy=policy,
        bands=parse_bands(bands),
        precision=precision,
        say=say,
    )


@app.command()
def review(
    paths: Annotated[
        list[Path], typer.Argument(metavar="DATA|RUN...", help="What build wrote, or runs of eval.")
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="Default: DATA-reviewed, or the first RUN."),
    ] = None,
    write: Annotated[
        bool, typer.Option("--write", help="Write the result of the decisions so far, and exit.")
    ] = False,
    overwrite: Overwrite = False,
    sample: Annotated[int, typer.Option(metavar="N", help="Captions to rate of each run.")] = 50,
    data: Annotated[Path | None, typer.Option(help="The runs' data, if it has moved.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    host: Host = "127.0.0.1",
    port: Port = 8001,
    token: Token = None,
) -> None:
    """Check a dataset's sample, or rate the captions of runs, in the browser."""
    from lookdown.web import verbs

    figures = verbs.review(
        paths,
        output,
        data=data,
        sample=sample,
        write=write,
        overwrite=overwrite,
        host=host,
        port=port,
        token=token,
        say=say,
    )
    show(json.dumps(figures) if as_json else _ratings(figures) if "runs" in figures else _checks(figures))


def _checks(figures: dict[str, Any]) -> str:
    counts = ", ".join(f"{figures[key]:,} {key}" for key in ("accepted", "corrected", "rejected"))
    line = f"{figures['settled']:,} of {figures['sample']:,} settled: {counts}."
    if figures["settled"]:
        low, high = figures["rejection_interval"]
        line += f" Rejection rate {figures['rejection_rate']:.1f}% (95% interval {low:.1f} to {high:.1f}%)."
    if waiting := figures["awaiting_arbiter"]:
        line += f" Awaiting an arbiter, and left as they were: {waiting:,}."
    if stale := figures["stale"]:
        line += f" Changed by a later build, so not applied: {stale:,}."
    return line


def _ratings(figures: dict[str, Any]) -> str:
    return "\n".join(
        f"{name}, {aspect}: " + ", ".join(f"{grade} {count}" for grade, count in grades.items())
        for name, run in figures["runs"].items()
        for aspect, grades in run.items()
        if aspect != "ratings"
    )
