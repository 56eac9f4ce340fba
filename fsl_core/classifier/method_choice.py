"""Choosing among candidate methods, and forecasting additions, on folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import harmonic_mean

from fsl_core.classifier.cross_validation import CrossValidation, make_fitter
from fsl_core.classifier.setup import Setup
from fsl_core.console import progress
from fsl_core.evaluation.calibrate import fit_shot_calibration, old_scores, pooled, seen_scale
from fsl_core.evaluation.fold import Fold, percent
from fsl_core.model.calibration import Calibration
from fsl_core.model.parts import Architecture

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


def choose_method(setup: Setup, validation: CrossValidation) -> tuple[Architecture, list[Fold]]:
    """Return the candidate with the best validation score, and its folds."""

    def make_folds(candidate: Architecture) -> tuple[Architecture, list[Fold]]:
        advance()
        return candidate, list(validation.folds(make_fitter(candidate, setup.backbone)))

    with progress("choosing a method", len(setup.candidates)) as advance:
        return max(map(make_folds, setup.candidates), key=lambda each: validation_score(each[1]))


def validation_score(folds: Sequence[Fold]) -> float:
    """Accuracy on the old classes as they are, plus the harmonic mean after adding some."""
    if not (folds := [each for each in folds if each.old]):
        return 0.0
    scores, labels = old_scores(folds)
    scale = seen_scale(scores, labels)
    trials = pooled(each.with_old(TASKS_TO_CHOOSE, scale) for each in folds)
    added = harmonic_mean(trials.accuracies(fit_shot_calibration(trials))[1:]) if trials else 0
    return percent(scores.argmax(1) == labels) + added


def forecast(
    folds: Sequence[Fold], calibration: Calibration, shots: int, tasks: int
) -> Forecast | None:
    """Add held-out classes of `shots` images, in `tasks` tasks a fold. None if none is so large."""
    trials = pooled(each.with_old(tasks, calibration.seen, [shots]) for each in folds if each.old)
    if trials is None:
        return None
    return Forecast(shots, trials.scores.shape[1], *trials.accuracies(calibration.beside_seen))
