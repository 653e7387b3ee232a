"""Several runs side by side."""

import os
import re
import statistics
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup

from lookdown.core.errors import LookdownError
from lookdown.evaluate.metrics.resampling import interval
from lookdown.evaluate.reports import pages, score_text
from lookdown.evaluate.reports.published import benchmarks_with
from lookdown.evaluate.runs import FORMAT_VERSION, RESAMPLES, SCORES, read_versioned
from lookdown.evaluate.score.question_sample import rows_by
from lookdown.evaluate.score.scoring import Place, for_json, score_at

_SEED = re.compile(r"[-_ ./]?(?<![a-z])seed[-_ =]?\d+|[-_]s\d+$", re.IGNORECASE)


@dataclass(frozen=True)
class _Run:
    label: str
    scores: dict[str, Any]
    resamples: dict[str, Any]

    given_with: int | None
    """The number of the list of seeds that the user put it in."""

    @property
    def family_name(self) -> str:
        about = self.scores["run"]
        by_folder = _SEED.search(self.label) and not about["named"]
        return _SEED.sub("", self.label if by_folder else about["name"]) or "all seeds"

    def family(self, runs: Sequence["_Run"]) -> Hashable:
        """Equal for runs that differ only by seed. A model name is not enough: it may be retrained."""
        about = self.scores["run"]
        if self.given_with is not None:
            return self.given_with
        seeds = [run.scores["run"]["seed"] for run in runs if run.family_name == self.family_name]
        other_samples = about["sampled_from"] and len(set(seeds)) == len(seeds)
        if about["named"] or other_samples or _SEED.search(self.label) or _SEED.search(about["name"]):
            return self.family_name, about["dataset"], self.scores["questions"], str(about["settings"])
        return self.label


class _Column:
    """One run, or the runs of one model over several seeds."""

    def __init__(self, runs: Sequence[_Run]) -> None:
        self.runs = runs
        listed = len(runs) == 1 or runs[0].given_with is not None
        self.label = ", ".join(run.label for run in runs) if listed else runs[0].family_name
        self.samples = sorted({run.scores["run"]["sample"] for run in runs})

    def values(self, place: Place) -> list[float]:
        values = [score_at(run.scores, place) for run in self.runs]
        return [] if None in values else values

    def blind(self, place: Place) -> float | None:
        values = [score_at(run.scores["blind"], place) for run in self.runs]
        return None if None in values else statistics.mean(values)

    def is_best(self, place: Place, columns: Sequence["_Column"]) -> bool:
        """Of those that answered the same questions, if any of them did worse."""
        rivals = [column for column in columns if column.samples == self.samples and column.values(place)]
        means = {np.mean(column.values(place)) for column in rivals}
        return bool(
            len(means) > 1 and np.mean(self.values(place)) == (min if place[-1] == "mae" else max)(means)
        )

    def draws(self, place: Place) -> Any:
        """The mean over seeds in each draw of the images, if all saw the same questions."""
        draws = [score_at(run.resamples, place) for run in self.runs]
        return (
            None if None in draws or len(self.samples) > 1 else np.array(draws, dtype=np.float64).mean(axis=0)
        )

    def summary(self, place: Place, columns: Sequence["_Column"]) -> dict[str, Any] | None:
        if not (values := self.values(place)):
            return None
        baseline = columns[0]
        draws, theirs = self.draws(place), baseline.draws(place)
        alone = score_at(self.runs[0].scores["intervals"], place) if len(values) == 1 else None
        paired = self is not baseline and self.samples == baseline.samples and baseline.values(place)
        return {
            "mean": np.mean(values),
            "best": self.is_best(place, columns),
            "blind": self.blind(place),
            "deviation": np.std(values, ddof=1) if len(values) > 1 else None,
            "interval": alone or (None if draws is None else interval(draws)),
            "difference": np.mean(values) - np.mean(baseline.values(place)) if paired else None,
            "difference_interval": (
                interval(draws - theirs) if paired and draws is not None and theirs is not None else None
            ),
        }


