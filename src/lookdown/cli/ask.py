from pathlib import Path
from typing import Annotated, Literal

import typer

from lookdown.core.errors import LookdownError
from lookdown.core.filters import LIGHTS
from lookdown.models.loading import AUTO, DEFAULT_MODEL, DEFAULT_OUTLINER

app = typer.Typer()

Source = Annotated[Path, typer.Argument(metavar="PATH", help="An image, a video, or a folder of them.")]
Model = Annotated[str, typer.Option(metavar="M", help="Hugging Face id, folder or URL; 'none' for no model.")]
Partner = Annotated[str | None, typer.Option(metavar="M", help="A second model, for a second opinion.")]
Policy = Annotated[
    Literal["paper", "fitted"] | None,
    typer.Option(help="How to settle a disagreement with --partner. Default: fitted, if either was trained."),
]
Like = Annotated[
    list[str] | None,
    typer.Option(
        metavar="[CLASS=]X1,Y1,X2,Y2",
        help="Count what looks like this box; repeat it for three or so. not-CLASS= marks a counter-example.",
    ),
]
LikeIn = Annotated[
    Path | None, typer.Option(metavar="IMAGE", help="Where the --like boxes are, if not in PATH.")
]
Detector = Annotated[
    str, typer.Option(metavar="M", help="Hugging Face id or folder; 'none' for no detector.")
]
Segmenter = Annotated[
    str, typer.Option(metavar="M", help="For ground cover: Hugging Face id or folder; 'none' for none.")
]
MaskFile = Annotated[
    Path | None,
    typer.Option(metavar="F", help="Write the ground cover as .tif or .png; for a folder, a folder."),
]
Outliner = Annotated[
    str, typer.Option(metavar="M", help="The SAM 2 that outlines boxes, for sizes and GeoJSON; or 'none'.")
]
Region = Annotated[str | None, typer.Option(metavar="X1,Y1,X2,Y2", help="Only this part, in pixels.")]
Within = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Polygons, such as GeoJSON or a shapefile: a row for each."),
]
Before = Annotated[
    Path | None, typer.Option(metavar="PATH", help="The earlier picture, or a folder with the same names.")
]
Bands = Annotated[
    str | None,
    typer.Option(
        metavar="R,G,B", help="The bands to show, counted from 1; or which is which: nir=4,swir2=6."
    ),
]
Precision = Annotated[
    str | None, typer.Option(help="float32, bfloat16 or float16. Default: the fastest here.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
GeoJson = Annotated[
    Path | None, typer.Option(metavar="F", help="Write the shapes for a GIS: GeoJSON, or .gpkg.")
]
Drawing = Annotated[
    Path | None,
    typer.Option(metavar="F", help="Draw the boxes into this picture; for a folder, this folder."),
]
Csv = Annotated[Path | None, typer.Option(metavar="F", help="Write the results as a table.")]
Report = Annotated[
    Path | None, typer.Option(metavar="F", help="Write a page with a map and totals, to print or send.")
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace a file that is not an earlier output; never an input.")
]
Ray = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Spread the work with Ray: local, auto or HOST:PORT.")
]


@app.command()
def ask(
    path: Source,
    question: Annotated[
        list[str] | None, typer.Argument(metavar="QUESTION...", help="In plain English.")
    ] = None,
    questions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="More questions, one a line.")
    ] = None,
    choice: Annotated[list[str] | None, typer.Option(help="An allowed answer. Repeat it for each.")] = None,
    region: Region = None,
    within: Within = None,
    before: Before = None,
    model: Model = DEFAULT_MODEL,
    partner: Partner = None,
    policy: Policy = None,
    detector: Detector = AUTO,
    segmenter: Segmenter = AUTO,
    outliner: Outliner = AUTO,
    like: Like = None,
    like_in: LikeIn = None,
    bands: Bands = None,
    precision: Precision = None,
    json: Json = False,
    geojson: GeoJson = None,
    annotated: Drawing = None,
    mask: MaskFile = None,
    csv: Csv = None,
    report: Report = None,
    overwrite: Overwrite = False,
    ray: Ray = None,
) -> None:
    """Answer questions about an image, or about each image of a folder."""
    from lookdown.answer.asks import as_box, as_zones, checked_questions, read_questions
    from lookdown.answer.requests import Asking
    from lookdown.cli.results import Outputs
    from lookdown.core.answers import Ask

    texts = [*(question or ()), *(read_questions(questions) if questions else ())]
    outputs = Outputs(
        path, json, geojson, annotated, csv, report, parse_bands(bands), overwrite, (questions, within), mask
    )
    asks = checked_questions(Ask(text, tuple(choice or ())) for text in texts)
    outputs.deliver(
        Asking(asks, as_box(_region(region)), as_zones(within), outlines=geojson is not None),
        model=unless_none(model),
        detector=unless_none(detector),
        segmenter=unless_none(segmenter),
        outliner=unless_none(outliner),
        partner=partner,
        policy=policy,
        precision=precision,
        like=like or (),
        like_in=like_in,
        before=before,
        ray=ray,
    )


