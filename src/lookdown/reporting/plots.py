"""Plots as markup that needs no other file. The same data gives the same bytes."""

import base64
import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLOURS = ("#2563a8", "#e08a1e", "#3b9c6b", "#c2453d", "#7d5ba6", "#6b7280")

_STYLE: Any = {
    "font.size": 9,
    "text.parse_math": False,  # a class called "$x$" is a name, not a formula
    "svg.hashsalt": "lookdown",
    "svg.fonttype": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#9ca3af",
    "axes.prop_cycle": f"cycler('color', {list(COLOURS)})",
    "legend.frameon": False,
}


@contextmanager
def figure(width: float = 4.6, height: float = 3.0) -> Iterator["Figure"]:
    """A figure in the reports' style, in inches. Call `inline` on it inside the block."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text
        yield Figure((width, height), layout="constrained")


def inline(plot: "Figure", description: str) -> Markup:
    drawing = io.BytesIO()
    plot.savefig(drawing, format="svg", metadata={"Date": None, "Creator": None})
    return image_tag(drawing.getvalue(), "image/svg+xml", description)


def image_tag(content: bytes, media_type: str, description: str) -> Markup:
    return Markup('<img alt="{}" src="{}">').format(description, data_url(content, media_type))


def data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def bars(values: Mapping[str, float], pattern: str = "{:,}", full: float | None = None) -> Markup:
    """Labelled horizontal bars in the order given. `full` is the value that fills the row."""
    full = full or max(values.values(), default=0) or 1
    row = Markup('<span>{}</span><span><i style="width:{:.1f}%"></i></span><b>{}</b>')
    rows = (row.format(name, 100 * value / full, pattern.format(value)) for name, value in values.items())
    return Markup('<div class="bars">{}</div>').format(Markup().join(rows))


def heat_map(rows: Sequence[Sequence[float]]) -> Markup:
    """A square of cells, each as dark as its share of the largest."""
    most = max(map(max, rows)) or 1
    cell = Markup('<rect x="{}" y="{}" width="1" height="1" opacity="{:.2f}"><title>{:,}</title></rect>')
    cells = (
        cell.format(x, y, value / most, value)
        for y, row in enumerate(rows)
        for x, value in enumerate(row)
        if value
    )
    frame = Markup('<svg class="heat" role="img" viewBox="0 0 {} {}">{}</svg>')
    return frame.format(len(rows[0]), len(rows), Markup().join(cells))
