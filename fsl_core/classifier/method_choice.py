"""Choosing among candidate methods, and forecasting additions, on folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import harmonic_mean

from fsl_core.evaluation.calibrate import fit_shot_calibration, old_scores, pooled, seen_scale
from fsl_core.evaluation.fold import Fold
from fsl_core.model.calibration import Calibration

TASKS_TO_CHOOSE = 20
"""In each fold."""


@dataclass(frozen=True)
class Forecast:
    """What adding `ways` held-out classes of `shots` images did. Accuracies are percentages."""

    shots: int
    ways: int
    old_before: float
    old: float
    new: float

    @property
    def harmonic_mean(self) -> float:
        return harmonic_mean([self.old, self.new])


def merit(folds: Sequence[Fold]) -> float:
    """Accuracy on the old classes as they are, plus the harmonic mean after adding some."""
    if not (folds := [each for each in folds if each.old]):
        return 0.0
    scores, labels = old_scores(folds)
    scale = seen_scale(scores, labels)
    trials = pooled(each.with_old(TASKS_TO_CHOOSE, scale) for each in folds)
    added = harmonic_mean(trials.accuracies(fit_shot_calibration(trials))[1:]) if trials else 0
    return 100 * float((scores.argmax(1) == labels).float().mean()) + added


def forecast(
    folds: Sequence[Fold], calibration: Calibration, shots: int, tasks: int
) -> Forecast | None:
    trials = pooled(each.with_old(tasks, calibration.seen, [shots]) for each in folds if each.old)
    if trials is None:
        return None
    return Forecast(shots, trials.scores.shape[1], *trials.accuracies(calibration.beside_seen))
