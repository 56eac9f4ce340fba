"""From a method's scores, which may be cosines or distances, to logits."""

from typing import Any

import numpy as np
import torch
from pydantic import Field, PositiveFloat
from torch import Tensor

from fsl_core.components.options import Options
from fsl_core.data.split import Indices

DOUBT = 0.3
"""So many held-out photos are imagined to be of any class, so that a few give no certainty."""
LONE_SCALE = 2.0
"""A lone class's logit rises by so much for each deviation of its photos' scores."""
QUANTILES, TAIL = 99, 6
RUNNER_UP_WEIGHT, LOW_SHARE = 0.5, 0.25
"""Chosen by `benchmarks/photos.py familiarity`."""
NO_FAMILIARITY = (
    "this model has no familiarity, since it was saved without any or never calibrated on photos. "
    "`fsl fit` on photos, or `fsl run`, makes one that has."
)


class ShotCalibration(Options):
    """logit = scale · score + bias, for a class made from 1, 2, ... images.

    A class with more images than there are entries takes the last, and one with none the first.
    """

    scale: list[PositiveFloat] = Field(default=[1.0], min_length=1)
    bias: list[float] = Field(default=[0.0], min_length=1)

    def at(self, shots: Tensor) -> tuple[Tensor, Tensor]:
        """Image counts [...] → their scales [...] and biases [...]."""
        counts, entry = shots.float(), shots.clamp(1, len(self.scale)) - 1
        return counts.new_tensor(self.scale)[entry], counts.new_tensor(self.bias)[entry]


class Calibration(Options):
    """Fitted on held-out images, so that a softmax gives calibrated probabilities."""

    seen: PositiveFloat = 1.0
    """Multiplies the scores of the classes that were trained on: 1 / temperature."""
    beside_seen: ShotCalibration = ShotCalibration()
    """For few-shot classes that compete with those, if every class is equally common."""
    alone: ShotCalibration = ShotCalibration()
    """For a model that has few-shot classes only."""
    caveat: str = "This model was never calibrated, so its probabilities mean little."
    """What its user must be told, if anything."""
    known: list[float] = []
    """Rising quantiles of held-out photos' `evidence`, against which familiarity is read."""
    runner_up: float | None = None
    """A second-best score that is too low to count against the best. None: none counts."""
    favour: PositiveFloat = 1.0
    """Stands for the model's `favour` if its user gave none, until its classes change."""


def calibrate_head(scores: Tensor, labels: Indices) -> Calibration:
    """Calibrate a head for equally common classes, on held-out photos' scores [R,K].

    Each row has the score of its own class first, which `labels` [R] names, and then its rivals'.
    """
    runner_up = low_runner_up(scores)
    known = known_scores(evidence(scores, runner_up))
    if scores.shape[1] == 1:
        return scale_all(LONE_SCALE / max(float(scores.std(correction=0)), 1e-6), known=known)
    weights = torch.from_numpy(1 / np.bincount(labels)[labels])
    scale = _fit_scale(scores.double(), weights / weights.sum())
    return scale_all(scale, known=known, runner_up=runner_up)


def scale_all(scale: float, caveat: str = "", **others: Any) -> Calibration:
    """Make a calibration that multiplies every class's score by `scale`, whatever its size."""
    same = ShotCalibration(scale=[scale])
    return Calibration(seen=scale, beside_seen=same, alone=same, caveat=caveat, **others)


def _fit_scale(scores: Tensor, weights: Tensor) -> float:
    """Minimise the cross-entropy, weighted [R], and smoothed by `DOUBT`."""
    from scipy.optimize import minimize_scalar

    gaps, doubt = scores - scores[:, :1], DOUBT / (len(scores) + 1)
    mean_gap = gaps.nan_to_num(neginf=torch.nan).nanmean(1)

    def loss(exponent: float) -> float:
        scale = 10**exponent
        return float(weights @ ((scale * gaps).logsumexp(1) - doubt * scale * mean_gap))

    return float(10 ** minimize_scalar(loss, bounds=(-2, 6), options={"xatol": 1e-6}).x)


def low_runner_up(scores: Tensor, share: float = LOW_SHARE) -> float | None:
    """`Calibration.runner_up` for held-out photos' scores [M,C]."""
    seconds = scores.topk(min(2, scores.shape[1])).values[:, 1:].cpu()
    seconds = seconds[seconds.isfinite()]
    return float(seconds.quantile(share)) if len(seconds) else None


def evidence(scores: Tensor, runner_up: float | None, weight: float = RUNNER_UP_WEIGHT) -> Tensor:
    """Scores [M,C] → [M]: the best, less a part of the second, as a stranger resembles several.

    Only what is above `runner_up` counts, so that a model left with few classes isn't flattered.
    """
    if runner_up is None or scores.shape[1] < 2:
        return scores.amax(1)
    best, second = scores.topk(2).values.unbind(1)
    return best - weight * (second - runner_up).relu()


def known_scores(found: Tensor) -> list[float]:
    """`Calibration.known` for evidence [M]. Its ends lie far out, so strangers aren't all tied."""
    values = found.double().cpu().numpy()
    inner = np.quantile(values, np.arange(1, QUANTILES + 1) / (QUANTILES + 1))
    tail = TAIL * max(float(values.std()), 1e-6)
    return [float(inner[0] - tail), *inner.tolist(), float(inner[-1] + tail)]
