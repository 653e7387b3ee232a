"""The page that describes a built dataset."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from markupsafe import Markup

from lookdown.core.bands import ALTITUDE_BANDS, DIFFICULTY_BANDS, SIZE_BANDS
from lookdown.core.questions import Question
from lookdown.datasets.annotations import SPLITS, Annotation
from lookdown.datasets.collection import Collection
from lookdown.datasets.evidence import objects_asked_about, rests_on_objects
from lookdown.datasets.options import Options
from lookdown.datasets.statistics import GRID, Statistics
from lookdown.datasets.tasks import TASKS
from lookdown.language.categories import Categories
from lookdown.reporting.page import render_page
from lookdown.reporting.plots import bars, heat_map
from lookdown.reporting.thumbnails import IGNORED, REGION, TRUTH, thumbnail

_SHOWN_PER_TASK = 3
_MOST_BARS = 14
_MOST_ROWS = 20_000
"""Of one list. A browser crawls beyond this, and skipped.jsonl has them all."""
_LARGEST_SHOWN = 100_000_000
"""Pixels. Larger images would take longer to shrink than the whole build."""

_SIZES = dict(zip(SIZE_BANDS, ("under 3%", "3 to 30%", "over 30%"), strict=True))
_DIFFICULTIES = dict(zip(DIFFICULTY_BANDS, ("0", "1 to 8", "9 to 20", "over 20"), strict=True))
_ALTITUDES = dict(zip(ALTITUDE_BANDS, ("under 30 m", "30 to 70 m", "over 70 m"), strict=True))


def render_report(collection: Collection, statistics: Statistics, options: Options) -> str:
    sample = statistics.review_sample()
    blind = statistics.blind_scores()
    asked = sum(number for _, number in blind.values())
    return render_page(
        "lookdown.datasets",
        "report.html",
        options=options,
        formats=collection.formats,
        log=collection.log,
        statistics=statistics,
        splits=SPLITS,
        by_source=statistics.questions_by("source", "split"),
        by_task=statistics.questions_by("task", "split"),
        tasks=[task for task in TASKS if (task,) in statistics.questions_by("task")],
        plots=[plot for plot in _plots(statistics) if plot[2]],
        blind=blind,
        blind_overall=100 * sum(right for right, _ in blind.values()) / asked if asked else None,
        reviewed=Counter(question.task for question, _ in sample),
        examples=_examples(sample, Categories(options.categories)),
        colours={"true boxes": TRUTH, "region asked about": REGION, "ignored regions": IGNORED},
        most_rows=_MOST_ROWS,
    )


def _plots(statistics: Statistics) -> list[tuple[str, str, Markup | None]]:
    by_task = statistics.questions_by("task")
    types: Counter[str] = Counter()
    for (task, kind), number in statistics.questions_by("task", "type").items():
        if task in ("vqa", "region_vqa"):
            types["untyped" if kind == task else kind.replace("_", " ")] += number
    resolutions = Counter(
        {f"{w} \N{MULTIPLICATION SIGN} {h}": n for (w, h), n in statistics.resolutions.items()}
    )
    rows = [statistics.positions[start : start + GRID] for start in range(0, GRID * GRID, GRID)]
    return [
        (
            "Tasks",
            "Questions",
            bars({task.replace("_", " "): by_task[task,] for task in TASKS if by_task[task,]}),
        ),
        ("Categories", "Objects, or images for scenes and masks", _commonest(statistics.categories)),
        ("Question types", "Image and region VQA", _commonest(types)),
        ("Resolutions", "Images", _commonest(resolutions)),
        (
            "Object positions",
            "Centres within the image; darker is more",
            heat_map(rows) if any(map(any, rows)) else None,
        ),
        ("Object sizes", "Root of the share of the image", _bands(statistics.sizes, _SIZES)),
        ("Count difficulty", "Count questions by their answer", _bands(statistics.difficulty, _DIFFICULTIES)),
        ("Altitude bands", "Images whose altitude is known", _bands(statistics.altitudes, _ALTITUDES)),
    ]


def _commonest(counts: Counter[str]) -> Markup | None:
    if len(counts) <= _MOST_BARS:
        return bars(dict(counts.most_common())) if counts else None
    shown = dict(counts.most_common(_MOST_BARS - 1))
    rest = Markup("<details><summary>{} more</summary>{}</details>").format(
        len(counts) - len(shown), bars(dict(counts.most_common(500)[len(shown) :]), full=max(shown.values()))
    )
    return bars(shown) + rest


def _bands(counts: Mapping[str, int], ranges: Mapping[str, str]) -> Markup | None:
    return bars({f"{band} ({limits})": counts[band] for band, limits in ranges.items()}) if counts else None


def _examples(sample: Sequence[tuple[Question, Annotation]], categories: Categories) -> list[dict[str, Any]]:
    examples = []
    for _, drawn in groupby(sample, lambda entry: entry[0].task):
        for question, annotation in islice(drawn, _SHOWN_PER_TASK):
            evidence = question.boxes
            if rests_on_objects(question):
                evidence = objects_asked_about(question, annotation, categories)
            boxes = {
                IGNORED: question.ignored,
                TRUTH: evidence,
                REGION: list(filter(None, [question.region])),
            }
            small = question.width * question.height <= _LARGEST_SHOWN
            picture = thumbnail(Path(annotation.image), boxes) if small else Markup()
            examples.append({"question": question, "split": annotation.split, "picture": picture})
    return examples