@app.command()
def detect(
    path: Source,
    classes: Annotated[list[str] | None, typer.Argument(metavar="[CLASS...]", help="Default: all.")] = None,
    region: Region = None,
    within: Within = None,
    before: Before = None,
    detector: Detector = AUTO,
    outliner: Outliner = DEFAULT_OUTLINER,
    like: Like = None,
    like_in: LikeIn = None,
    bands: Bands = None,
    precision: Precision = None,
    json: Json = False,
    geojson: GeoJson = None,
    annotated: Drawing = None,
    csv: Csv = None,
    report: Report = None,
    overwrite: Overwrite = False,
    ray: Ray = None,
) -> None:
    """Find objects in an image, or in each image of a folder."""
    from lookdown.answer.asks import as_box, as_zones
    from lookdown.answer.requests import Detecting
    from lookdown.cli.results import Outputs

    Outputs(path, json, geojson, annotated, csv, report, parse_bands(bands), overwrite, (within,)).deliver(
        Detecting(classes or [], as_box(_region(region)), as_zones(within), outlines=geojson is not None),
        model=DEFAULT_MODEL if detector == AUTO else None,  # loaded only for a class that no detector knows
        detector=unless_none(detector),
        outliner=unless_none(outliner),
        precision=precision,
        like=like or (),
        like_in=like_in,
        before=before,
        ray=ray,
    )


@app.command()
def segment(
    path: Source,
    classes: Annotated[list[str] | None, typer.Argument(metavar="[CLASS...]", help="Default: all.")] = None,
    region: Region = None,
    within: Within = None,
    before: Before = None,
    segmenter: Segmenter = AUTO,
    like: Like = None,
    like_in: LikeIn = None,
    bands: Bands = None,
    precision: Precision = None,
    json: Json = False,
    geojson: GeoJson = None,
    annotated: Drawing = None,
    mask: MaskFile = None,
    csv: Csv = None,
    overwrite: Overwrite = False,
    ray: Ray = None,
) -> None:
    """Map the ground cover of an image, or of each image of a folder."""
    from lookdown.answer.asks import as_box, as_zones
    from lookdown.answer.requests import Segmenting
    from lookdown.cli.results import Outputs

    Outputs(
        path, json, geojson, annotated, csv, None, parse_bands(bands), overwrite, (within,), mask
    ).deliver(
        Segmenting(classes or [], as_box(_region(region)), as_zones(within)),
        model=None,
        detector=None,
        segmenter=unless_none(segmenter),
        precision=precision,
        like=like or (),
        like_in=like_in,
        before=before,
        ray=ray,
    )


def unless_none(name: str) -> str | None:
    return None if name.lower() == "none" else name


def _region(text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(part) for part in text.split(",")]
    except ValueError:
        raise LookdownError(f"--region {text}: expected four numbers, such as 100,50,600,400") from None


def parse_bands(text: str | None) -> list[int] | None:
    if text is None:
        return None
    try:
        if "=" not in text:
            return [int(part) for part in text.split(",")]
        bands = [0] * len(LIGHTS)
        for light, number in (part.split("=") for part in text.lower().split(",")):
            bands[LIGHTS.index("swir2" if light.strip() == "swir" else light.strip())] = int(number)
        return bands
    except ValueError:
        expected = f"band numbers, such as 4,3,2, or any of {', '.join(LIGHTS)}, such as red=3,nir=4"
        raise LookdownError(f"--bands {text}: expected {expected}") from None
