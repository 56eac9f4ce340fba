"""Finished runs side by side: what `fsl compare` does."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from fsl_core.errors import UserError, suggest
from fsl_core.evaluation.measurement import Description
from fsl_core.files import write_text
from fsl_core.reporting import formats
from fsl_core.reporting.formats import Table
from fsl_core.reporting.labels import label_runs
from fsl_core.reporting.latex import latex_table
from fsl_core.reporting.notes import notes_on
from fsl_core.reporting.page import write_page
from fsl_core.reporting.records import MARKS, Record, read_sweep, run_folders, share_folder
from fsl_core.reporting.rows import Row, difference, rows_of
from fsl_core.reporting.table import with_interval

COMPARISON_FORMAT = 1
LEGEND = (
    "Percent, ± the 95% interval over tasks (over draws, where there are several). "
    "A diff is a row minus the baseline, paired task by task."
)
SEEDS = "Seeds are averaged first. The seed sd is the standard deviation of their means."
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
        """Each run minus the first, in every metric that both have."""
        labelled = zip(label_runs(self.records), self.records, strict=True)
        first, *others = (Row(label, [record]) for label, record in labelled)
        return [
            {"run": run.label, "against": first.label, "metric": key} | difference(run, first, key)
            for run in others
            for key in self.keys
            if key in run.keys and key in first.keys
        ]

    @cached_property
    def summary(self) -> list[dict[str, Any]]:
        """A line for each metric and row. A metric's baseline is the first row that has it."""
        lines = []
        for key in self.keys:
            rows = [row for row in self.rows if key in row.keys]
            for row in rows:
                gap = {} if row is rows[0] else difference(row, rows[0], key)
                lines.append(
                    {"name": row.label, "metric": key, "seeds": len(row.records)}
                    | row.summary(key)
                    | {"against": rows[0].label if gap else None, "diff": gap.get("mean")}
                    | {"diff_ci95": gap.get("ci95"), "paired": gap.get("paired")}
                    | {fact: bool(row.first.about.get(fact)) for fact in MARKS}
                )
        return lines

    @cached_property
    def notes(self) -> list[str]:
        """Where the runs aren't alike, and their caveats."""
        missing = [f"Left out, as unfinished: {', '.join(map(share_folder, self.unfinished))}."]
        return notes_on(self.rows) + (missing if self.unfinished else [])

    @property
    def footnotes(self) -> list[str]:
        """How to read the tables, and then the notes."""
        legend = [LEGEND]
        if any(line["seeds"] > 1 for line in self.summary):
            legend.append(SEEDS)
        if any(line["paired"] is False for line in self.summary):
            legend.append(UNPAIRED)
        return legend + self.notes

    def tables(self, across: int | None = None) -> list[Table]:
        """Lay the comparison out as tables of text.

        Args:
            across: The most metrics in one table. By default there is no limit.

        Returns:
            A table for each setting, such as `test/5w1s`, or several if it has more metrics.
        """
        settings, step = defaultdict(list), across or len(self.shown)
        for key in self.shown:
            settings[self._described(key).group].append(key)
        return [
            self._table(setting, keys[start : start + step])
            for setting, keys in settings.items()
            for start in range(0, len(keys), step)
        ]

    def markdown(self) -> str:
        """Write the comparison as Markdown.

        Returns:
            A table for each setting, and the footnotes.
        """
        return formats.markdown(self.tables(), self.footnotes)

    def latex(self) -> str:
        """Write the comparison as LaTeX.

        Returns:
            One table of all settings, which needs the package booktabs.
        """
        return latex_table(self.rows, [self._described(key) for key in self.shown], self.notes)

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
            One object, with `differences`, `summary` and `notes`.
        """
        content = {"differences": self.differences, "summary": self.summary, "notes": self.notes}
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

    def _described(self, key: str) -> Description:
        return next(r.results.descriptions[key] for r in self.records if key in r.results.metrics)

    def _table(self, setting: str, keys: list[str]) -> Table:
        lines = {(line["name"], line["metric"]): line for line in self.summary}
        rows = [row for row in self.rows if set(keys) & set(row.keys)]
        seeds = any(len(row.records) > 1 for row in rows)
        columns = [["run", *(row.marked_label for row in rows)]]
        if seeds:
            columns.append(["seeds", *(str(len(row.records)) for row in rows)])
        for key in keys:
            cells = [_cells(lines.get((row.label, key))) for row in rows]
            values, spreads, gaps = zip(*cells, strict=True)
            columns.append([self._described(key).name, *values])
            if seeds:
                columns.append(["seed sd", *spreads])
            if len(rows) > 1:
                columns.append(["diff", *gaps])
        header, *body = map(list, zip(*columns, strict=True))
        return Table(setting, header, body)


def _cells(line: dict[str, Any] | None) -> tuple[str, str, str]:
    """Write a summary line's value, seed sd and difference."""
    if line is None:
        return "", "", ""
    gap = "baseline"
    if line["against"] is not None:
        interval = "" if line["diff_ci95"] is None else f" ± {line['diff_ci95']:.2f}"
        gap = f"{line['diff']:+.2f}{interval}{'' if line['paired'] else ' ‡'}"
    spread = "" if line["seed_sd"] is None else f"{line['seed_sd']:.2f}"
    return with_interval(line), spread, gap


def _matching(found: dict[str, Description], patterns: Sequence[str]) -> list[str]:
    """A pattern with a slash is for keys, and any other for metrics' names."""
    return [
        key
        for key, each in found.items()
        if any(fnmatchcase(key if "/" in pattern else each.name, pattern) for pattern in patterns)
    ]
