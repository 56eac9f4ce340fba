"""The papers' figures, for one row or many. A figure that has no data is left out."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fsl_core.errors import counted
from fsl_core.reporting.drawing import Panel, Series
from fsl_core.reporting.rows import Row


@dataclass(frozen=True)
class Figure:
    name: str
    title: str
    caption: str
    panels: list[Panel]
    by_row: bool = True
    """Whether its colours stand for the rows."""


def figures(rows: Sequence[Row]) -> list[Figure]:
    every = [_seen_unseen, _tail_classes, _calibration, _embedding, _learning]
    return [figure for figure in (make(rows) for make in every) if figure.panels]


def _seen_unseen(rows: Sequence[Row]) -> Figure:
    panels = defaultdict(list)
    for row, key in _smallest_settings(rows):
        if curve := row.first.figure_data.get("seen_unseen", {}).get(key):
            panels[key].append(Series(row.marked_label, curve["unseen"], curve["seen"]))
    return Figure(
        "seen_unseen",
        "Seen–unseen curve",
        "Accuracy among all classes as the bias against seen classes takes every value, "
        "on the first tasks of the first seed.",
        [Panel(key, "unseen accuracy, %", "seen accuracy, %", s) for key, s in panels.items()],
    )


def _tail_classes(rows: Sequence[Row]) -> Figure:
    panels = defaultdict(list)
    for row in rows:
        for (split, shots), ways in _ways(row).items():
            keys = [f"{split}/{count}w{shots}s/hm" for count in ways]
            if set(keys) <= set(row.keys):
                title = f"{split}, {counted(shots, 'shot')}"
                panels[title].append(_measured(row, ways, keys))
    return Figure(
        "tail_classes",
        "Harmonic mean against the number of tail classes",
        "Uncalibrated, with a point for each of evaluate.ways. Give it several for a curve.",
        [
            Panel(title, "unseen classes", "hm, %", s, sorted({x for each in s for x in each.x}))
            for title, s in panels.items()
        ],
    )


def _calibration(rows: Sequence[Row]) -> Figure:
    panels = defaultdict(list)
    for row, key in _smallest_settings(rows):
        keys = [f"{key}/hm", f"{key}/hm_calibrated"]
        if set(keys) <= set(row.keys):
            panels[key].append(_measured(row, ["without", "with"], keys))
    return Figure(
        "calibration",
        "The effect of calibration",
        "The bias was chosen on validation classes.",
        [Panel(key, "calibration", "hm, %", series) for key, series in panels.items()],
    )


def _learning(rows: Sequence[Row]) -> Figure:
    panels = defaultdict(list)
    for row in rows:
        for stage, curve in row.first.curves.items():
            names = dict.fromkeys(name for point in curve for name in point)
            for name in (name for name in names if name not in ("step", "lr")):
                steps, values = zip(
                    *((p["step"], p[name]) for p in curve if name in p), strict=True
                )
                marks = "o-" if len(steps) < 20 else "-"
                panels[stage, name].append(Series(row.marked_label, steps, values, marks))
    return Figure(
        "learning",
        "Learning curves",
        "Of the first seed. Runs that share a stage have the same curve.",
        [Panel(stage, "step", name, series) for (stage, name), series in panels.items()],
    )


def _embedding(rows: Sequence[Row]) -> Figure:
    panels = []
    for row in rows:
        series = [
            Series(
                each["name"] + " (seen)" * each["seen"], each["x"], each["y"], "ox"[each["seen"]]
            )
            for each in row.first.figure_data.get("embedding", ())
            if each["x"]
        ]
        if series:
            panels.append(Panel(row.marked_label, "first axis", "second axis", series))
    caption = "The backbone's unit features of held-out images, on their two principal axes."
    return Figure("embedding", "Embedding", caption, panels, by_row=False)


def _measured(row: Row, x: Sequence[object], keys: list[str]) -> Series:
    found = [row.summary(key) for key in keys]
    means, errors = [each["mean"] for each in found], [each["ci95"] for each in found]
    return Series(row.marked_label, x, means, "o-", errors)


def _ways(row: Row) -> dict[tuple[str, int], list[int]]:
    """The way counts that were tested, in order, by split and shots."""
    found = defaultdict(set)
    for key in row.keys:
        if match := re.match(r"(\w+)/(\d+)w(\d+)s/", key):
            found[match[1], int(match[3])].add(int(match[2]))
    return {setting: sorted(ways) for setting, ways in found.items()}


def _smallest_settings(rows: Sequence[Row]) -> Iterator[tuple[Row, str]]:
    """For each row and shot count, the setting with the fewest ways."""
    for row in rows:
        for (split, shots), ways in _ways(row).items():
            yield row, f"{split}/{ways[0]}w{shots}s"
