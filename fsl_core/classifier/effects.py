"""What changing a model's classes did to the old ones."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch

from fsl_core.classifier.accuracy_range import DECISIVE_WEIGHT, burst_weight
from fsl_core.classifier.bursts import find_bursts
from fsl_core.classifier.cross_validation import FOLDS, CrossValidation, make_fitter, sample_data
from fsl_core.evaluation.fold import Labelled
from fsl_core.model.classifier import Classifier
from fsl_core.model.held_out import HeldOut
from fsl_core.model.model import Model
from fsl_core.model.predict import Guess

MAX_NAMED = 3
Answers = Iterator[tuple[str, str, str]]
"""Each image's class, and what it is taken for before and after."""


@dataclass(frozen=True)
class OldAccuracy:
    """Percentages, on the images that the model keeps of the seen classes that it still has."""

    before: float
    after: float
    images: int
    losers: dict[str, float]
    """The classes that lose most, each with its loss in points."""


def old_accuracy(before: Model, after: Model) -> OldAccuracy | None:
    """Estimate what a model's seen classes lose when it is given more classes or images.

    Args:
        before: The model as it was.
        after: The model that `add_classes` made of it.

    Returns:
        Their accuracy `before` and `after`, on how many `images`, and the `losers`. None if
        `after` has no seen classes left, or keeps no images of them.
    """
    kept = set(after.kept_seen_classes)
    found = list(_on_gallery(before, after)) or list(_on_probes(before, after))
    if not (found := [each for each in found if each[0] in kept]):
        return None
    counts, total = Counter(each[0] for each in found), len(found)
    was, now = (Counter(each[0] for each in found if each[0] == each[i]) for i in (1, 2))
    losses = {name: 100 * lost / counts[name] for name, lost in (was - now).items()}
    losers = dict(sorted(losses.items(), key=lambda item: -item[1])[:MAX_NAMED])
    return OldAccuracy(100 * was.total() / total, 100 * now.total() / total, total, losers)


def _on_gallery(before: Model, after: Model) -> Answers:
    """By folds, as `fit` forecasts: whitening makes a photo that it was fitted on look typical."""
    classes, gallery = after.kept_seen_classes, after.gallery
    if not gallery or len(classes) < 2 or classes != before.kept_seen_classes:
        return
    places = gallery.places(classes)
    data = Labelled(gallery.features, places, gallery.hashes.numpy())
    data = sample_data(data.take(np.flatnonzero(places >= 0)))
    assert data.groups is not None
    together = find_bursts(data.features, data.labels, data.groups)
    if burst_weight(len(set(data.groups)), len(set(together))) > DECISIVE_WEIGHT:
        data = replace(data, groups=together)
    prepare = make_fitter(after.architecture, after.method.backbone)
    for mask in CrossValidation(data).held_out(FOLDS):
        rest, held = (data.take(np.flatnonzero(each)) for each in (~mask, mask))
        method, names = prepare(rest), []
        for model in (before, after):
            model = replace(model, method=method, seen_classes=classes, removed=frozenset())
            answers = model.classifier.probabilities(held.features).argmax(1).tolist()
            names.append([model.classifier.classes[place] for place in answers])
        yield from zip((classes[label] for label in held.labels), *names, strict=True)


def _on_probes(before: Model, after: Model) -> Answers:
    if after.kept_seen_classes and (probes := after.probes):
        truth = [after.seen_classes[label] for label in probes.labels.tolist()]
        was, now = (_answer_probes(probes, model.classifier) for model in (before, after))
        yield from zip(truth, was, now, strict=True)


@torch.no_grad()
def _answer_probes(probes: HeldOut, classifier: Classifier) -> list[str]:
    """Name the class that each would be given, had the model not been fitted on it."""
    step, places = classifier.chunk(probes.features), []
    parts = (part.split(step) for part in (probes.features, probes.labels, probes.handicap))
    for features, labels, handicap in zip(*parts, strict=True):
        own = handicap[:, None] * torch.nn.functional.one_hot(labels, len(classifier.scale))
        places += classifier(features, own).argmax(1).tolist()
    return [classifier.classes[place] for place in places]


def resemblances(before: Model, after: Model) -> dict[str, list[Guess]]:
    """Find the old classes that each added class looks most like.

    Args:
        before: The model as it was.
        after: The model that `add_classes` made of it.

    Returns:
        For each class that only `after` has, up to three classes that `before` takes its images
        for, each with its `label` and mean `probability`.
    """
    old = set(before.classes)
    if not (old and (new := [name for name in after.shots if name not in old])):
        return {}
    found, classifier = {}, before.classifier
    step = max(classifier.chunk(after.shots[new[0]]) // max(len(after.shots[n]) for n in new), 1)
    for names in (new[start : start + step] for start in range(0, len(new), step)):
        shots = [after.shots[name] for name in names]
        each = classifier.probabilities(torch.cat(shots)).split([len(one) for one in shots])
        best = torch.stack([one.mean(0) for one in each]).topk(min(MAX_NAMED, len(old)))
        for name, values, places in zip(names, *(one.tolist() for one in best), strict=True):
            found[name] = list(map(Guess, (classifier.classes[place] for place in places), values))
    return found
