"""Protocols in which a class has the same few shots throughout, which GCR also trains on."""

from collections.abc import Mapping

import numpy as np

from fsl_core import Bench, Evaluation, Method, Splits
from fsl_core.data import Images, Indices, rank_in_class

STREAM = 2


def fixed_shots(images: Images, shots: int, seed: int, draw: int) -> Indices:
    """[classes, shots]: one draw of the images that stand for each class."""
    order = np.random.default_rng([seed, STREAM, draw]).permutation(len(images))
    chosen = order[rank_in_class(images.labels[order]) < shots]
    return chosen[np.argsort(images.labels[chosen], kind="stable")].reshape(-1, shots)


def trained_labels(bench: Bench, classes: int) -> Indices:
    """[classes]: the first ones' labels in training, which follow the seen classes'. Else -1."""
    counts, places = bench.method.counts, np.arange(classes)
    return np.where(places < counts.novel, counts.seen + places, -1)


class WithFixedShots(Evaluation):
    """An evaluation whose tested classes' shots may be trained on."""

    def training_shots(self, data: Mapping[str, Images], draw: int) -> Images:
        settings, unseen = self.settings, data[self.settings.split]
        return unseen.take(fixed_shots(unseen, settings.shots[0], settings.seed, draw).ravel())


def seen_class_problems(evaluation: Evaluation, method: type[Method], splits: Splits) -> list[str]:
    """For an evaluation that can't do without the seen classes."""
    if not method.tags.generalized:
        return [
            f"evaluate.{evaluation.name}: {method.name} has no classifier for the seen classes."
        ]
    if f"seen_{evaluation.settings.split}" not in splits.named():
        return [f"evaluate.{evaluation.name} needs held-out seen images. Raise dataset.holdout."]
    return []
