"""Finished runs side by side: what `fsl compare` does."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from fsl_core.errors import UserError, suggest
from fsl_core.evaluation.measurement import Description
from fsl_core.files import write_text
from fsl_core.reporting import formats
from fsl_core.reporting.cells import Summary, tabulate_overview, tabulate_rows
from fsl_core.reporting.formats import Table
from fsl_core.reporting.labels import label_runs
from fsl_core.reporting.latex import latex_table
from fsl_core.reporting.notes import notes_on
from fsl_core.reporting.overview import Groups, Overview, group_by_data, has_same_data
from fsl_core.reporting.page import write_page
from fsl_core.reporting.records import MARKS, Record, read_sweep, run_folders, share_folder
from fsl_core.reporting.rows import Row, find_best, partition, rows_of, subtract

COMPARISON_FORMAT = 1
INTERVALS = (
    "Percent, ± the 95% interval over all that varied: seeds, draws of the shots, and tasks."
)
DIFFERENCES = (
    "A diff is a row minus the baseline, paired task by task. Its p is corrected for the number "
    "of rows, by Holm's method, and its interval isn't."
)
BOLD = (
    "Bold is the best of the rows with the same data and marks, and any that can't be told from "
    "it at the 5% level."
)
TRIALS = "Trials are those that chose a row's settings, on validation classes."
RANKS = "The mean rank is over the columns that every line has, with equal weight on each data set."
UNPAIRED = "‡ Not the baseline's tasks, so the interval is unpaired."


def compare(*runs: Path | str, metrics: Sequence[str] = ()) -> "Comparison":
    """Compare finished runs with the first, task by task.

    Args:
        *runs: Run folders, or sweep folders, which stand for their runs.
        metrics: Names such as `hm`, or patterns for keys such as `test/5w1s/*`. By default the
            tables have the main metrics, and `summary` has all.

    Returns:
        The comparison, in which runs that differ only in their seed share a row.

    Example:
        >>> data = {"name": "demo", "limit": 10}
        >>> recipe = {"dataset": data, "backbone": "conv4", "method": "protonet", "tracker": "none"}
        >>> _ = run(recipe, ["evaluate.calibration_tasks=0"], out="a", smoke=True)
        >>> {each["mean"] for each in compare("a", "a", metrics=["hm"]).differences}
        {0.0}
    """
    finished, unfinished = run_folders(runs)
    if not finished:
        raise UserError("there is no finished run to compare. Give run or sweep folders.")
    records = [Record.load(folder) for folder in finished]
    found = {k: r.results.descriptions[k] for r in records for k in r.results.metrics}
    for pattern in metrics:
        if not _matching(found, [pattern]):
            names = {each.name for each in found.values()}
            raise UserError(f'no run has the metric "{pattern}". {suggest(pattern, names)}')
    keys = _matching(found, metrics) if metrics else list(found)
    shown = [key for key in keys if metrics or found[key].headline] or keys
    return Comparison(records, keys, shown, unfinished)


@dataclass(frozen=True)
class Comparison:
    """Finished runs side by side, with each one's paired difference from the first."""

    records: list[Record]
    """The finished runs, the baseline first."""
    keys: list[str]
    """The results that are compared, such as `test/5w1s/hm`."""
    shown: list[str]
    """The keys that tables have."""
    unfinished: list[str]
    """The folders of a sweep's runs that were left out for having no results."""

    @cached_property
    def rows(self) -> list[Row]:
        """The rows of the tables. Runs that differ only in their seed share one."""
        return rows_of(self.records)

    @cached_property
    def differences(self) -> list[dict[str, Any]]:
        """Each run minus the first, in every metric that both have. These are of trained models."""
        labelled = zip(label_runs(self.records), self.records, strict=True)
        first, *others = (Row(label, [record]) for label, record in labelled)
        return [
            {"run": run.label, "against": first.label, "metric": key}
            | {name: gap[name] for name in ("mean", "ci95", "paired")}
            for run in others
            for key in self.keys
            if key in run.keys and key in first.keys
            for gap in subtract([run], first, key)
        ]

    @cached_property
    def summary(self) -> list[dict[str, Any]]:
        """A line for each metric and row. Its baseline is its data set's first row that has it."""
        return [
            line
            for group in self._groups.values()
            for key in self.keys
            if (rows := [row for row in group if key in row.keys])
            for line in _summarise(rows, key)
        ]

    @cached_property
    def mean_ranks(self) -> dict[str, float]:
        """With several data sets, each method's mean rank in the tables' metrics. 1 is the best."""
        return self._overview(self.shown).mean_ranks

    @cached_property
    def notes(self) -> list[str]:
        """Where the runs aren't alike, and their caveats."""
        missing = [f"Left out, as unfinished: {', '.join(map(share_folder, self.unfinished))}."]
        return notes_on(self._groups) + (missing if self.unfinished else [])

    @property
    def footnotes(self) -> list[str]:
        """How to read the tables, and then the notes."""
        return self._explain(differences=True)

    def tables(self, across: int | None = None) -> list[Table]:
        """Lay the comparison out as tables of text.

        Args:
            across: The most metrics in one table. By default there is no limit.

        Returns:
            A table for each setting, such as `test/5w1s`, or several if it has more metrics.
            With several data sets, one table of them all comes first, or with `across` one for
            each setting.
        """
        settings, step = defaultdict(list), across or len(self.shown)
        for each in self._overview(self.shown).results:
            settings[each.group].append(each)
        parts = [
            (setting, results[start : start + step])
            for setting, results in settings.items()
            for start in range(0, len(results), step)
        ]
        tables = []
        if len(self._groups) > 1:
            whole = {"All data sets": self._overview(self.shown).results}
            for title, results in (settings if across else whole).items():
                overview = Overview(self._groups, results)
                tables.append(tabulate_overview(overview, self._lines, title))
        for data, rows in self._groups.items():
            for setting, results in parts:
                title = f"{data}, {setting}" if data else setting
                tables.append(tabulate_rows(title, rows, results, self._lines))
        return [table for table in tables if table.rows]

    def markdown(self) -> str:
        """Write the comparison as Markdown.

        Returns:
            A table for each setting, and the footnotes.
        """
        return formats.markdown(self.tables(), self.footnotes)

    def latex(self, differences: bool = False) -> str:
        """Write the comparison as LaTeX.

        Args:
            differences: Whether each figure is followed by its difference from the baseline.

        Returns:
            One table of all data sets and settings, which needs the package booktabs.
        """
        table = tabulate_overview(self._overview(self.shown), self._lines, differences=differences)
        return latex_table(table, self._explain(differences))

    def csv(self) -> str:
        """Write the comparison as CSV.

        Returns:
            A header, and a row for each line of `summary`.
        """
        rows = [list(self.summary[0]), *(list(line.values()) for line in self.summary)]
        return "".join(f"{formats.csv_line(row)}\n" for row in rows)

    def json(self) -> str:
        """Write the comparison as JSON.

        Returns:
            One object, with `differences`, `summary`, `mean_ranks` and `notes`.
        """
        content: dict[str, Any] = {"differences": self.differences, "summary": self.summary}
        content |= {"mean_ranks": self.mean_ranks, "notes": self.notes}
        return json.dumps({"format": COMPARISON_FORMAT, **content}, indent=2) + "\n"

    def save(self, folder: Path | str) -> Path:
        """Write the comparison in every format, with a report and its figures.

        Args:
            folder: A new folder, an earlier comparison's, or a sweep's.

        Returns:
            The path of report.html.
        """
        folder = Path(folder)
        is_ours = (folder / "comparison.json").exists() or read_sweep(folder)
        if folder.is_file() or (any(folder.glob("*")) and not is_ours):
            raise UserError(f"{folder} holds something other than a comparison. Give a new folder.")
        texts = {"json": self.json(), "csv": self.csv(), "md": self.markdown(), "tex": self.latex()}
        try:
            for suffix, text in texts.items():
                write_text(folder / f"comparison.{suffix}", text)
            return write_page(folder, "Comparison", self.rows, self.tables(), self.footnotes)
        except OSError as error:
            raise UserError(f"can't write the report to {folder}: {error.strerror}.") from error

    @cached_property
    def _groups(self) -> Groups:
        return group_by_data(self.rows)

    @cached_property
    def _lines(self) -> Summary:
        return {(line["name"], line["metric"]): line for line in self.summary}

    def _overview(self, keys: Sequence[str]) -> Overview:
        known = {each.key: each for row in reversed(self.rows) for each in row.descriptions}
        return Overview(self._groups, [known[key] for key in keys if key in known])

    def _explain(self, differences: bool) -> list[str]:
        legend = [INTERVALS]
        if differences and any(line["against"] for line in self.summary):
            legend.append(DIFFERENCES)
        if differences and any(line["paired"] is False for line in self.summary):
            legend.append(UNPAIRED)
        if any(line["best"] for line in self.summary):
            legend.append(BOLD)
        if any(row.trials for row in self.rows):
            legend.append(TRIALS)
        if len(self._groups) > 1:
            legend.append(RANKS)
        return legend + self.notes


