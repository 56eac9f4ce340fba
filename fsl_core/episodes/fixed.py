"""Shots that stay the same in every task, as in GCR's protocols and in sessions."""

import numpy as np

from fsl_core.data.images import Images
from fsl_core.data.split import Indices, rank_in_class

STREAM = 2
"""Sets these draws apart from the seed's other uses."""


def fixed_shots(images: Images, shots: int, seed: int, draw: int) -> Indices:
    """Draw the images that stand for each class.

    Args:
        images: The images to draw from.
        shots: How many of each class.
        seed: The recipe's `evaluate.seed`.
        draw: Which of `evaluate.draws` this is, from 0.

    Returns:
        Their indices, [classes, shots].
    """
    if not shots:
        return np.empty((len(images.classes), 0), np.int64)
    order = np.random.default_rng([seed, STREAM, draw]).permutation(len(images))
    chosen = order[rank_in_class(images.labels[order]) < shots]
    return chosen[np.argsort(images.labels[chosen], kind="stable")].reshape(-1, shots)
