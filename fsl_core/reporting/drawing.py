"""Draws panels of lines and points as SVG, in which text stays text."""

import io
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "fsl",
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.markersize": 4,
}
MOST_COLUMNS = 4
ROUND_STEPS = [1, 2, 5, 10]
WIDTH, HEIGHT, LEFT, BELOW, ABOVE = 2.0, 1.8, 0.7, 0.5, 0.3
"""Of a panel and its margins, in inches. Measuring text for a layout would double the time."""
LEGEND_LINE, LEGEND_LETTER = 0.2, 0.08


@dataclass(frozen=True)
class Series:
    label: str
    """Series with one label have one colour."""
    x: Sequence[Any]
    y: Sequence[float]
    marks: str = "-"
    """A matplotlib format string without a colour, such as `o-`."""
    error: Sequence[float] | None = None


@dataclass(frozen=True)
class Panel:
    title: str
    x_label: str
    y_label: str
    series: list[Series]
    x_ticks: Sequence[int] = field(default_factory=list)


def draw(panels: Sequence[Panel], order: Sequence[str]) -> str:
    """An `<svg>` element. Labels in `order` keep their colours from one figure to the next."""
    labels = list(dict.fromkeys(series.label for panel in panels for series in panel.series))
    places = list(dict.fromkeys([*order, *labels]))
    columns, rows = min(len(panels), MOST_COLUMNS), math.ceil(len(panels) / MOST_COLUMNS)
    right = columns * (LEFT + WIDTH) + 0.15
    has_legend = len(places) > 1
    width = right + (0.7 + LEGEND_LETTER * max(map(len, labels))) * has_legend
    height = max(rows * (ABOVE + HEIGHT + BELOW), LEGEND_LINE * (len(labels) + 1))
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")  # a browser has the fonts
        figure = Figure((width, height))
        handles: dict[str, Any] = {}
        for place, panel in enumerate(panels):
            row, column = divmod(place, columns)
            left = LEFT + column * (LEFT + WIDTH)
            bottom = height - ABOVE - HEIGHT - row * (ABOVE + HEIGHT + BELOW)
            axes = figure.add_axes((left / width, bottom / height, WIDTH / width, HEIGHT / height))
            handles |= _draw_panel(axes, panel, places)
        if has_legend:
            corner, lines = (right / width, 1), [handles[label] for label in labels]
            figure.legend(lines, labels, loc="upper left", bbox_to_anchor=corner, frameon=False)
        file = io.StringIO()
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(file, format="svg", metadata=metadata)
    return "<svg" + file.getvalue().partition("<svg")[2]


def _draw_panel(axes: Any, panel: Panel, places: list[str]) -> dict[str, Any]:
    """Returns a line for each label, for the legend."""
    handles: dict[str, Any] = {}
    for series in panel.series:
        place = places.index(series.label)
        # The ten strong colours of tab20, then its ten pale ones.
        colour = matplotlib.colormaps["tab20"](2 * place % 20 + place // 10 % 2)
        (line,) = axes.plot(series.x, series.y, series.marks, color=colour)
        handles.setdefault(series.label, line)
        if series.error:
            axes.errorbar(series.x, series.y, series.error, fmt="none", color=colour)
    # With places given, matplotlib doesn't measure every tick label to find them.
    axes.set_title(panel.title, y=1)
    axes.set(xlabel=panel.x_label, ylabel=panel.y_label)
    axes.xaxis.set_label_coords(0.5, -0.15)
    axes.yaxis.set_label_coords(-0.22, 0.5)
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=ROUND_STEPS))
    if panel.x_ticks:
        axes.set_xticks(panel.x_ticks)
    elif isinstance(panel.series[0].x[0], str):
        axes.margins(x=0.3)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=ROUND_STEPS))
    return handles