def _summarise(rows: list[Row], key: str) -> Iterator[dict[str, Any]]:
    best = [row for league in _sort_into_leagues(rows) for row in find_best(league, key)]
    for row, gap in zip(rows, [{}, *subtract(rows[1:], rows[0], key)], strict=True):
        yield (
            {"name": row.label, "metric": key, "seeds": len(row.records)}
            | row.summary(key)
            | {"against": rows[0].label if gap else None, "diff": gap.get("mean")}
            | {"diff_ci95": gap.get("ci95"), "paired": gap.get("paired")}
            | {fact: bool(row.first.about.get(fact)) for fact in MARKS}
            | {"p": gap.get("p"), "best": row in best, "trials": row.trials}
            | {"dataset": row.first.about["data"]["name"]}
        )


def _sort_into_leagues(rows: list[Row]) -> list[list[Row]]:
    """Gather the rows of which one may be called the best: those with the same data and marks."""

    def are_rivals(row: Row, other: Row) -> bool:
        marks = ((each.first.marks, each.first.about["smoke"]) for each in (row, other))
        return next(marks) == next(marks) and has_same_data(row, other)

    return partition(rows, are_rivals)


def _matching(found: dict[str, Description], patterns: Sequence[str]) -> list[str]:
    """A pattern with a slash is for keys, and any other for metrics' names."""
    return [
        key
        for key, each in found.items()
        if any(fnmatchcase(key if "/" in pattern else each.name, pattern) for pattern in patterns)
    ]
