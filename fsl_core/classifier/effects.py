"""What changing a model's classes did to the old ones."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np
import torch

from fsl_core.model.classifier import Classifier
from fsl_core.model.fitting import fit_gallery
from fsl_core.model.gallery import Gallery, Role
from fsl_core.model.model import Model
from fsl_core.model.predict import Guess

MAX_NAMED, MAX_COMPARED = 3, 50
Recalls = dict[str, tuple[float, int]]
"""Each class's recall in percent, and how many images that is measured on."""


@dataclass(frozen=True)
class OldAccuracy:
    """The mean recall, in percent, of the old classes that a model still has."""

    before: float
    after: float
    images: int
    losers: dict[str, float]
    """The classes that lose most, each with its loss in points."""
    recalls: dict[str, float]
    """Each old class's recall after the change."""


def old_accuracy(before: Model, after: Model) -> OldAccuracy | None:
    """Estimate what a model's old classes lose when it is given more classes or images.

    Args:
        before: The model as it was.
        after: The model that `add_classes` made of it.

    Returns:
        Their mean recall `before` and `after`, on how many held-out `images`, and the `losers`.
        None if `after` has no old classes left, or keeps no images of them.
    """
    if before.is_refitted and after.is_refitted:
        was, now = _forecast_recalls(before), _forecast_recalls(after)
    else:
        probes = after.examples.in_role(Role.HELD_OUT)
        was, now = (_measure_recalls(probes, model) for model in (before, after))
    if not (old := [name for name in was if name in now]):
        return None
    losses = {name: was[name][0] - now[name][0] for name in old}
    losers = sorted((name for name in old if losses[name] >= 1), key=lambda name: -losses[name])
    return OldAccuracy(
        fmean(was[name][0] for name in old),
        fmean(now[name][0] for name in old),
        sum(now[name][1] for name in old),
        {name: losses[name] for name in losers[:MAX_NAMED]},
        {name: now[name][0] for name in old},
    )


def _forecast_recalls(model: Model) -> Recalls:
    forecast = model.forecast or fit_gallery(model).forecast
    classes = forecast.classes.items() if forecast else ()
    return {name: (e.recall, e.tested) for name, e in classes if e.recall is not None}


def _measure_recalls(probes: Gallery, model: Model) -> Recalls:
    if not (probes and model.kept_seen_classes):
        return {}
    labels = probes.places(model.seen_classes)
    right = _answer_probes(probes, labels, model.classifier) == probes.places(model.classes)
    counts, hits = np.bincount(labels).tolist(), np.bincount(labels, right).tolist()
    found = zip(model.seen_classes, hits, counts, strict=False)
    return {name: (100 * hit / count, count) for name, hit, count in found if count}


@torch.no_grad()
def _answer_probes(probes: Gallery, columns: np.ndarray, classifier: Classifier) -> np.ndarray:
    """[M]: the class that each would be given, had the model not been fitted on it."""
    step, device, places = classifier.chunk(probes.features), probes.features.device, []
    parts = (
        part.split(step) for part in (probes.features, torch.tensor(columns), probes.handicaps)
    )
    for features, own, handicaps in zip(*parts, strict=True):
        taken = handicaps[:, None] * torch.nn.functional.one_hot(own, len(classifier.scale))
        places += classifier(features, taken.to(device)).argmax(1).tolist()
    return np.array(places)


def resemblances(before: Model, after: Model) -> dict[str, list[Guess]]:
    """Find the old classes that each added class looks most like.

    Args:
        before: The model as it was.
        after: The model that `add_classes` made of it.

    Returns:
        For each class that only `after` has, up to three classes that `before` takes its images
        for, each with its `label` and mean `probability`.
    """
    learned = after.examples.where(after.examples.roles != Role.HELD_OUT).photos
    if not (before.classes and (new := learned.without(set(before.classes)).by_class())):
        return {}
    found, classifier, names = {}, before.classifier, list(new)
    step = max(classifier.chunk(new[names[0]]) // min(max(map(len, new.values())), MAX_COMPARED), 1)
    for some in (names[start : start + step] for start in range(0, len(names), step)):
        shots = [new[name][:MAX_COMPARED] for name in some]
        each = classifier.probabilities(torch.cat(shots)).split([len(one) for one in shots])
        best = torch.stack([one.mean(0) for one in each]).topk(min(MAX_NAMED, len(before.classes)))
        for name, values, places in zip(some, *(one.tolist() for one in best), strict=True):
            found[name] = list(map(Guess, (classifier.classes[place] for place in places), values))
    return found
