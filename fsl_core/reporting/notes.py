"""What a reader must know before trusting a comparison."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from fsl_core.components.options import flatten
from fsl_core.reporting.records import MARKS, Record
from fsl_core.reporting.rows import Row


def notes_on(rows: Sequence[Row]) -> list[str]:
    """Each way in which the rows' data, protocol, backbone or code differ, and each caveat."""
    facts = {row.label: _facts(row.first) for row in rows}
    names = dict.fromkeys(name for each in facts.values() for name in each)
    filled = {label: dict.fromkeys(names) | each for label, each in facts.items()}
    notes = _describe_differences(filled)
    notes += _describe_differences({row.label: _component_facts(row) for row in rows})
    for sign, meaning in MARKS.values():
        if marked := [row.label for row in rows if sign in row.first.marks]:
            notes.append(f"{sign} {meaning.capitalize()}: {_listed(marked)}.")
    holders: dict[str, list[str]] = defaultdict(list)
    for row in rows:
        for caveat in dict.fromkeys(each for run in row.records for each in run.about["caveats"]):
            holders[caveat].append(row.label)
    for caveat, labels in holders.items():
        notes.append(caveat if len(labels) == len(rows) else f"{_listed(labels)}: {caveat}")
    return notes


def _describe_differences(facts: dict[str, dict[str, Any]]) -> list[str]:
    """Write a note on each fact that isn't the same in all rows that have it."""
    notes = []
    for name in dict.fromkeys(name for each in facts.values() for name in each):
        holders = defaultdict(list)
        for label, each in facts.items():
            if name in each:
                holders[str(each[name])].append(label)
        if len(holders) > 1:
            values = "; ".join(f"{value} in {_listed(labels)}" for value, labels in holders.items())
            notes.append(f"The runs differ in {name}: {values}.")
    return notes


def _facts(run: Record) -> dict[str, Any]:
    about = run.about
    # The recipe spells out options that the provenance may leave at their defaults.
    protocol = flatten(about["protocol"], "evaluate.") | run.shared_settings
    data = f"{about['data']['name']} with fingerprint {about['data']['fingerprint']}"
    backbone = about["backbone"] + (" (pretrained)" if about["pretrained"] else "")
    names = (n for n in protocol if n.startswith("evaluate.") and n != "evaluate.metrics")
    return {"data": data, "backbone": backbone} | {f"protocol ({n})": protocol[n] for n in names}


def _component_facts(row: Row) -> dict[str, Any]:
    """List the code of a row's components and its metrics' options, which other rows may lack."""
    facts = {f"the code of {name}": each for run in row.records for name, each in run.code.items()}
    options = defaultdict(list)
    for metric in row.first.about["protocol"]["metrics"]:
        if isinstance(metric, dict) and len(metric) > 1:
            options[metric["name"]].append({k: v for k, v in metric.items() if k != "name"})
    return facts | {f"the options of the metric {name}": each for name, each in options.items()}


def _listed(labels: Sequence[str]) -> str:
    return ", ".join(f'"{label}"' for label in labels)
