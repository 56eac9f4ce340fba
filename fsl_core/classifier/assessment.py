"""A model's figures on labelled photos: what `fsl test` does."""

from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from statistics import fmean
from typing import Any

import numpy as np
import torch

from fsl_core import ops
from fsl_core.console import note, warn
from fsl_core.data.class_names import ClassNames
from fsl_core.data.split import Indices, Split
from fsl_core.errors import UserError, counted
from fsl_core.model.forecast import count_for_mean, list_seldom, wilson
from fsl_core.model.gallery import Gallery
from fsl_core.model.intake import attach_groups
from fsl_core.model.model import Model
from fsl_core.model.photos import TO_TEST, Photos, embed_photos, list_photos
from fsl_core.model.training_copies import find_leaks

THRESHOLDS, REJECTIONS = (0, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99), (0.01, 0.02, 0.05, 0.1, 0.2)
BINS, MAX_CONFUSIONS = 10, 10
Figures = dict[str, Any]


@dataclass(frozen=True)
class Answers:
    """One row for each of M photos."""

    photos: Split
    classes: tuple[str, ...]
    """The model's."""
    truth: Indices
    """Among those, or -1 for a class that it lacks."""
    guess: Indices
    probability: np.ndarray
    familiarity: np.ndarray | None
    groups: Indices
    """The hash of each one's group, or 0."""

    @property
    def known(self) -> np.ndarray:
        return np.asarray(self.truth >= 0)

    @property
    def right(self) -> np.ndarray:
        return np.asarray(self.truth == self.guess)


@dataclass(frozen=True)
class Assessment:
    """A model's figures on labelled photos: percentages, or None where no photo gives one."""

    images: int
    """Of the model's classes. All figures but those of unknowns are on these alone."""
    accuracy: float | None
    """The share of those photos that get their own class."""
    accuracy_interval: tuple[float, float] | None
    """Wilson's 95% interval, which takes the photos to be independent, or else their groups."""
    mean_recall: float | None
    """Over the classes that have photos here, however many each has. It is what `fit` forecasts."""
    mean_recall_interval: tuple[float, float] | None
    """Its 95% interval, which allows for classes with few photos."""
    seldom: list[str]
    """The classes that under half of their photos are recognised as, the worst first."""
    classes: dict[str, Figures]
    """Each one's `images`, `precision` and `recall`, and whether it was `added`."""
    old_accuracy: float | None
    """On the classes that the model was trained or fitted on."""
    added_accuracy: float | None
    """On the classes that were added since."""
    harmonic_mean: float | None
    """Of `old_accuracy` and `added_accuracy`."""
    confusions: list[Figures]
    """The commonest mistakes, each with its `true` class, the `predicted` one and a `count`."""
    calibration: Figures
    """The expected calibration `error`, mean `confidence`, and the `bins`."""
    thresholds: list[Figures]
    """For each `threshold`: the share `answered`, their `accuracy`, and `unknowns_answered`."""
    rejections: list[Figures]
    """The same for each `reject`."""
    unknowns: Figures
    """The `classes` that the model lacks, their `images`, and how well each score tells them."""
    answers: Answers = field(repr=False)
    """The model's answer for each photo."""
    copies: int | None = None
    """Copies of training photos, and photos of their groups, which no figure counts. None if the
    model can't tell them."""
    caveat: str = ""
    """Which copies of training photos the figures may still count."""

    def plain(self) -> Figures:
        """Give the figures as plain values, for JSON.

        Returns:
            Every field but `answers`. They name classes, but no photo.
        """
        figures = asdict(replace(self, answers=None))  # type: ignore[arg-type]
        return {name: value for name, value in figures.items() if name != "answers"}


def assess(model: Model, photos: Photos) -> Assessment:
    """Measure a model on labelled photos, leaving out its training photos' copies and groups.

    Args:
        model: From `fit`, `Model.load` or a run.
        photos: In any form that `fit` takes. Of data with splits, the test split is taken.

    Returns:
        The figures. Photos of classes that the model lacks count as unknowns.
    """
    split, classifier = list_photos(photos, TO_TEST), model.classifier
    spelling = ClassNames(model.classes).spelling
    split = replace(split, classes=tuple(map(spelling, split.classes)))
    tested = attach_groups(embed_photos(split, model.encoder), split)
    copies = None
    if model.gallery:
        is_copy = find_leaks(tested, model.gallery)
        if copies := int(is_copy.sum()):
            example = split.source.name(int(split.rows[is_copy][0]))
            if is_copy.all() or set(tested.places(model.classes)[~is_copy]) == {-1}:
                raise UserError(
                    f"every photo of the model's classes in {split.origin} is a copy of a training "
                    f"photo, or of the same group as one, such as {example}. Test on photos that "
                    "it hasn't learned from. If the groups only share their names, rename them."
                )
            amount = counted(copies, "photo")
            note(f"left out {amount} of the training photos or their groups, such as {example}")
            split, tested = split.take(~is_copy), tested.take(np.flatnonzero(~is_copy))
    probabilities, familiarity = classifier.answers(tested.features)
    confidence, guess = (each.cpu().numpy() for each in probabilities.max(1))
    familiar = None if familiarity is None else familiarity.cpu().numpy()
    truth, groups = tested.places(model.classes), tested.groups.numpy()
    found = Answers(split, model.classes, truth, guess, confidence, familiar, groups)
    if not found.known.any():
        if not split.classes:
            raise UserError(f"there are no images in {split.origin}.")
        warn(f"the model has none of the classes in {split.origin}, so there is no accuracy.")
    is_of_names = model.is_refitted and not model.gallery  # and so has learned from no photo
    if caveat := "" if is_of_names else _describe_unchecked(model.gallery):
        warn(caveat)
    return replace(_figures(found, set(model.added_classes)), copies=copies, caveat=caveat)


