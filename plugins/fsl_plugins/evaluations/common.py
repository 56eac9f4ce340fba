"""What the evaluations with fixed shots share."""

import numpy as np

from fsl_core import Bench, Evaluation, Method, Splits
from fsl_core.data import Indices


def trained_labels(bench: Bench, classes: int) -> Indices:
    """[classes]: the first ones' labels in training, which follow the seen classes'. Else -1."""
    counts, places = bench.method.counts, np.arange(classes)
    return np.where(places < counts.novel, counts.seen + places, -1)


def seen_class_problems(evaluation: Evaluation, method: type[Method], splits: Splits) -> list[str]:
    """For an evaluation that can't do without the seen classes."""
    name = evaluation.name
    if not method.tags.generalized:
        return [f"{name} needs a classifier for the seen classes, which {method.name} lacks."]
    if f"seen_{evaluation.settings.split}" not in splits.named():
        return [f"the evaluation {name} needs held-out seen images. Raise dataset.holdout."]
    return []
