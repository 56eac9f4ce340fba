"""A paper's table: a line for each method, and columns for each data set, setting and metric."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.stats import rankdata

from fsl_core.evaluation.measurement import Description
from fsl_core.reporting.rows import Row, partition

Groups = dict[str, list[Row]]
"""Rows by the title of their data set. A comparison on one data set has the title ""."""
Column = tuple[str, Description]
"""The title of a data set, and a result."""


@dataclass(frozen=True)
class Overview:
    """Rows that differ only in their data set, or in the setting that they test, share a line."""

    groups: Groups
    results: Sequence[Description]

    @cached_property
    def columns(self) -> list[Column]:
        settings = list(dict.fromkeys(each.group for each in self.results))
        ordered = sorted(self.results, key=lambda each: settings.index(each.group))
        return [
            (title, each)
            for title, rows in self.groups.items()
            for each in ordered
            if any(each.key in row.keys for row in rows)
        ]

    @cached_property
    def lines(self) -> dict[str, list[Row]]:
        """Each line's rows, by its name. `castle, shots=1` and `castle, shots=5` are `castle`."""
        names, variants, lines = _name_rows(self.groups), defaultdict(list), defaultdict(list)
        for title, rows in self.groups.items():
            for row in rows:
                variants[_mark(names[row].partition(", ")[0], row)].append((title, row))
        for variant, own in variants.items():
            cells = [(title, key) for title, row in own for key in row.keys]
            is_one = len({names[row] for _, row in own}) > 1 and len(cells) == len(set(cells))
            for _, row in own:
                lines[variant if is_one else _mark(names[row], row)].append(row)
        return dict(lines)

    def find(self, line: str, column: Column) -> Row | None:
        """Return the row whose result a cell shows, if any."""
        title, result = column
        fitting = (r for r in self.lines[line] if r in self.groups[title] and result.key in r.keys)
        return next(fitting, None)

    def describe(self, line: str) -> dict[str, str]:
        """Write a line's number of seeds and, if any line was tuned, of trials."""
        rows = self.lines[line]
        facts = {"seeds": _write_range(len(row.records) for row in rows)}
        if any(row.trials for group in self.groups.values() for row in group):
            facts["trials"] = _write_range(row.trials for row in rows)
        return facts

    @cached_property
    def mean_ranks(self) -> dict[str, float]:
        """Each line's mean rank, 1 being the best, on several data sets.

        It is over the columns that every line fills, and each data set weighs the same.
        """
        ranks = defaultdict(list)
        for title, result in self.columns:
            rows = [row for line in self.lines if (row := self.find(line, (title, result)))]
            if len(rows) == len(self.lines):
                means = np.array([row.values(result.key).mean() for row in rows])
                ranks[title].append(rankdata(-means if result.higher_is_better else means))
        if len(ranks) < 2:
            return {}
        by_data_set = [np.mean(each, 0) for each in ranks.values()]
        return dict(zip(self.lines, np.mean(by_data_set, 0).tolist(), strict=True))


def group_by_data(rows: Sequence[Row]) -> Groups:
    """Group rows by their data set, if there are several and each has rows to compare."""
    groups = partition(rows, has_same_data)
    if len(groups) < 2 or min(map(len, groups)) < 2:
        return {"": list(rows)}
    data = [group[0].first.about["data"] for group in groups]
    titles = (
        [each["name"] for each in data],
        [", ".join(_find_common_parts(group)) for group in groups],
        [f"{each['name']} {each['fingerprint']}" for each in data],
    )
    distinct = next(each for each in titles if all(each) and len(set(each)) == len(each))
    return dict(zip(distinct, groups, strict=True))


def has_same_data(row: Row, other: Row) -> bool:
    """The fingerprint alone won't do: it also changes with the size at which images are read."""

    def describe(row: Row) -> list[Any]:
        data, settings = row.first.about["data"], row.first.settings
        own = {k: v for k, v in settings.items() if k.startswith(("dataset.", "evaluate.dataset."))}
        return [data["name"], data["splits"], own]

    fingerprints = {each.first.about["data"]["fingerprint"] for each in (row, other)}
    return len(fingerprints) == 1 or describe(row) == describe(other)


def _name_rows(groups: Groups) -> dict[Row, str]:
    """Name each row without its data set: by the rest of its label, or else by its method."""
    if len(groups) == 1:
        return {row: row.label for rows in groups.values() for row in rows}
    shortened, methods = {}, {}
    for rows in groups.values():
        common = _find_common_parts(rows)
        for row in rows:
            own = (part for part in row.label.split(", ") if part not in common)
            shortened[row], methods[row] = ", ".join(own) or row.label, row.first.about["method"]
    distinct = (
        names
        for names in (shortened, methods, {row: row.label for row in methods})
        if all(len({names[row] for row in rows}) == len(rows) for rows in groups.values())
    )
    return min(distinct, key=lambda names: len(set(names.values())))


def _find_common_parts(rows: Sequence[Row]) -> list[str]:
    first, *others = (row.label.split(", ") for row in rows)
    return [part for part in first if all(part in parts for parts in others)]


def _mark(name: str, row: Row) -> str:
    return " ".join([name, *row.first.marks])


def _write_range(counts: Iterable[int]) -> str:
    least, *others = sorted(set(counts))
    return f"{least} to {others[-1]}" if others else str(least)
