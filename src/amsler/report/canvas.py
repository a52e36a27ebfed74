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

from amsler.stats.intervals import Estimate

# Okabe and Ito's colours, which people with any common colour blindness can tell apart
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
DASHES = ("-", "--", "-.", ":")
GREY = "#767676"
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
    "svg.hashsalt": "amsler",
    "text.parse_math": False,  # a class may have a dollar sign in its name
    "text.usetex": False,
}


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    caption: str
    draw: Callable[[Axes], None]
    height: float = 3.3  # inches


def line_style(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": DASHES[index % len(DASHES)]}


def bounds(estimates: list[Estimate]) -> Any:
    return np.array([(one.value, one.low, one.high) for one in estimates], float).T


def short(name: str, most: int = 16) -> str:
    return name if len(name) <= most else name[: most - 1] + "…"


def legend(axes: Axes, location: Any) -> None:
    """Of the lines that were given a label. Matplotlib alone would hide a class named '_x'."""
    lines = [line for line in axes.get_lines() if not str(line.get_label()).startswith("_child")][:10]
    axes.legend(lines, [str(line.get_label()) for line in lines], loc=location)


def save(chart: Chart, stem: Path, synthetic: bool) -> bytes:
    """Write SVG and 300 dpi PNG, and return the SVG."""
    with _styled():
        figure = Figure(figsize=(3.7, chart.height))
        chart.draw(figure.add_axes((0.19, 0.15, 0.77, 0.79)))
        if synthetic:
            figure.text(0.99, 0.99, "SYNTHETIC DATA", ha="right", va="top", size=7, color=COLOURS[1])
        svg = stem.with_name(f"{stem.name}.svg")
        figure.savefig(svg, dpi=200, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
        figure.savefig(svg.with_suffix(".png"), dpi=300, pil_kwargs={"compress_level": 1})
    return svg.read_bytes()


@contextmanager
def _styled() -> Iterator[None]:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser has the letters, if not the PNG
        yield
