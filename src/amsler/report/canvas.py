"""The look that all figures share, and saving one for the page and for a manuscript."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from amsler.arrays import Floats
from amsler.stats.intervals import Estimate

# Okabe and Ito's colours, which people with any common colour blindness can tell apart
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
DASHES = ("-", "--", "-.", ":")
GREY = "#767676"
FIGURE_WIDTH = 3.7  # inches
PLOT_AREA = (0.19, 0.15, 0.77, 0.79)  # left, bottom, width and height, as shares of the figure
MAX_LEGEND_ENTRIES = 10
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.linewidth": 1.6,
    "svg.fonttype": "none",  # text stays editable
    "svg.hashsalt": "amsler",  # ids in the SVG are the same in every run
    "text.parse_math": False,  # a class may have a dollar sign in its name
    "text.usetex": False,
}


@dataclass(frozen=True)
class Chart:
    """A figure that is drawn when it is saved."""

    name: str  # ends its files' names
    title: str
    caption: str
    draw: Callable[[Axes], None]
    height: float = 3.3  # inches


def line_style(index: int) -> dict[str, Any]:
    """The colour and dashes of a figure's `index`-th series, as keywords for `plot`."""
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": DASHES[index % len(DASHES)]}


def values_and_bounds(estimates: list[Estimate]) -> Floats:
    """The values, lower bounds and upper bounds, shaped (3, estimates), with NaN where they are undefined."""
    rows = [(estimate.value, estimate.low, estimate.high) for estimate in estimates]
    return np.array(rows, float).reshape(-1, 3).T


def shorten(name: str, max_length: int = 16) -> str:
    return name if len(name) <= max_length else name[: max_length - 1] + "…"


def add_legend(axes: Axes, location: Any) -> None:
    """Add a legend of the lines that were given a label.

    Matplotlib on its own hides any label that begins with an underscore, and so would hide a class named '_x'.
    It labels the other lines '_child0', '_child1' and so on.
    """
    labelled = [line for line in axes.get_lines() if not str(line.get_label()).startswith("_child")]
    lines = labelled[:MAX_LEGEND_ENTRIES]
    axes.legend(lines, [str(line.get_label()) for line in lines], loc=location)


def save(chart: Chart, stem: Path, synthetic: bool) -> bytes:
    """Draw the chart, write it to `stem` as SVG and as a 300 dpi PNG, and return the SVG."""
    svg_path = stem.with_name(f"{stem.name}.svg")
    with _styled():
        figure = Figure(figsize=(FIGURE_WIDTH, chart.height))
        chart.draw(figure.add_axes(PLOT_AREA))
        if synthetic:
            figure.text(0.99, 0.99, "SYNTHETIC DATA", ha="right", va="top", size=7, color=COLOURS[1])
        no_metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.savefig(svg_path, dpi=200, metadata=no_metadata)
        figure.savefig(svg_path.with_suffix(".png"), dpi=300, pil_kwargs={"compress_level": 1})
    return svg_path.read_bytes()


@contextmanager
def _styled() -> Iterator[None]:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        # A letter that the font lacks is missing only from the PNG. A browser draws the SVG in its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield
