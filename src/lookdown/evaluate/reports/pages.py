"""The pages that eval, compare and gap write, and their plots."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup

from lookdown.core.files import Inputs, check_output, starting_with, write_text
from lookdown.evaluate.metrics.resampling import Floats
from lookdown.evaluate.reports import score_text
from lookdown.evaluate.runs import REPORT, write_json
from lookdown.evaluate.score.scoring import score_at
from lookdown.reporting import plots
from lookdown.reporting.page import page_kind, render_page

_LINES = ("-", "--", ":", "-.")
_MARKERS = "o^sDv"
_SIGNS = {"compare": (r"\d+ runs? compared", "notes"), "gap": (r"Domain gap between \d+ folders", "encoder")}
_SIGNS["scores"] = ("Ground cover scored", "segmenter")
"""The title of each command's page, and the second key of its figures."""


def render(template: str, **values: Any) -> str:
    return render_page("lookdown.evaluate", template, wording=score_text, at=score_at, **values)


def page_of(output: Path) -> Path:
    return output if output.suffix.lower() == ".html" else output / REPORT


class Destination:
    """Where compare or gap writes: a named .html file, or a folder that gets the figures as JSON too."""

    def __init__(self, output: Path, verb: str, inputs: Inputs, overwrite: bool) -> None:
        self.page = page_of(output)
        self._figures = None if self.page == output else output / f"{verb}.json"
        self._verb, self._inputs, self._overwrite = verb, inputs, overwrite
        self._check()

    def _check(self) -> None:
        title, key = _SIGNS[self._verb]
        check_output(self.page, page_kind(self._verb, title), self._inputs, self._overwrite)
        if self._figures:
            start = rf'\{{\n  "format_version": \d+,\n  "{key}": '
            kind = starting_with(f"the figures of lookdown {self._verb}", start)
            check_output(self._figures, kind, self._inputs, self._overwrite)

    def write(self, page: str, figures: dict[str, Any]) -> None:
        self._check()
        if self._figures:
            write_json(self._figures, figures)
        write_text(self.page, page)


def _colour(number: int) -> str:
    return plots.COLOURS[number % len(plots.COLOURS)]


def _round(number: int) -> int:
    """How often the colours have run out, so that another line or marker is due."""
    return number // len(plots.COLOURS)


def reliability_plot(calibration: dict[str, Any]) -> Markup:
    bins = calibration["bins"]
    x, y, counts = (np.array([one[key] for one in bins]) for key in ("confidence", "accuracy", "questions"))
    with plots.figure() as figure:
        axes = figure.add_subplot(xlabel="Confidence, %", ylabel="Accuracy, %", xlim=(0, 104), ylim=(-4, 104))
        axes.plot([0, 100], [0, 100], "--", color="#9ca3af", linewidth=1)
        axes.plot(x, y, color=_colour(0), linewidth=1)
        axes.scatter(x, y, 12 + 160 * counts / counts.max(), _colour(0))
        return plots.inline(figure, "Accuracy against confidence")


def coverage_plot(calibration: dict[str, Any]) -> Markup:
    x, y = ([one[key] for one in calibration["coverage"]] for key in ("coverage", "accuracy"))
    with plots.figure() as figure:
        axes = figure.add_subplot(xlabel="Most confident share of answers, %", ylabel="Accuracy, %")
        axes.set(xlim=(0, 102), ylim=(0, 102))
        axes.grid(axis="y", color="#e2e5ea")
        axes.plot(x, y, marker="o", markersize=3)
        return plots.inline(figure, "Accuracy against coverage")


def radar_plot(spokes: Sequence[str], series: Mapping[str, Sequence[float]]) -> Markup:
    """Values run from 0 to 100; NaN leaves a gap."""
    angles = np.linspace(0, 2 * np.pi, len(spokes), endpoint=False)
    with plots.figure(7.2, 4.8) as figure:
        axes: Any = figure.add_subplot(polar=True, theta_offset=np.pi / 2, theta_direction=-1)
        lines = []
        for number, values in enumerate(series.values()):
            style = {"color": _colour(number), "linestyle": _LINES[_round(number) % len(_LINES)]}
            lines += axes.plot([*angles, 0], [*values, values[0]], marker="o", markersize=3, **style)
            axes.fill(angles, np.nan_to_num(values), color=_colour(number), alpha=0.06)
        axes.set_xticks(angles, spokes)
        for label, angle in zip(axes.get_xticklabels(), angles, strict=True):
            label.set_horizontalalignment(
                {1: "left", 0: "center", -1: "right"}[np.sign(round(np.sin(angle), 1))]
            )
        axes.set_rgrids([25, 50, 75, 100], angle=180 / len(spokes), color="#6b7280", fontsize=8)
        axes.set_ylim(0, 100)
        axes.grid(color="#e2e5ea")
        figure.legend(lines, list(series), loc="outside lower center", ncols=min(len(series), 2))
        return plots.inline(figure, "Radar chart of the runs' scores")


def scatter_plot(groups: Mapping[str, Floats]) -> Markup:
    with plots.figure(7.2, 5) as figure:
        axes = figure.add_subplot(xticks=[], yticks=[])
        axes.spines[:].set_visible(False)
        dots = [
            axes.scatter(
                points[:, 0],
                points[:, 1],
                16,
                _colour(n),
                marker=_MARKERS[_round(n) % len(_MARKERS)],
                alpha=0.7,
                lw=0,
            )
            for n, points in enumerate(groups.values())
        ]
        figure.legend(
            dots, list(groups), loc="outside lower center", ncols=min(len(groups), 3), markerscale=1.6
        )
        return plots.inline(figure, "t-SNE of the images' features")
