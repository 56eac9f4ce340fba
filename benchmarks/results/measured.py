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


def record(folder: Path) -> None:
    """Write results/NAME.json from the finished runs of the sweep NAME in `folder`."""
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
                "label": about["name"],
                "command": commands[Path(row.first.path).name],
                "hardware": f"{where}, {device['precision']}, torch {about['versions']['torch']}",
                "data": about["data"]["fingerprint"],
                "seeds": [each.about["seed"] for each in row.records],
                "tasks": about["protocol"]["tasks"],
                "draws": about["protocol"]["draws"],
                "metrics": {
                    line["metric"]: _figures(line) for line in lines if line["name"] == row.label
                },
            }
        )
    write_text(FOLDER / f"{sweep['name']}.json", _a_metric_a_line({"format": FORMAT, "rows": rows}))


def _figures(line: dict[str, Any]) -> dict[str, Any]:
    """A `diff` is this row minus the one that it is `against`, and is kept only if it is paired."""
    kept = FIGURES if line["paired"] else FIGURES[:3]
    figures = {name: round(line[name], 3) for name in kept if line[name] is not None}
    return figures | ({"against": line["against"]} if line["paired"] else {})


def _a_metric_a_line(value: Any, indent: str = "") -> str:
    """JSON whose innermost lists and mappings stay on one line, so that its diffs can be read."""
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    if not any(isinstance(part, dict) for part in parts):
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
