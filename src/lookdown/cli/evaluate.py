import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from lookdown.cli.ask import Overwrite, Policy, Ray
from lookdown.cli.console import progress_bars, say

app = typer.Typer()

AsJson = Annotated[bool, Option("--json", help="Print the figures as JSON.")]
PageOutput = Annotated[Path, Option("--output", "-o", help="A folder, or the name of an .html file.")]


@app.command("eval")
def evaluate(
    data: Annotated[Path, Argument(help="What build wrote, or any dataset that it reads.")],
    output: Annotated[Path, Option("--output", "-o", help="The run's folder. A stopped run goes on.")],
    model: Annotated[str | None, Option(help="A Hugging Face id, a folder or a server's URL.")] = None,
    detector: Annotated[str | None, Option(help="A Hugging Face id or a folder.")] = None,
    segmenter: Annotated[str | None, Option(help="Score this on masks: an id, a folder, or auto.")] = None,
    partner: Annotated[str | None, Option(help="A second model, for a second opinion.")] = None,
    policy: Policy = None,
    predictions: Annotated[Path | None, Option(help="Score this file instead of a model.")] = None,
    split: Annotated[str | None, Option(help="By default the first of test, val and train.")] = None,
    train: Annotated[
        Path | None, Option(help="Training data for the blind guess, if not DATA's own.")
    ] = None,
    limit: Annotated[int | None, Option(help="Score a random sample of this many questions.")] = None,
    seed: Annotated[int, Option(help="Of the sample.")] = 0,
    blind: Annotated[bool, Option("--blind", help="Hide the images from the model.")] = False,
    dialect: Annotated[str | None, Option(help="How the model writes boxes, such as qwen3-vl.")] = None,
    source_box_scale: Annotated[
        str | None, Option(help="pixels, hundredths or thousandths, if DATA does not say.")
    ] = None,
    regions: Annotated[
        Literal["text", "crop"] | None, Option(help="Give a region as coordinates, or show it cropped.")
    ] = None,
    name: Annotated[str | None, Option(help="For reports. Runs of one name are compared as seeds.")] = None,
    concurrency: Annotated[int, Option(help="Requests open at once to a server.")] = 8,
    timeout: Annotated[float, Option(help="Seconds to wait for a server's reply.")] = 120,
    ray: Ray = None,
    as_json: AsJson = False,
) -> None:
    """Score a model on a dataset. Only those named answer; with none named, the default pipeline does."""
    from lookdown.evaluate import verbs
    from lookdown.evaluate.reports import score_text
    from lookdown.evaluate.runs import REPORT
    from lookdown.evaluate.score.scoring import score_at

    with progress_bars() as progress:
        scores = verbs.eval(
            data,
            output,
            model=model,
            detector=detector,
            segmenter=segmenter,
            partner=partner,
            policy=policy,
            predictions=predictions,
            split=split,
            train=train,
            limit=limit,
            seed=seed,
            blind=blind,
            dialect=dialect,
            source_box_scale=source_box_scale,
            regions=regions,
            name=name,
            concurrency=concurrency,
            timeout=timeout,
            ray=ray,
            progress=progress,
        )
    if segmenter is not None:
        keys = {
            "IoU": "iou",
            "blind": "blind_iou",
            "share error": "share_error",
            "blind error": "blind_share_error",
        }
        table = [
            [name, *(score_text.number(one[key]) for key in keys.values())]
            for name, one in scores["by_class"].items()
        ]
        return _show(scores, as_json, [[f"{scores['images']:,} images", *keys], *table], output / REPORT)
    types = [("by_type", name) for name in scores["by_type"]] if len(scores["by_task"]) == 1 else []
    rows = [
        [
            score_text.place_title(place),
            score_text.number(score_at(scores, place)),
            score_text.span(score_at(scores["intervals"], place)),
            score_text.number(score_at(scores["blind"], place)),
        ]
        for place in score_text.headline_places(scores) + (types if len(types) > 1 else [])
    ]
    header = [f"{scores['questions']:,} questions", "score", "95% interval", "blind"]
    _show(scores, as_json, [header, *rows], output / REPORT)


@app.command()
def compare(
    runs: Annotated[list[Path], Argument(help="Run folders. The first is the baseline. a,b,c are seeds.")],
    output: PageOutput = Path("lookdown-compare"),
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Put several runs side by side in one report."""
    from lookdown.evaluate import verbs
    from lookdown.evaluate.reports import pages, score_text

    def cell(score: dict[str, Any] | None) -> str:
        if score is None:
            return score_text.number(None)
        text = score_text.number(score["mean"]) + _deviation(score, 2)
        if score["difference"] is None:
            return text
        ends = score_text.span(score["difference_interval"], signed=True)
        return f"{text} ({score_text.number(score['difference'], signed=True)}{ends and '; '}{ends})"

    figures = verbs.compare(
        [run if run.exists() else str(run).split(",") for run in runs], output, overwrite=overwrite
    )
    header = ["", *(column["label"] for column in figures["columns"])]
    rows = [[row["title"], *map(cell, row["cells"])] for row in figures["rows"]]
    _show(figures, as_json, [header, *rows], pages.page_of(output))


@app.command()
def gap(
    folders: Annotated[list[Path], Argument(help="Two or more folders of images.")],
    output: PageOutput = Path("lookdown-gap"),
    overwrite: Overwrite = False,
    encoder: Annotated[str | None, Option(help="A Hugging Face id or a folder; DINOv2-small if not.")] = None,
    samples: Annotated[int, Option(help="Images in a sample, at most half of the smallest folder.")] = 1000,
    repeats: Annotated[int, Option(help="How many samples are drawn.")] = 20,
    seed: int = 0,
    as_json: AsJson = False,
) -> None:
    """Measure how far sets of images lie from each other."""
    from lookdown.evaluate import verbs
    from lookdown.evaluate.reports import pages

    encoder = encoder or verbs.DEFAULT_ENCODER
    with progress_bars() as progress:
        figures = verbs.gap(
            folders,
            output,
            encoder=encoder,
            samples=samples,
            repeats=repeats,
            seed=seed,
            overwrite=overwrite,
            progress=progress,
        )
    header = [f"{encoder}, {repeats} samples of {figures['sample_size']}", "Frechet distance", "cosine"]
    rows = [
        [
            f"{pair['first']} vs {'itself' if pair['second'] == pair['first'] else pair['second']}",
            *(f"{pair[key]['mean']:.3f}{_deviation(pair[key], 3)}" for key in ("frechet", "cosine")),
        ]
        for pair in figures["pairs"]
    ]
    _show(figures, as_json, [header, *rows], pages.page_of(output))


def _deviation(score: dict[str, Any], decimals: int) -> str:
    return "" if score["deviation"] is None else f" ± {score['deviation']:.{decimals}f}"


def _show(figures: dict[str, Any], as_json: bool, table: Sequence[Sequence[str]], page: Path) -> None:
    if as_json:
        print(json.dumps(figures))
    else:
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        for first, *others in table:
            print(first.ljust(widths[0]), *map(str.rjust, others, widths[1:]), sep="  ")
    for note in figures["notes"]:
        say(f"note: {note}")
    say(f"report: {page}")
