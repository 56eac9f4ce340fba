"""Draws panels of lines and points. In SVG and PDF, text stays text."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "fsl",
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.markersize": 4,
}
FORMATS: dict[str, dict[str, None]] = {
    "svg": dict.fromkeys(("Creator", "Date", "Format", "Type")),
    "pdf": {"CreationDate": None},
    "png": {},
}
"""Each with the metadata to leave out, so that equal figures give equal files."""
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


def draw(panels: Sequence[Panel], order: Sequence[str]) -> dict[str, bytes]:
    """A file in each format. Labels in `order` keep their colours from one figure to the next."""
    labels = list(dict.fromkeys(series.label for panel in panels for series in panel.series))
    places = list(dict.fromkeys([*order, *labels]))
    columns, rows = min(len(panels), MOST_COLUMNS), math.ceil(len(panels) / MOST_COLUMNS)
    right = columns * (LEFT + WIDTH) + 0.15
    has_legend = len(places) > 1
    width = right + (0.7 + LEGEND_LETTER * max(map(len, labels))) * has_legend
    height = max(rows * (ABOVE + HEIGHT + BELOW), LEGEND_LINE * (len(labels) + 1))
    with _styled():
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
        return _files(figure)


def draw_ranks(panels: Sequence[Panel], order: Sequence[str]) -> dict[str, bytes]:
    """Each series is one value with its interval, on a line of its own that `order` names."""
    left, tall = 0.3 + LEGEND_LETTER * max(map(len, order)), LEGEND_LINE * (len(order) + 0.5)
    columns, rows = min(len(panels), MOST_COLUMNS), math.ceil(len(panels) / MOST_COLUMNS)
    width, height = left + columns * (WIDTH + 0.3), rows * (ABOVE + tall + BELOW)
    with _styled():
        figure = Figure((width, height))
        for place, panel in enumerate(panels):
            row, column = divmod(place, columns)
            x, y = left + column * (WIDTH + 0.3), BELOW + (rows - 1 - row) * (ABOVE + tall + BELOW)
            axes = figure.add_axes((x / width, y / height, WIDTH / width, tall / height))
            for series in panel.series:
                line = order.index(series.label)
                axes.errorbar(series.y, [line], xerr=series.error, fmt="o", color=_colour(line))
            axes.set_yticks(range(len(order)), order if column == 0 else [""] * len(order))
            axes.set(title=panel.title, xlabel=panel.y_label, ylim=(len(order) - 0.25, -0.75))
            axes.xaxis.set_major_locator(MaxNLocator(5, steps=ROUND_STEPS))
            axes.grid(axis="y", color="0.92")
        return _files(figure)


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")  # a browser has the fonts
        yield


def _files(figure: Figure) -> dict[str, bytes]:
    files = {suffix: io.BytesIO() for suffix in FORMATS}
    for suffix, file in files.items():
        figure.savefig(file, format=suffix, metadata=FORMATS[suffix])
    return {suffix: file.getvalue() for suffix, file in files.items()}


def _colour(place: int) -> Any:
    """The ten strong colours of tab20, then its ten pale ones."""
    return matplotlib.colormaps["tab20"](2 * place % 20 + place // 10 % 2)


def _draw_panel(axes: Any, panel: Panel, places: list[str]) -> dict[str, Any]:
    """Returns a line for each label, for the legend."""
    handles: dict[str, Any] = {}
    for series in panel.series:
        colour = _colour(places.index(series.label))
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
