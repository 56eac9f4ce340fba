"""A comparison's figures as tables of text."""

from collections.abc import Mapping, Sequence
from typing import Any

from fsl_core.evaluation.measurement import Description
from fsl_core.evaluation.results import with_interval
from fsl_core.reporting.formats import Bold, Table
from fsl_core.reporting.overview import Overview
from fsl_core.reporting.rows import Row

Summary = Mapping[tuple[str, str], dict[str, Any]]
"""The lines of a comparison's summary, by a row's label and a result's key."""
SMALLEST_P = 0.001


def tabulate_rows(
    title: str, rows: Sequence[Row], results: Sequence[Description], summary: Summary
) -> Table:
    """Lay out some results of one setting, each with its difference from the baseline."""
    rows = [row for row in rows if any(each.key in row.keys for each in results)]
    has_seeds = any(len(row.records) > 1 for row in rows)
    columns = [["run", *(row.marked_label for row in rows)]]
    if has_seeds:
        columns.append(["seeds", *(str(len(row.records)) for row in rows)])
    if any(row.trials for row in rows):
        columns.append(["trials", *(str(row.trials) for row in rows)])
    for result in results:
        names = ["seed sd"] if has_seeds else []
        names += ["diff", "p"] if len(rows) > 1 else []
        cells = [_write_cells(summary.get((row.label, result.key))) for row in rows]
        columns.append([result.name, *(each.get("value", "") for each in cells)])
        columns += ([name, *(each.get(name, "") for each in cells)] for name in names)
    return _transpose(title, columns)


def tabulate_overview(
    overview: Overview, summary: Summary, title: str = "", differences: bool = False
) -> Table:
    """Lay out a line for each method. The headings name any setting that `title` isn't."""
    lines = list(overview.lines)
    facts = [overview.describe(line) for line in lines]
    columns = [["", *lines], *([name, *(each[name] for each in facts)] for name in facts[0])]
    for data, result in overview.columns:
        rows = (overview.find(line, (data, result)) for line in lines)
        cells = [_write_cells(summary[row.label, result.key] if row else None) for row in rows]
        above = [each for each in (data, result.group) if each not in ("", title)]
        for name in ("value", "diff", "p") if differences else ("value",):
            heading = "\n".join([*above, result.name if name == "value" else name])
            columns.append([heading, *(each.get(name, "") for each in cells)])
    if ranks := overview.mean_ranks:
        columns.append(["mean rank", *(f"{ranks[line]:.2f}" for line in lines)])
    return _transpose(title, columns)


def _transpose(title: str, columns: list[list[str]]) -> Table:
    header, *body = map(list, zip(*columns, strict=True))
    return Table(title, header, body)


def _write_cells(line: dict[str, Any] | None) -> dict[str, str]:
    """Write a summary line's figures, by the name of their column."""
    if line is None:
        return {}
    value = with_interval(line)
    cells = {"value": Bold(value) if line["best"] else value, "diff": "baseline"}
    if line["seed_sd"] is not None:
        cells["seed sd"] = f"{line['seed_sd']:.2f}"
    if line["against"] is not None:
        gap = with_interval({"mean": line["diff"], "ci95": line["diff_ci95"]})
        cells["diff"] = (
            ("" if gap.startswith("-") else "+") + gap + ("" if line["paired"] else " ‡")
        )
    if line["p"] is not None:
        cells["p"] = f"{line['p']:.3f}" if line["p"] >= SMALLEST_P else f"<{SMALLEST_P}"
    return cells
