"""What the labelling page shows, as plain values."""

from collections.abc import Sequence
from typing import Any, Literal

import torch

from fsl_core.classifier.selection import Reason, select_photos
from fsl_core.errors import counted
from fsl_core.labelling.label_file import SKIP
from fsl_core.labelling.session import Fitted, Session
from fsl_core.model.forecast import Forecast

Shown = Literal["unlabelled", "labelled", "skipped"]
GUESSES, EXAMPLES, RECENT = 3, 5, 16
NO_FORECAST = "This model has no forecast. `fsl test` measures it on labelled photos."
NAMES_ALONE = "The guesses go by the names alone. With no photos there is no forecast."
MAX_CANDIDATES = 10_000
"""Of a larger folder, so many at a time compete to be shown, which keeps the page quick."""
MIN_TYPICAL, TYPICAL_PER_CLASS = 12, 2
"""Typical photos are suggested until there are so many labels, in all and for each class."""


def describe_state(session: Session, show: Shown, label: str, count: int) -> dict[str, Any]:
    """Describe the classes, the forecast, and `count` photos: of the class `label`, or of any."""
    fitted = session.refit()
    latest = [(row, name) for row, name in reversed(fitted.labels.items()) if row in session.ids]
    labelled = [row for row, name in latest if name != SKIP]
    skipped = [row for row, name in latest if name == SKIP]
    reasons: dict[int, Reason] = {}
    if show == "labelled":
        rows = [row for row in labelled if label in ("", fitted.labels[row])]
    elif show == "skipped":
        rows = skipped
    elif label:
        rows = _find_likeliest(session, fitted, label)
    else:
        rows = list(reasons := _suggest(session, fitted, count))
    photos = describe_photos(session, fitted, rows[:count])
    forecast = fitted.model.forecast if fitted.model else None
    overall = forecast and forecast.mean_recall is not None and forecast
    no_forecast = NO_FORECAST if fitted.model else ""
    return {
        "folder": session.folder.name,
        "total": len({*session.queue, *labelled, *skipped}),
        "labelled": len(labelled),
        "skipped": len(skipped),
        "photos": [e | {"reason": reasons.get(row)} for row, e in zip(rows, photos, strict=False)],
        "recent": describe_photos(session, fitted, labelled[:RECENT]),
        "classes": _describe_classes(session, fitted),
        "forecast": {"mean_recall": overall.mean_recall, "range": overall.range}
        if overall
        else None,
        "problem": fitted.problem or (_explain(forecast) if forecast else no_forecast),
        "can_undo": bool(session.history),
    }


def _explain(forecast: Forecast) -> str:
    if len(forecast.unphotographed) == len(forecast.classes):
        return NAMES_ALONE
    if forecast.caveat or forecast.mean_recall is None or not forecast.unphotographed:
        return forecast.caveat
    return f"It leaves out {counted(len(forecast.unphotographed), 'class')} with only a name."


def describe_photos(session: Session, fitted: Fitted, rows: Sequence[int]) -> list[dict[str, Any]]:
    """Describe photos of the folder, each with its label, if it has one, and the best guesses."""
    guesses: list[list[dict[str, Any]]] = [[] for _ in rows]
    if (model := fitted.model) and rows:
        probabilities = model.classifier.probabilities(session.features[list(rows)])
        values, places = (e.tolist() for e in probabilities.topk(min(GUESSES, len(model.classes))))
        guesses = [
            [{"label": model.classes[c], "probability": p} for c, p in zip(*each, strict=True)]
            for each in zip(places, values, strict=True)
        ]
    return [
        {
            "id": session.ids[row],
            "name": session.paths[row].relative_to(session.folder).as_posix(),
            "label": fitted.labels.get(row) or None,
            "guesses": each,
        }
        for row, each in zip(rows, guesses, strict=True)
    ]


def _describe_classes(session: Session, fitted: Fitted) -> list[dict[str, Any]]:
    members: dict[str, list[int]] = {}
    for row, name in fitted.labels.items():
        members.setdefault(name, []).append(row)
    forecast = fitted.model.forecast if fitted.model else None
    classes = []
    for name in session.list_classes():
        rows, own = members.get(name, []), forecast.classes.get(name) if forecast else None
        classes.append(
            {
                "name": name,
                "images": own.images if own else len(rows),
                "examples": [session.ids[row] for row in rows if row in session.ids][:EXAMPLES],
                "recall": own.recall if own else None,
                "range": own.range if own else None,
                "is_seldom": bool(forecast and name in forecast.seldom),
            }
        )
    return classes


def _list_candidates(session: Session, fitted: Fitted) -> list[int]:
    return [row for row in session.queue if row not in fitted.labels][:MAX_CANDIDATES]


def _suggest(session: Session, fitted: Fitted, count: int) -> dict[int, Reason]:
    if not (rows := _list_candidates(session, fitted)):
        return {}
    features, names = session.features[rows], [n for n in fitted.labels.values() if n != SKIP]
    probabilities = None
    if session.unlabelled.knows_photos or len(names) >= max(
        MIN_TYPICAL, TYPICAL_PER_CLASS * len({*names})
    ):
        model = fitted.model  # none for a lone class, which is then certain
        probabilities = (
            model.classifier.probabilities(features) if model else torch.ones(len(rows), 1)
        )
    known = torch.cat([session.known, session.features[list(fitted.labels)]])
    chosen = select_photos(features, known, probabilities, count, turn=len(fitted.labels))
    return {rows[place]: reason for place, reason in chosen}


def _find_likeliest(session: Session, fitted: Fitted, label: str) -> list[int]:
    """List the unlabelled photos that the model takes for the class `label`, the surest first."""
    model, rows = fitted.model, _list_candidates(session, fitted)
    if not (rows and model and label in model.classes):
        return []
    sureness, best = model.classifier.probabilities(session.features[rows]).max(1)
    order = sureness.argsort(descending=True, stable=True)
    return [rows[place] for place in order[best[order] == model.classes.index(label)].tolist()]
