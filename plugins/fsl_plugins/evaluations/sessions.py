"""Few-shot class-incremental learning (Tao et al. 2020)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from fsl_core import Bench, Evaluation, Measurement, Method, Model, Splits, counted, fixed_shots
from fsl_core.data import Indices, rank_in_class, small_classes
from fsl_plugins.evaluations.common import seen_class_problems

Values = NDArray[np.float64]
NEW_SHARE, MAX_FAVOUR = 0.4, 8.0
"""Calibrated sessions expect this share of images to be of new classes, which balances their
accuracy with the base classes'. The cap keeps a few new classes from claiming that many."""


class Sessions(Evaluation):
    """Add `ways` classes at a time, as `fsl add` does, and test on all classes met so far."""

    name, uses_draws = "sessions", True

    def run(self, bench: Bench) -> Iterator[Measurement]:
        split, shots = self.settings.split, self.settings.shots[0]
        base, new = bench.data[f"seen_{split}"], bench.data[split]
        pool = bench.data.get(f"{split}_shots", new)
        if bench.draw and not 0 < shots < pool.counts.max():
            return  # there is only one way to draw them
        chosen = np.sort(fixed_shots(pool, shots, bench.seed, bench.draw)).ravel()
        if pool is new:  # a new class gives as many of its other images as a base one has
            spare = np.setdiff1d(np.arange(len(new)), chosen)
            new = new.take(spare[rank_in_class(new.labels[spare]) < base.counts.max()])
        images = base.joined(new)
        every = bench.features(images)
        features = bench.features(pool.take(chosen)) if shots else every[:0]
        by_class = features.view(len(new.classes), shots, *every.shape[1:])
        added = dict(zip(new.classes, by_class, strict=True))
        tested = dict(zip(new.classes, new.names, strict=True)), every, images.labels
        yield from self._sessions(bench.model.uncalibrated(), added, *tested, calibrated=False)
        if self.settings.calibration_tasks and "seen_val" in bench.data:
            yield from self._sessions(bench.model, added, *tested, calibrated=True)

    def problems(self, method: type[Method], splits: Splits) -> list[str]:
        settings, named = self.settings, splits.named()
        problems, split = seen_class_problems(self, method, splits), settings.split
        if len(settings.ways) > 1:
            problems.append("sessions all have one size. Give evaluate.ways one number.")
        pool, shots = named.get(f"{split}_shots"), settings.shots[0]
        advice = f"a session takes {counted(shots, 'shot')} of it. Lower evaluate.shots."
        problems += small_classes(pool or named[split], shots + (pool is None), advice)
        if shared := set(named[split].classes) & set(splits.train.classes):
            problems.append(f'sessions must add new classes, but "{min(shared)}" is trained on.')
        return problems

    def caveats(self, method: type[Method], splits: Splits) -> list[str]:
        shots = self.settings.shots
        if len(shots) == 1:
            return []
        return [f"Sessions have {counted(shots[0], 'shot')}, the first of evaluate.shots."]

    def pairing(self, bench: Bench) -> dict[str, Any]:
        return {"ways": self.settings.ways[0], "shots": self.settings.shots[0]}

    def _sessions(
        self,
        base: Model,
        shots: dict[str, Tensor],
        readable: dict[str, str],
        features: Tensor,
        labels: Indices,
        calibrated: bool,
    ) -> Iterator[Measurement]:
        """Test images have `features` [M,...], and `labels` that count the base classes first."""
        names, ways, n_base = list(shots), self.settings.ways[0], len(base.classes)
        accuracies = []

        def measured(setting: Any, metric: str, values: Values, **shown: Any) -> Measurement:
            split = self.settings.split
            return Measurement(split, setting, metric, values, calibrated=calibrated, **shown)

        for session, end in enumerate(range(0, len(names) + ways, ways)):
            added = {name: shots[name] for name in names[:end]}
            odds = NEW_SHARE / (1 - NEW_SHARE) * n_base / max(len(added), 1)
            favour = min(max(odds, 1), MAX_FAVOUR) if calibrated else 1
            named = {name: readable[name] for name in added if base.method.tags.uses_names}
            model = base.add_features(added, favour, names=named or None)
            met = np.flatnonzero(labels < len(model.classes))
            answers = model.classifier.probabilities(features[model.runtime.tensor(met)]).argmax(1)
            right, is_base = 100.0 * (answers.cpu().numpy() == labels[met]), labels[met] < n_base
            setting = {"session": session}
            yield measured(setting, "acc", right, title="Accuracy", plotted=True, headline=False)
            accuracies.append(_spread_over(len(labels), met, right))
            if session:
                hm = _harmonic_mean(right, is_base)
                yield measured(setting, "acc_base", right[is_base], headline=False)
                yield measured(setting, "acc_new", right[~is_base], headline=False)
                yield measured(
                    setting, "hm", hm, title="Harmonic mean", plotted=True, headline=False
                )
        summaries = {"last": right, "average": np.mean(accuracies, 0), "last_hm": hm}
        yield from (measured({"of": "sessions"}, *each) for each in summaries.items())


# Each gives one value for each image, whose mean is the figure and whose spread is its error, to
# first order. So a figure that is no plain mean still has an interval, and can be paired.


def _spread_over(images: int, where: NDArray[Any], values: Values) -> Values:
    """The mean of `values`, which are those of some of the images."""
    spread = np.full(images, values.mean())
    spread[where] += (values - values.mean()) * images / len(values)
    return spread


def _harmonic_mean(right: Values, is_base: NDArray[np.bool_]) -> Values:
    base, new = (_spread_over(len(right), group, right[group]) for group in (is_base, ~is_base))
    total = max(base.mean() + new.mean(), 1e-12)
    return np.asarray(2 * (new.mean() ** 2 * base + base.mean() ** 2 * new) / total**2)
