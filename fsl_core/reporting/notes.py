"""What a reader must know before trusting a comparison."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from fsl_core.components.options import flatten
from fsl_core.reporting.overview import Groups
from fsl_core.reporting.records import MARKS, Record
from fsl_core.reporting.rows import Row

STAGE_SEED = re.compile(r"stages\.[^.]+\.seed")
ONE_SEED = (
    "With one seed, this compares these trained models and not their methods, so no winner is "
    "marked. For methods, give each row at least 3 seeds."
)
SHARED_PRETRAINING = (
    "The seeds share a pre-training, as they start from the same weights. So the intervals leave "
    "out how much pre-trainings vary."
)


def notes_on(groups: Groups) -> list[str]:
    """Say what the seeds cover, how a data set's rows aren't alike, and each caveat."""
    rows, notes = [row for group in groups.values() for row in group], []
    for group in groups.values():
        facts = {row.label: _facts(row.first) for row in group}
        names = dict.fromkeys(name for each in facts.values() for name in each)
        notes += _describe_differences({k: dict.fromkeys(names) | v for k, v in facts.items()})
    notes += _describe_differences({row.label: _component_facts(row) for row in rows})
    for sign, meaning in MARKS.values():
        if marked := [row.label for row in rows if sign in row.first.marks]:
            notes.append(f"{sign} {meaning.capitalize()}: {_listed(marked)}.")
    holders: dict[str, list[str]] = defaultdict(list)
    for row in rows:
        caveats = [each for run in row.records for each in run.about["caveats"]]
        if len(row.records) == 1 and len(rows) > 1:
            caveats.insert(0, ONE_SEED)
        if len(row.records) > 1 and _starts_pretrained(row.first):
            caveats.insert(0, SHARED_PRETRAINING)
        for caveat in dict.fromkeys(caveats):
            holders[caveat].append(row.label)
    for caveat, labels in holders.items():
        notes.append(caveat if len(labels) == len(rows) else f"{_listed(labels)}: {caveat}")
    return notes


def _starts_pretrained(run: Record) -> bool:
    settings = run.settings
    stages = (name.removesuffix("seed") for name in settings if STAGE_SEED.fullmatch(name))
    has_own_seed = any(settings[f"{s}seed"] is not None and settings[f"{s}steps"] for s in stages)
    return bool(run.about["pretrained"] or settings.get("backbone.weights") or has_own_seed)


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
