"""What a reader must know before trusting a comparison."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from fsl_core.plugins.options import flatten
from fsl_core.reporting.records import MARKS
from fsl_core.reporting.rows import Row


def notes_on(rows: Sequence[Row]) -> list[str]:
    """Each way in which the rows' data, protocol or backbone differ, and each run's caveats."""
    facts = {row.label: _facts(row.first.about) for row in rows}
    notes = []
    for name in dict.fromkeys(name for each in facts.values() for name in each):
        holders = defaultdict(list)
        for label, each in facts.items():
            holders[str(each.get(name))].append(label)
        if len(holders) > 1:
            values = "; ".join(f"{value} in {_listed(labels)}" for value, labels in holders.items())
            notes.append(f"The runs differ in {name}: {values}.")
    for sign, meaning in MARKS.values():
        if marked := [row.label for row in rows if sign in row.first.marks]:
            notes.append(f"{sign} {meaning.capitalize()}: {_listed(marked)}.")
    for caveat in dict.fromkeys(each for row in rows for each in row.first.about["caveats"]):
        labels = [row.label for row in rows if caveat in row.first.about["caveats"]]
        notes.append(caveat if len(labels) == len(rows) else f"{_listed(labels)}: {caveat}")
    return notes


def _facts(about: dict[str, Any]) -> dict[str, Any]:
    protocol = flatten({k: v for k, v in about["protocol"].items() if k != "metrics"})
    return {
        "data": f"{about['data']['name']} with fingerprint {about['data']['fingerprint']}",
        "backbone": about["backbone"] + (" (pretrained)" if about["pretrained"] else ""),
        **{f"protocol (evaluate.{name})": value for name, value in protocol.items()},
    }


def _listed(labels: Sequence[str]) -> str:
    return ", ".join(f'"{label}"' for label in labels)
