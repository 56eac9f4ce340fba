"""An assessment as tables, and as a page with its confusion matrix and worst mistakes."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from fsl_core.classifier.assessment import Answers, Assessment
from fsl_core.data.io.decode import decode
from fsl_core.data.preprocess import Preprocess
from fsl_core.errors import counted
from fsl_core.files import atomic, refuse_existing, write_json, write_text
from fsl_core.reporting.fitting import describe_seldom
from fsl_core.reporting.formats import Table, encode_jpeg, template

ASSESSMENT_FORMAT = 1
MAX_IN_MATRIX, MAX_MISTAKES, PICTURE_SIDE = 100, 48, 144


def summary(found: Assessment) -> list[str]:
    lines, unknowns, calibration = [], found.unknowns, found.calibration
    if found.accuracy_interval and found.mean_recall_interval:
        (low, high), (least, most) = found.accuracy_interval, found.mean_recall_interval
        units = "groups" if found.answers.groups.any() else "photos"
        lines += [
            f"Accuracy: {found.accuracy:.1f}% on {counted(found.images, 'image')} "
            f"(95% interval {low:.1f} to {high:.1f}, if the {units} are independent)",
            f"Mean recall over classes: {found.mean_recall:.1f}% ({least:.1f} to {most:.1f})",
            *describe_seldom({name: found.classes[name]["recall"] for name in found.seldom}),
            f"Calibration: mean confidence {calibration['confidence']:.1f}%, "
            f"expected error {calibration['error']:.1f} points",
        ]
    if found.harmonic_mean is not None:
        lines.append(
            f"Old classes: {found.old_accuracy:.1f}%, added ones: {found.added_accuracy:.1f}%, "
            f"harmonic mean {found.harmonic_mean:.1f}%"
        )
    if unknowns["images"]:
        told = [(name, unknowns[f"auroc_{name}"]) for name in ("familiarity", "probability")]
        lines.append(
            f"Unknowns: {counted(unknowns['images'], 'image')} of "
            f"{counted(len(unknowns['classes']), 'class')} that the model lacks"
            + "".join(f"; AUROC {value:.1f} by {name}" for name, value in told if value is not None)
        )
    if found.copies:
        amount = counted(found.copies, "photo")
        lines.append(f"Left out: {amount} that the model learned from, or whose group it did")
    return lines


def tables(found: Assessment) -> list[Table]:
    classes = []
    for name, each in found.classes.items():
        label = f"{name} (added)" if each["added"] else name
        classes.append([label, str(each["images"]), *_cells(each, "precision", "recall")])
    confusions = [[c["true"], c["predicted"], str(c["count"])] for c in found.confusions]
    shown = ["answered", "accuracy"]
    if found.unknowns["images"]:
        shown.append("unknowns_answered")
    cuts = (
        Table(
            f"What --{flag} would do",
            [f"--{flag}", *(name.replace("_", " ") for name in shown)],
            [[f"{each[flag]:g}", *_cells(each, *shown)] for each in rows],
        )
        for flag, rows in {"threshold": found.thresholds, "reject": found.rejections}.items()
    )
    every = [
        Table("Classes", ["class", "images", "precision", "recall"], classes),
        Table("Commonest confusions", ["class", "taken for", "times"], confusions),
        *cuts,
    ]
    return [table for table in every if table.rows]


def write_assessment(found: Assessment, preprocess: Preprocess, folder: Path) -> Path:
    """A new folder with test.json and report.html, which loads nothing."""
    refuse_existing(folder)
    bins = found.calibration["bins"]
    bins = [[*_cells(each, "confidence", "accuracy"), str(each["images"])] for each in bins]
    page = template("assessment.html.jinja").render(
        title="Test of a classifier",
        summary=summary(found),
        caveat=found.caveat,
        tables=[*tables(found), Table("Calibration", ["confidence", "accuracy", "images"], bins)],
        mistakes=_mistakes(found.answers, preprocess),
        **_matrix(found.answers),
    )
    with atomic(folder.resolve()) as partial:
        write_json(partial / "test.json", found.plain(), ASSESSMENT_FORMAT)
        write_text(partial / "report.html", page)
    return folder / "report.html"


def _cells(figures: dict[str, Any], *names: str) -> list[str]:
    return ["-" if figures[name] is None else f"{figures[name]:.1f}%" for name in names]


def _matrix(found: Answers) -> dict[str, Any]:
    """Of all classes that occur or, if those are too many, of the most confused."""
    truth, guess, size = found.truth[found.known], found.guess[found.known], len(found.classes)
    occurring = np.unique([truth, guess])
    trouble = np.bincount(np.stack([truth, guess])[:, truth != guess].ravel(), minlength=size)
    shown = np.sort(occurring[np.argsort(-trouble[occurring], kind="stable")][:MAX_IN_MATRIX])
    matrix = []
    for label in shown:
        counts = np.bincount(guess[truth == label], minlength=size)
        matrix.append((found.classes[label], counts[shown].tolist(), max(int(counts.sum()), 1)))
    return {"matrix": matrix, "left_out": len(occurring) - len(shown)}


def _mistakes(found: Answers, preprocess: Preprocess) -> list[dict[str, Any]]:
    """The most confident wrong answers, as the backbone saw them."""
    wrong = np.flatnonzero(found.known & ~found.right)
    worst = wrong[np.argsort(-found.probability[wrong], kind="stable")][:MAX_MISTAKES].tolist()
    small, source = preprocess.changed(stored_size=PICTURE_SIDE), found.photos.source
    mistakes, places = [], found.photos.rows[worst].tolist()
    for row, place, raw in zip(worst, places, source.sample(places), strict=True):
        picture = encode_jpeg(Image.fromarray(decode(raw, small, "").squeeze()))
        label, guess = found.classes[found.truth[row]], found.classes[found.guess[row]]
        name, probability = "/".join(Path(source.name(place)).parts[-2:]), found.probability[row]
        about = {"name": name, "label": label, "guess": guess, "probability": f"{probability:.0%}"}
        mistakes.append(about | {"picture": picture})
    return mistakes
