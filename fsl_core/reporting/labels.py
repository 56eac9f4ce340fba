"""Names for runs and rows that tell them apart, and hold no absolute path."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fsl_core.privacy import shareable
from fsl_core.reporting.records import Record

SETTINGS_NAMED = 3
"""A label has so many of the settings that differ, and more only to tell its row apart."""


def label_runs(records: Sequence[Record]) -> list[str]:
    """Name each run by its folder, and number those whose names would be the same.

    Args:
        records: The runs.

    Returns:
        A distinct label for each.
    """
    names = [record.shared_path for record in records]
    counts = Counter(names)
    return [f"{name} ({at})" if counts[name] > 1 else name for at, name in enumerate(names, 1)]


def label_rows(records: Sequence[Record]) -> list[str]:
    """Name the rows of a comparison by the first of several kinds of label that tells them apart.

    Args:
        records: The first run of each row.

    Returns:
        A distinct label for each.
    """
    candidates = [[str(record.about[fact]) for record in records] for fact in ("name", "method")]
    folders = [Path(record.shared_path).resolve().name for record in records]
    # A sweep's folders would suggest that the rows differ in their seed.
    if not any(re.search(r"-seed\d+$", folder) for folder in folders):
        candidates.append(folders)
    candidates += [_label_by_differences(records), label_runs(records)]
    return next((each for each in candidates if len(set(each)) == len(each)), candidates[-1])


def _label_by_differences(records: Sequence[Record]) -> list[str]:
    """Follow each run's name with what sets it apart from the other runs of that name."""
    labels, namesakes = [str(record.about["name"]) for record in records], defaultdict(list)
    for place, name in enumerate(labels):
        namesakes[name].append(place)
    for places in namesakes.values():
        facts = [_list_facts(records[place]) for place in places]
        columns = {name: [str(each.get(name)) for each in facts] for one in facts for name in one}
        differing = [name for name, values in columns.items() if len(set(values)) > 1]
        differing.sort(key=lambda name: not all(name in each for each in facts))
        for number, name in enumerate(differing):
            before = [labels[place] for place in places]
            after = [f"{a}, {name}={b}" for a, b in zip(before, columns[name], strict=True)]
            is_common = all(name in each for each in facts)
            if (is_common and number < SETTINGS_NAMED) or len(set(after)) > len(set(before)):
                for place, label in zip(places, after, strict=True):
                    labels[place] = label
    return labels


def _list_facts(record: Record) -> dict[str, Any]:
    code = {f"code of {component}": each for component, each in record.code.items()}
    return {**shareable(record.essentials), **code, "data": record.about["data"]["fingerprint"]}
