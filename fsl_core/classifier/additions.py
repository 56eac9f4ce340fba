"""What adding classes of a few images would do, tried on a model's own classes."""

from dataclasses import dataclass
from statistics import harmonic_mean

import numpy as np

from fsl_core.data.split import rank_in_class
from fsl_core.model.fitting import group_sample
from fsl_core.model.folds import Fitter, Grouped, deal_folds, sample_rows
from fsl_core.model.forecast import Trials
from fsl_core.model.model import Model

SHOTS, FOLDS = (1, 3, 5), 5
MAX_PHOTOS = 5000


@dataclass(frozen=True)
class Addition:
    """What adding `ways` classes of `shots` images did. Figures are mean recalls, in percent."""

    shots: int
    ways: int
    old_before: float
    old: float
    new: float

    @property
    def harmonic_mean(self) -> float:
        return harmonic_mean([self.old, self.new])


def forecast_additions(model: Model) -> tuple[Addition, ...]:
    """Fit a model's head again, with each fifth of its classes cut to 1, 3 and 5 photos."""
    if not (photos := model.gallery) or len(classes := tuple(sorted(set(photos.labels)))) < 3:
        return ()
    data = group_sample(photos.take(sample_rows(photos.places(classes), MAX_PHOTOS)), classes)
    fitter = Fitter.of(model, classes)
    return tuple(filter(None, (_try_adding(fitter, data, shots) for shots in SHOTS)))


def _try_adding(fitter: Fitter, data: Grouped, shots: int) -> Addition | None:
    ways, is_shot = max(fitter.n_classes // FOLDS, 1), rank_in_class(data.labels) < shots
    old: list[Trials] = []
    new: list[Trials] = []
    before = []
    for fold, held in enumerate(deal_folds(data, FOLDS)):
        added = np.roll(np.arange(fitter.n_classes), -fold * ways)[:ways]
        is_new = np.isin(data.labels, added)
        learned = np.where(is_new, is_shot, ~held)
        untouched = ~np.isin(data.groups, data.groups[is_new & is_shot])
        head = fitter.fit(data.where(learned))
        trials = head.test(data, (is_new | held) & untouched)
        old.append(trials.where(~is_new[trials.rows]))
        new.append(trials.where(is_new[trials.rows]))
        before.append(np.where(np.isin(old[-1].classes, added), -np.inf, old[-1].scores))
    if not (sum(len(each.rows) for each in old) and sum(len(each.rows) for each in new)):
        return None
    olds, news = Trials.join(old), Trials.join(new)
    found = (olds, np.concatenate(before)), (olds, olds.scores), (news, news.scores)
    return Addition(shots, ways, *(_mean_recall(*each) for each in found))


def _mean_recall(trials: Trials, scores: np.ndarray) -> float:
    weights = 1 / np.bincount(trials.labels)[trials.labels]
    return 100 * float(np.average(scores.argmax(1) == 0, weights=weights))