def _describe_unchecked(gallery: Gallery | None) -> str:
    """Which copies of its training photos a model with this gallery can't find. Empty if none."""
    if not gallery:
        reason = "has no gallery, so it can't tell copies of its training photos"
    elif gallery.left_out:
        lacking = counted(gallery.left_out, "training photo")
        reason = f"can't tell copies of {lacking} that its gallery lacks"
    elif not gallery.signatures.numel():
        reason = "can tell exact copies of its training photos, but not resized or re-encoded ones"
    else:
        return ""
    return f"This model {reason}. Any among these photos flatter the figures."


def _figures(found: Answers, added: set[str]) -> Assessment:
    known, right = found.known, found.right
    is_added = np.array([name in added for name in found.classes])[found.truth] & known
    accuracy, old, new = (_percent(right[each]) for each in (known, known & ~is_added, is_added))
    mistakes = Counter(zip(*(e[known & ~right] for e in (found.truth, found.guess)), strict=True))
    scores = {"familiarity": found.familiarity, "probability": found.probability}
    recalls = {name: _percent(right[found.truth == at]) for at, name in enumerate(found.classes)}
    measured = [each for each in recalls.values() if each is not None]
    mean_recall, counts = fmean(measured) if measured else None, _count_independent(found)
    return Assessment(
        images=int(known.sum()),
        accuracy=accuracy,
        accuracy_interval=None if accuracy is None else wilson(accuracy, counts.sum()),
        mean_recall=mean_recall,
        mean_recall_interval=None
        if mean_recall is None
        else wilson(mean_recall, count_for_mean(counts)),
        seldom=list_seldom(recalls),
        classes={
            name: {
                "images": int((found.truth == label).sum()),
                "precision": _percent(right[known & (found.guess == label)]),
                "recall": recalls[name],
                "added": name in added,
            }
            for label, name in enumerate(found.classes)
        },
        old_accuracy=old,
        added_accuracy=new,
        harmonic_mean=None if old is None or new is None else 2 * old * new / (old + new or 1),
        confusions=[
            {"true": found.classes[truth], "predicted": found.classes[guess], "count": count}
            for (truth, guess), count in mistakes.most_common(MAX_CONFUSIONS)
        ],
        calibration=_calibration(found.probability[known], right[known]),
        thresholds=[{"threshold": t} | _cut(found, found.probability >= t) for t in THRESHOLDS],
        rejections=[
            {"reject": share} | _cut(found, found.familiarity >= share)
            for share in REJECTIONS
            if found.familiarity is not None
        ],
        unknowns={
            "classes": sorted(set(found.photos.classes) - set(found.classes)),
            "images": int((~known).sum()),
            **{f"auroc_{name}": _auroc(values, known) for name, values in scores.items()},
        },
        answers=found,
    )


def _count_independent(found: Answers) -> np.ndarray:
    """Count the photos of each known class that has any, with a group as one."""
    groups = np.where(found.groups != 0, found.groups, np.arange(len(found.groups)))
    distinct = np.unique(np.stack([found.truth, groups])[:, found.known], axis=1)
    return np.unique(distinct[0], return_counts=True)[1]


def _percent(values: np.ndarray) -> float | None:
    return 100 * float(values.mean()) if len(values) else None


def _cut(found: Answers, answered: np.ndarray) -> Figures:
    return {
        "answered": _percent(answered[found.known]),
        "accuracy": _percent(found.right[answered & found.known]),
        "unknowns_answered": _percent(answered[~found.known]),
    }


def _calibration(confidence: np.ndarray, right: np.ndarray) -> Figures:
    places = np.minimum(confidence * BINS, BINS - 1).astype(int)
    bins = []
    for inside in (places == place for place in np.unique(places)):
        means = {"confidence": _percent(confidence[inside]), "accuracy": _percent(right[inside])}
        bins.append({"images": int(inside.sum()), **means})
    gaps = np.abs(np.bincount(places, confidence - right))
    error = 100 * float(gaps.sum()) / len(right) if len(right) else None
    return {"error": error, "confidence": _percent(confidence), "bins": bins}


def _auroc(values: np.ndarray | None, known: np.ndarray) -> float | None:
    if values is None or known.all() or not known.any():
        return None
    return 100 * float(ops.auroc(torch.from_numpy(values), torch.from_numpy(known)))
