"""The papers' figures, for one row or many. A figure that has no data is left out."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from fsl_core.errors import counted
from fsl_core.evaluation.measurement import Description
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
    later = _calibration(rows), _embedding(rows), _learning(rows)
    return [figure for figure in (_seen_unseen(rows), *_curves(rows), *later) if figure.panels]


def accuracies(rows: Sequence[Row]) -> Figure:
    """What a comparison opens with: each setting's first main metric, which is plain accuracy."""
    first: dict[str, Description] = {}
    for each in (each for row in rows for each in row.descriptions if each.headline):
        first.setdefault(each.group, each)
    panels = []
    for group, each in first.items():
        series = [_measured(row, [0], [each.key]) for row in rows if each.key in row.keys]
        panels.append(Panel(group, "", f"{each.name}, %", series))
    caption = "With 95% intervals. The tables' paired differences are more exact."
    return Figure("accuracy", "Accuracy", caption, panels)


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


def _curves(rows: Sequence[Row]) -> Iterator[Figure]:
    """Each plotted metric against the first part of its setting, such as ways or session."""
    found: dict[tuple[str, str, str], dict[str, list[Series]]] = {}
    for row in rows:
        lines: dict[tuple[str, str, str, str], dict[Any, str]] = defaultdict(dict)
        for each in (each for each in row.descriptions if each.plotted and not each.calibrated):
            axis, *rest = each.setting or [""]
            if isinstance(each.setting.get(axis), int | float):
                panel = ", ".join([each.split, *(_worded(n, each.setting[n]) for n in rest)])
                lines[each.metric, each.title, axis, panel][each.setting[axis]] = each.key
        for (metric, title, axis, panel), keys in lines.items():
            series = _measured(row, sorted(keys), [keys[x] for x in sorted(keys)])
            found.setdefault((metric, title, axis), {}).setdefault(panel, []).append(series)
    for (metric, title, axis), panels in found.items():
        drawn = [
            Panel(panel, axis, f"{metric}, %", s, sorted({x for each in s for x in each.x}))
            for panel, s in panels.items()
        ]
        name = re.sub(r"\W+", "_", f"{metric}_by_{axis}")
        caption = f"Uncalibrated, with a point for each value of {axis} that was evaluated."
        yield Figure(name, f"{title} against {axis}", caption, drawn)


def _worded(name: str, value: object) -> str:
    if isinstance(value, int) and name.endswith("s"):
        return counted(value, name[:-1])
    return f"{name} {value}"


def _calibration(rows: Sequence[Row]) -> Figure:
    panels = defaultdict(list)
    for row, group in _smallest_settings(rows):
        for each in row.descriptions:
            plain = replace(each, calibrated=False).key
            if each.group == group and each.plotted and each.calibrated and plain in row.keys:
                series = _measured(row, ["without", "with"], [plain, each.key])
                panels[group, each.metric].append(series)
    return Figure(
        "calibration",
        "The effect of calibration",
        "The bias was chosen on validation classes.",
        [Panel(group, "calibration", f"{metric}, %", s) for (group, metric), s in panels.items()],
    )


def _learning(rows: Sequence[Row]) -> Figure:
    panels = defaultdict(list)
    for row in rows:
        for stage, curve in row.first.curves.items():
            names = dict.fromkeys(name for point in curve for name in point)
            for name in (name for name in names if name not in ("step", "lr")):
                points = {point["step"]: point[name] for point in curve if name in point}
                marks = "o-" if len(points) < 20 else "-"
                series = Series(row.marked_label, [*points], [*points.values()], marks)
                panels[stage, name].append(series)
    return Figure(
        "learning",
        "Learning curves",
        "Of the first seed. Runs that share a stage have the same curve.",
        [Panel(stage, "step", name, series) for (stage, name), series in panels.items()],
    )


def _embedding(rows: Sequence[Row]) -> Figure:
    """Rows that share a backbone share a panel."""
    sharing = defaultdict(list)
    for row in rows:
        sharing[repr(row.first.figure_data.get("embedding"))].append(row)
    panels = []
    caption = "The backbone's unit features of held-out images, on their two principal axes."
    for first, *others in sharing.values():
        title, series = first.marked_label, []
        if others:
            title += f" and {len(others)} more"
            caption += f" These are the same: {'; '.join(row.label for row in (first, *others))}."
        for each in first.first.figure_data.get("embedding", ()):
            label, marks = (f"{each['name']} (seen)", "x") if each["seen"] else (each["name"], "o")
            if each["x"]:
                series.append(Series(label, each["x"], each["y"], marks))
        if series:
            panels.append(Panel(title, "first axis", "second axis", series))
    return Figure("embedding", "Embedding", caption, panels, by_row=False)


def _measured(row: Row, x: Sequence[object], keys: list[str]) -> Series:
    found = [row.summary(key) for key in keys]
    means, errors = [each["mean"] for each in found], [each["ci95"] or 0 for each in found]
    return Series(row.marked_label, x, means, "o-", errors)


def _smallest_settings(rows: Sequence[Row]) -> Iterator[tuple[Row, str]]:
    """For each row and shot count, the setting with the fewest ways."""
    for row in rows:
        groups = defaultdict(list)
        for each in row.descriptions:
            if each.setting.keys() == {"ways", "shots"}:
                groups[each.split, each.setting["shots"]].append((each.setting["ways"], each.group))
        yield from ((row, min(each)[1]) for each in groups.values())
