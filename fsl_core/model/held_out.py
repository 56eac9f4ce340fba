"""The few features of old classes that a model keeps, to measure what they lose to new ones."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fsl_core.data.split import Indices, rank_in_class

MAX_NUMBERS, MAX_IN_CLASS = 2**21, 20


@dataclass(frozen=True)
class HeldOut:
    features: Tensor
    """[M,...]"""
    labels: Tensor
    """[M] among the seen classes."""
    handicap: Tensor
    """[M]: how much higher each scores for its own class because the model was fitted on it."""


def choose_held_out(labels: Indices, feature_shape: torch.Size) -> Indices:
    """Choose the images to keep: the first of each class, within 8 MB if one of each fits."""
    affordable = MAX_NUMBERS // (math.prod(feature_shape) * len(np.unique(labels)))
    return np.flatnonzero(rank_in_class(labels) < min(max(affordable, 1), MAX_IN_CLASS))
