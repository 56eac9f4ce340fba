"""Fits a model's calibration, by maximum likelihood on a run's validation images."""

import math
from collections.abc import Callable, Iterable

import torch
from torch import Tensor
from torch.nn import functional as F

from fsl_core.evaluation.fold import Fold, Trials
from fsl_core.model.calibration import (
    Calibration,
    ShotCalibration,
    evidence,
    known_scores,
    low_runner_up,
)

RIDGE = 0.1
"""Pulls on the parameters of shot counts, which few trials or one count alone leave open."""


def fit_calibration(fold: Fold, tasks: int, caveat: str = "") -> Calibration:
    """Fit a calibration to `tasks` tasks of a fold."""
    alone = pooled(fold.alone(tasks))
    seen = seen_scale(fold.old_scores, torch.tensor(fold.old.labels)) if fold.old else 1.0
    joint = pooled(fold.with_old(tasks, seen)) if fold.old else None
    if not (joint if fold.old else alone):
        caveat = "Too few images were held out to calibrate added classes."
    as_seen = ShotCalibration(scale=[seen])
    scores = fold.old_scores if fold.old else alone.scores if alone else None
    runner_up = None if scores is None else low_runner_up(scores)
    return Calibration(
        seen=seen,
        beside_seen=fit_shot_calibration(joint) if joint else as_seen,
        alone=fit_shot_calibration(alone) if alone else as_seen,
        caveat=caveat,
        known=[] if scores is None else known_scores(evidence(scores, runner_up)),
        runner_up=runner_up,
    )


def pooled(trials: Iterable[Trials]) -> Trials | None:
    """The trials that have the most new classes, as one."""
    parts = list(trials)
    ways = max((part.scores.shape[1] for part in parts), default=0)
    return Trials.join([p for p in parts if p.scores.shape[1] == ways]) if parts else None


def seen_scale(scores: Tensor, labels: Tensor) -> float:
    """Fit the factor that makes held-out images' scores [M,S] into calibrated logits."""
    scores = scores.T.contiguous().double() - scores.double().mean(1)
    unit = 1 / _spread(scores)
    found = _minimise(lambda x: _loss(scores * (unit * _positive(x)), labels), torch.ones(1))
    return unit * float(_positive(found))


def fit_shot_calibration(trials: Trials) -> ShotCalibration:
    """Scale and bias are each a quadratic in 1/√k, as the noise in k images shrinks by that."""
    root = torch.arange(1, int(trials.shots.max()) + 1).double().rsqrt() - 0.5
    basis = torch.stack([torch.ones_like(root), root, root.square()], 1)
    # Classes lie along the first axis, since a softmax over a short last one is slow.
    ways, entry = trials.scores.shape[1], trials.shots.T.flatten() - 1
    centre, unit = float(trials.scores.mean()), 1 / _spread(trials.scores)
    scores, old = (trials.scores.T.contiguous().double() - centre) * unit, trials.old_total.double()
    level = float(old.mean()) if trials.n_old else 0.0

    def loss(x: Tensor) -> Tensor:
        tables = _positive(basis @ x[0]), basis @ x[1]
        scale, bias = (each.index_select(0, entry).view_as(scores) for each in tables)
        logits = scores * scale + bias
        logits = torch.cat([logits, old[None] - level]) if trials.n_old else logits
        return _loss(logits, trials.targets) + RIDGE * x[:, 1:].square().sum() / len(old)

    found = _minimise(loss, torch.tensor([[1.0, 0, 0], [0, 0, 0]]))
    scale = _positive(basis @ found[0]) * unit
    # Half the queries were of new classes. Take out what that adds to each one's odds.
    surplus = math.log(trials.n_old / ways) if trials.n_old else 0.0
    bias = basis @ found[1] - scale * centre + level - surplus
    return ShotCalibration(scale=scale.tolist(), bias=bias.tolist())


def _loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy of logits [C,R], smoothed after Platt, so few answers give no certainty."""
    return F.cross_entropy(logits[None], targets[None], label_smoothing=1 / (len(targets) + 2))


def _positive(values: Tensor) -> Tensor:
    return F.softplus(values) + 1e-3


def _spread(scores: Tensor) -> float:
    return max(float(scores.std(correction=0)), 1e-9)


@torch.enable_grad()
def _minimise(loss: Callable[[Tensor], Tensor], start: Tensor) -> Tensor:
    values = start.double().requires_grad_()
    optimizer = torch.optim.LBFGS([values], max_iter=100, line_search_fn="strong_wolfe")

    def evaluate() -> Tensor:
        optimizer.zero_grad()
        value = loss(values)
        value.backward()
        return value

    optimizer.step(evaluate)
    return values.detach()