def _read_runs(given: Sequence[Sequence[Path]]) -> list[_Run]:
    folders = {
        (path.parent if path.is_file() else path).resolve(): number if len(paths) > 1 else None
        for number, paths in enumerate(given)
        for path in paths
    }
    shared = os.path.commonpath([folder.parent for folder in folders])
    runs = []
    for folder, given_with in folders.items():
        if not (folder / SCORES).is_file():
            raise LookdownError(f"{folder}: no {SCORES} here; give a folder that lookdown eval finished")
        resamples = read_versioned(folder / RESAMPLES) if (folder / RESAMPLES).exists() else {}
        runs.append(
            _Run(str(folder.relative_to(shared)), read_versioned(folder / SCORES), resamples, given_with)
        )
    return runs


def _places(runs: Sequence[_Run]) -> list[Place]:
    headlines = [place for run in runs for place in score_text.headline_places(run.scores)]
    types = [
        ("by_type", name) for run in runs if len(run.scores["by_type"]) > 1 for name in run.scores["by_type"]
    ]
    tasks = {task for run in runs for task in run.scores["by_task"]}
    return list(
        dict.fromkeys(headlines + [place for place in types if place[1] not in tasks or len(tasks) == 1])
    )


def compare_runs(paths: Sequence[Sequence[Path]]) -> dict[str, Any]:
    """The first run, with its other seeds, is the baseline of the differences."""
    if not any(paths):
        raise LookdownError("give at least one run to compare")
    runs = _read_runs(paths)
    columns = [
        _Column([runs[n] for n in rows]) for rows in rows_by(run.family(runs) for run in runs).values()
    ]
    first = columns[0]
    return for_json(
        {
            "format_version": FORMAT_VERSION,
            "notes": [
                f"{column.label} answered other questions than {first.label}, so no difference is given."
                for column in columns
                if column.samples != first.samples
            ],
            "columns": [
                {
                    "label": column.label,
                    "runs": [_about(run) for run in column.runs],
                    "same_questions": column.samples == first.samples,
                }
                for column in columns
            ],
            "rows": [
                {
                    "place": list(place),
                    "title": score_text.place_title(place),
                    "blind": _shared_blind(columns, place),
                    "cells": [column.summary(place, columns) for column in columns],
                }
                for place in _places(runs)
            ],
        }
    )


def _shared_blind(columns: Sequence[_Column], place: Place) -> float | None:
    """None unless one guess holds for every run. It depends on the questions and on the training data."""
    guesses = {column.blind(place) for column in columns} - {None}
    same_questions = all(column.samples == columns[0].samples for column in columns)
    return guesses.pop() if same_questions and len(guesses) == 1 else None


def _about(run: _Run) -> dict[str, Any]:
    kept = ("questions", "images", "failed", "missing", "seconds", "overall", "average", "by_type")
    return {"folder": run.label, **run.scores["run"]} | {key: run.scores[key] for key in kept}


def _radar(comparison: dict[str, Any]) -> Markup | None:
    """A spoke for each task; with few tasks, for each type too."""
    rows = [
        row for row in comparison["rows"] if row["place"][-1] != "mae" and row["place"][0] != "without_counts"
    ]
    tasks = [row for row in rows if row["place"][0] == "by_task"]
    rows = tasks if len(tasks) >= 3 else rows[:16]
    if len(rows) < 3:
        return None
    means = np.array([[cell["mean"] if cell else np.nan for cell in row["cells"]] for row in rows])
    rims = np.fmax(np.fmax.reduce(means, axis=1), 100)  # CIDEr passes 100
    spokes = [
        row["title"].replace(": ", "\n") + (f" (of {rim:.0f})" if rim > 100 else "")
        for row, rim in zip(rows, rims, strict=True)
    ]
    series = zip(comparison["columns"], (100 * means / rims[:, None]).T, strict=True)
    return pages.radar_plot(
        spokes, {f"{n}. {one['label']}": values for n, (one, values) in enumerate(series, 1)}
    )


def render_comparison(comparison: dict[str, Any]) -> str:
    runs = [run for column in comparison["columns"] for run in column["runs"]]
    benchmarks = dict.fromkeys(one for run in runs for one in benchmarks_with(run["by_type"]))
    return pages.render(
        "compare.html", **comparison, runs=runs, benchmarks=benchmarks, radar=_radar(comparison)
    )
