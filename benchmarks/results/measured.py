"""A sweep's figures, with how they came about, in a file small enough to commit."""

import json
from pathlib import Path
from typing import Any

from fsl_core import UserError, compare
from fsl_core.errors import counted
from fsl_core.files import read_json, write_text
from fsl_core.reporting.records import read_sweep

FOLDER = Path(__file__).parents[2] / "results"
FORMAT = 1
FIGURES = ("mean", "ci95", "seed_sd", "diff", "diff_ci95")

Rows = list[dict[str, Any]]


def names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.json"))


def load(name: str) -> Rows:
    """Empty for a sweep that was never run."""
    path = FOLDER / f"{name}.json"
    return read_json(path, FORMAT)["rows"] if path.exists() else []


def distinct(rows: Rows, fact: str) -> list[Any]:
    return list(dict.fromkeys(row[fact] for row in rows))


def is_of(label: str, name: str) -> bool:
    return f"{label}, ".startswith(f"{name}, ")


def record(folder: Path) -> None:
    """Merge the finished runs of the sweep NAME in `folder` into results/NAME.json."""
    if not (sweep := read_sweep(folder)):
        raise UserError(f"{folder} is not a sweep's folder.")
    comparison, rows = compare(folder), []
    commands = {run["folder"]: run["command"] for run in sweep["runs"]}
    for row in comparison.rows:
        about = row.first.about
        if about["smoke"]:
            raise UserError(f"{row.first.path} is a smoke run, whose figures mean nothing.")
        device, lines = about["device"], comparison.summary
        where = device["name"] + (
            f", {counted(device['threads'], 'thread')}" * (device["type"] == "cpu")
        )
        rows.append(
            {
                "label": row.label,
                "command": commands[Path(row.first.path).name],
                "hardware": f"{where}, {device['precision']}, torch {about['versions']['torch']}",
                "data": about["data"]["fingerprint"],
                "seeds": [each.about["seed"] for each in row.records],
                "trials": row.trials,
                "tasks": about["protocol"]["tasks"],
                "draws": max(map(len, row.first.results.values.values())),
                "metrics": {
                    line["metric"]: _figures(line) for line in lines if line["name"] == row.label
                },
            }
        )
    content = {"format": FORMAT, "rows": _merged(load(sweep["name"]), rows)}
    write_text(FOLDER / f"{sweep['name']}.json", _a_metric_a_line(content))


def _merged(old: Rows, new: Rows) -> Rows:
    """A row that was run again keeps its place. Differences from its old figures are dropped."""
    rows = {row["label"]: row for row in old if not any(_outdates(each, row) for each in new)}
    rows |= {row["label"]: row for row in new}
    before, now = _means(old), _means(list(rows.values()))
    for row in (row for row in rows.values() if row not in new):
        for key, figures in row["metrics"].items():
            baseline = figures.get("against"), key
            if before.get(baseline) != now.get(baseline):
                row["metrics"][key] = {n: v for n, v in figures.items() if n in FIGURES[:3]}
    return list(rows.values())


def _outdates(new: dict[str, Any], old: dict[str, Any]) -> bool:
    """As `castle, shots=1` does `castle`: a table has one cell for both."""
    first, second = new["label"], old["label"]
    related = first != second and (is_of(first, second) or is_of(second, first))
    return related and bool(new["metrics"].keys() & old["metrics"].keys())


def _means(rows: Rows) -> dict[tuple[str, str], float]:
    return {(r["label"], key): each["mean"] for r in rows for key, each in r["metrics"].items()}


def _figures(line: dict[str, Any]) -> dict[str, Any]:
    """A `diff` is this row minus the one that it is `against`, and is kept only if it is paired."""
    kept = FIGURES if line["paired"] else FIGURES[:3]
    figures = {name: round(line[name], 3) for name in kept if line[name] is not None}
    return figures | ({"against": line["against"]} if line["paired"] else {})


def _list_parts(value: Any) -> list[Any]:
    return (
        [*value.values()] if isinstance(value, dict) else value if isinstance(value, list) else []
    )


def _holds_a_mapping(value: Any) -> bool:
    return any(isinstance(part, dict) or _holds_a_mapping(part) for part in _list_parts(value))


def _a_metric_a_line(value: Any, indent: str = "") -> str:
    """JSON whose innermost lists and mappings stay on one line, so that its diffs can be read."""
    parts = _list_parts(value)
    if not _holds_a_mapping(value):
        return json.dumps(value, ensure_ascii=False)
    inner = indent + " "
    keys = (
        [f"{json.dumps(key)}: " for key in value] if isinstance(value, dict) else [""] * len(value)
    )
    lines = (
        inner + key + _a_metric_a_line(part, inner) for key, part in zip(keys, parts, strict=True)
    )
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    return f"{opening}\n" + ",\n".join(lines) + f"\n{indent}{closing}" + "\n" * (not indent)
