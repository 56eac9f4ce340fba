"""Predictions as lines of text, each as soon as its image is answered."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict

from rich.cells import cell_len, set_cell_size

from fsl_core.errors import printable
from fsl_core.model.model import Model
from fsl_core.model.predict import UNKNOWN, Prediction
from fsl_core.reporting.formats import csv_line


def format_json(answers: Iterable[Prediction], explain: bool) -> Iterator[str]:
    """Yield a JSON object for each answer, with `nearest` only if `explain`."""
    for answer in map(asdict, answers):
        yield json.dumps({key: each for key, each in answer.items() if explain or key != "nearest"})


def format_csv(
    answers: Iterable[Prediction], model: Model, top: int, explain: int
) -> Iterator[str]:
    """Yield a header and a row for each answer, with columns for the guesses and neighbours."""
    top, explain = min(top, len(model.classes)), min(explain, len(model.gallery or ()))
    ranks = [f"top{rank + 1}_{part}" for rank in range(top) for part in ("label", "probability")]
    near = [f"nearest{rank + 1}_{part}" for rank in range(explain) for part in ("name", "label")]
    yield csv_line(["path", "label", "probability", *ranks, "familiarity", "rejected", *near])
    for answer in answers:
        cells: list[object] = [answer.path, answer.label, answer.probability]
        cells += [cell for each in answer.top for cell in (each.label, each.probability)]
        cells += [answer.familiarity, answer.rejected]
        cells += [cell for each in answer.nearest for cell in (each.name, each.label)]
        yield csv_line(f"{cell:.6f}" if isinstance(cell, float) else cell for cell in cells)


def format_table(answers: Iterable[Prediction], model: Model) -> Iterator[str]:
    """Yield a table whose columns are as wide as the longest label could need."""
    width = max(cell_len(printable(label)) for label in (*model.classes, UNKNOWN))
    yield f"{'label':{width}}  probability  path  (other guesses)"
    for answer in answers:
        label = set_cell_size(printable(answer.label), width)
        parts = [label, f"{answer.probability:11.1%}", answer.path]
        if others := answer.top if answer.rejected else answer.top[1:]:
            parts.append(f"({', '.join(f'{e.label} {e.probability:.1%}' for e in others)})")
        if answer.familiarity is not None:
            parts.append(f"familiarity {answer.familiarity:.0%}")
        if answer.rejected:
            parts.append(f"[rejected: {answer.rejected}]")
        yield printable("  ".join(parts))
        for each in answer.nearest:
            yield printable(f"    like {each.name} ({each.label}, {each.similarity:.2f})")
