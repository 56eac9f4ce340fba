"""A search's tables, and its report.html with each setting's effect."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fsl_core.privacy import shareable
from fsl_core.reporting.drawing import Panel, Series
from fsl_core.reporting.figures import Figure
from fsl_core.reporting.formats import Bold, Table
from fsl_core.reporting.page import write_plain_page
from fsl_core.runs.tuning.optimizer import rate_importance
from fsl_core.runs.tuning.search import DROPPED, Search
from fsl_core.runs.tuning.space import Range, is_number

LEGEND = (
    "Figures are percentages on validation classes, with one seed. The best of many is flattered, "
    "so report those of `fsl sweep` on tuned.yaml.",
    "A setting's importance is its share of the variance between the finished trials, by fANOVA. "
    "From few trials it is rough.",
)


def tabulate_settings(search: Search) -> Table:
    """A row for each setting: its best value, its range and its importance."""
    best, importance = search.finished[0], rate_importance(search)
    rows = [
        [
            name,
            _write(best.settings.get(name)),
            f"{values.low:g} to {values.high:g}"
            if isinstance(values, Range)
            else _write(values.plain()),
            f"{importance[name]:.0%}" if name in importance else "",
        ]
        for name, values in search.space.items()
    ]
    title = f"{search.label}: {best.value:.2f} in {_name_metric(search)}"
    if (first := search.trials[0]).settings == search.own and first.value is not None:
        title += f", from {first.value:.2f}"
    return Table(title, ["setting", "best", "tried", "importance"], rows)


def write_report(folder: Path, name: str, searches: Sequence[Search], edges: list[str]) -> None:
    """Write report.html, for the searches that have a finished trial."""
    searches = [each for each in searches if each.finished]
    tables = [make(each) for each in searches for make in (tabulate_settings, _tabulate_trials)]
    figures = [_plot_effects(each, number) for number, each in enumerate(searches, 1)]
    write_plain_page(folder, f"Tuning {shareable(name)}", tables, [*edges, *LEGEND], figures)


def _tabulate_trials(search: Search) -> Table:
    rows = []
    for number, trial in enumerate(search.trials, 1):
        outcome: str = trial.state if trial.value is None else f"{trial.value:.2f}"
        outcome = Bold(outcome) if trial is search.finished[0] else outcome
        rows.append([str(number), *(_write(trial.settings.get(n)) for n in search.space), outcome])
    return Table(f"{search.label}: trials", ["trial", *search.space, _name_metric(search)], rows)


def _plot_effects(search: Search, number: int) -> Figure:
    panels = [_plot_setting(search, name) for name in search.space]
    title = f"{search.label}: each setting's effect"
    caption = "Each point is a trial. Those that were dropped are drawn level with the worst."
    return Figure(f"effects{number}", title, caption, [each for each in panels if each.series])


def _plot_setting(search: Search, name: str) -> Panel:
    values, worst, series = search.space[name], search.finished[-1].value or 0, []
    kinds = {
        ("finished", "o"): search.finished[1:],
        ("best", "D"): search.finished[:1],
        ("dropped", "x"): [each for each in search.trials if each.state in DROPPED],
    }
    for (label, marks), trials in kinds.items():
        if isinstance(values, Range):  # the recipe's own may be unset
            trials = [each for each in trials if is_number(each.settings.get(name))]
            x = [each.settings[name] for each in trials]
        else:
            x = [_write(each.settings.get(name)) for each in trials]
        if trials:
            y = [worst if each.value is None else each.value for each in trials]
            series.append(Series(label, x, y, marks))
    is_log = isinstance(values, Range) and values.log
    return Panel("", name, f"{_name_metric(search)}, %", series, x_log=is_log)


def _name_metric(search: Search) -> str:
    keys = str(search.metric).split(", ")
    names = dict.fromkeys(key.rpartition("/")[2] for key in keys)
    return keys[0] if len(keys) == 1 else f"mean {' and '.join(names)}"


def _write(value: Any) -> str:
    value = shareable(value)
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)
