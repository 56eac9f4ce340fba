"""What changing a model's classes did to the old ones."""

from collections import Counter
from dataclasses import dataclass

import torch

from fsl_core.model.model import Model
from fsl_core.model.predict import Guess

MOST_NAMED = 3


@dataclass(frozen=True)
class OldAccuracy:
    """Percentages, on the images that the model keeps of the seen classes that it still has."""

    before: float
    after: float
    images: int
    losers: dict[str, float]
    """The classes that lose most, each with its loss in points."""


def old_accuracy(before: Model, after: Model) -> OldAccuracy | None:
    """None if `after` has no seen classes left, or keeps no images of them."""
    kept, probes = set(after.kept_seen_classes), after.probes
    if not (kept and probes):
        return None
    truth = [after.seen_classes[label] for label in probes.labels.tolist()]
    counts = Counter(name for name in truth if name in kept)
    if not counts:
        return None

    def right(model: Model) -> Counter[str]:
        answers = zip(truth, probes.answers(model.classifier), strict=True)
        return Counter(name for name, answer in answers if name == answer and name in kept)

    was, now, total = right(before), right(after), counts.total()
    losses = {name: 100 * lost / counts[name] for name, lost in (was - now).items()}
    losers = dict(sorted(losses.items(), key=lambda item: -item[1])[:MOST_NAMED])
    return OldAccuracy(100 * was.total() / total, 100 * now.total() / total, total, losers)


def resemblances(before: Model, after: Model) -> dict[str, list[Guess]]:
    """For each class that only `after` has: what `before` took its images for, on average."""
    old = set(before.classes)
    if not (old and (new := [name for name in after.shots if name not in old])):
        return {}
    found, classifier = {}, before.classifier
    step = max(classifier.chunk(after.shots[new[0]]) // max(len(after.shots[n]) for n in new), 1)
    for names in (new[start : start + step] for start in range(0, len(new), step)):
        shots = [after.shots[name] for name in names]
        each = classifier.probabilities(torch.cat(shots)).split([len(one) for one in shots])
        best = torch.stack([one.mean(0) for one in each]).topk(min(MOST_NAMED, len(old)))
        for name, values, places in zip(names, *(one.tolist() for one in best), strict=True):
            found[name] = list(map(Guess, (classifier.classes[place] for place in places), values))
    return found
