"""Draws panels of lines and points. In SVG and PDF, text stays text."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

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
MAX_COLUMNS = 4
WIDTH, HEIGHT, LINE, LETTER = 2.7, 2.5, 0.2, 0.08
"""In inches: the room for a panel, and for a line and a letter of the labels beside the panels."""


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
    x_ticks: Sequence[int] = ()
    x_log: bool = False


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")  # a browser has the fonts
        yield


@_styled()
def draw(panels: Sequence[Panel], order: Sequence[str]) -> dict[str, bytes]:
    """Draw a file in each format. Labels in `order` keep their colours from figure to figure."""
    labels = list(dict.fromkeys(series.label for panel in panels for series in panel.series))
    places = list(dict.fromkeys([*order, *labels]))
    figure = _make_figure(len(panels), HEIGHT, labels if len(places) > 1 else [])
    handles: dict[str, Any] = {}
    for axes, panel in zip(figure.axes, panels, strict=True):
        handles |= _draw_panel(axes, panel, places)
    if len(places) > 1:
        lines = [handles[label] for label in labels]
        figure.legend(lines, labels, loc="outside right upper", frameon=False)
    return _render(figure)


@_styled()
def draw_ranks(panels: Sequence[Panel], order: Sequence[str]) -> dict[str, bytes]:
    """Draw each series as one value with its interval, on a line of its own that `order` names."""
    figure = _make_figure(len(panels), LINE * (len(order) + 4), order)
    for axes, panel in zip(figure.axes, panels, strict=True):
        for series in panel.series:
            line = order.index(series.label)
            axes.errorbar(series.y, [line], xerr=series.error, fmt="o", color=_colour(line))
        axes.set_yticks(range(len(order)), order)
        axes.tick_params(labelleft=axes in figure.axes[::MAX_COLUMNS])
        axes.set(title=panel.title, xlabel=panel.y_label, ylim=(len(order) - 0.25, -0.75))
        axes.grid(axis="y", color="0.92")
    return _render(figure)


def _make_figure(panels: int, height: float, labels: Sequence[str]) -> Figure:
    """Make a grid of empty panels, with room for `labels` beside it."""
    columns, rows = min(panels, MAX_COLUMNS), math.ceil(panels / MAX_COLUMNS)
    width = columns * WIDTH + LETTER * max((len(label) + 8 for label in labels), default=0)
    figure = Figure((width, max(rows * height, LINE * (len(labels) + 1))), layout="constrained")
    for place in range(panels):
        figure.add_subplot(rows, columns, place + 1).locator_params(nbins=5, steps=[1, 2, 5, 10])
    return figure


def _render(figure: Figure) -> dict[str, bytes]:
    files = {suffix: io.BytesIO() for suffix in FORMATS}
    for suffix, file in files.items():
        figure.savefig(file, format=suffix, metadata=FORMATS[suffix])
        figure.set_layout_engine(None)  # the first format's layout serves them all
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
    axes.set(title=panel.title, xlabel=panel.x_label, ylabel=panel.y_label)
    if panel.x_log:
        axes.set_xscale("log")
        axes.xaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
        low, high = axes.get_xlim()
        if high < 30 * low:  # too few powers of ten to read the axis by
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    elif panel.x_ticks:
        axes.set_xticks(panel.x_ticks)
    elif isinstance(panel.series[0].x[0], str):
        axes.margins(x=0.3)
    return handles
