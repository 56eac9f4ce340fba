"""GCR's generalized protocols (Li et al. 2019, 4.2 and 4.3.2)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from torch import Tensor

from fsl_core import Bench, Draw, Evaluation, Measurement, Method, Scored, Splits, fixed_shots
from fsl_core.data import Images, Indices, rank_in_class
from fsl_plugins.evaluations.calibration import choose_bias
from fsl_plugins.evaluations.common import seen_class_problems, trained_labels
from fsl_plugins.metrics.ausuc import measure_strips


class AllClasses(Evaluation):
    """Every test image against all seen and unseen classes at once, with fixed shots."""

    name, label = "all_classes", "all"
    uses_draws = uses_fixed_shots = True
    uses_calibration = False

    class Options(Evaluation.Options):
        bias: float | None = None
        """Taken off the base classes' scores for the calibrated figures. For a model that trains on
        the novel shots, give the `bias` that a run with `evaluate.split=val` measured."""

    options: Options

    def run(self, bench: Bench) -> Iterator[Measurement]:
        split = self.settings.split
        for shots in self.settings.shots:
            setting: dict[str, Any] = {"classes": self.label, "shots": shots}
            scored, bias = self._score(bench, split, shots), self.options.bias
            for name, values in _measure_groups(scored).items():
                yield Measurement(split, setting, name, values)
            strips = 100 * measure_strips(scored)[scored.is_unseen]
            yield Measurement(split, setting, "ausuc", strips, headline=False)
            if bias is None and self.can_choose_bias(bench):
                on_val = scored if split == "val" else self._score(bench, "val", shots)
                bias = _choose_bias(on_val)
                if split == "val":  # as a figure, so that its mean over the draws is reported
                    yield Measurement(split, setting, "bias", bias, headline=False)
            if bias is not None:
                for name, values in _measure_groups(scored.calibrated(bias)).items():
                    yield Measurement(split, setting, name, values, calibrated=True, bias=bias)

    def classes(self, bench: Bench, split: str, shots: int) -> tuple[Images, Indices, int]:
        """The unseen images, their fixed shots [N,K], and the first class that counts as novel."""
        unseen = bench.data[split]
        return unseen, fixed_shots(unseen, shots, bench.seed, bench.draw), 0

    def can_choose_bias(self, bench: Bench) -> bool:
        """Validation classes that weren't trained on say nothing about novel ones that were."""
        is_alike = self.settings.split == "val" or not bench.method.counts.novel
        has_data = "val" in bench.data and bench.tests_seen("val")
        has_queries = has_data and bench.data["val"].counts.min() > max(self.settings.shots)
        return bool(self.settings.calibration_tasks and is_alike and has_queries)

    def _score(self, bench: Bench, split: str, shots: int) -> Scored:
        """Score a split's images as one task, whose seen classes are all the base ones."""
        seen = bench.data[f"seen_{split}"]
        unseen, fixed, first_novel = self.classes(bench, split, shots)
        # An unseen class gives as many test images as a seen one has.
        spare = np.setdiff1d(np.arange(len(unseen)), fixed)
        spare = spare[rank_in_class(unseen.labels[spare]) < seen.counts.max()]
        query = np.concatenate([len(unseen) + np.arange(len(seen)), spare])
        task = Draw(np.arange(len(fixed))[None], fixed[None], query[None])
        labels = trained_labels(bench, len(fixed))
        (scored,) = bench.score(task, unseen, seen, trained_as=labels, jointly=True)
        return Scored.of(scored.scores, scored.labels, scored.n_seen + first_novel)

    def problems(self, method: type[Method], splits: Splits) -> list[str]:
        tested = splits.named()[self.settings.split]
        return seen_class_problems(self, method, splits) + self.settings.task_problems(tested, 2)

    def pairing(self, bench: Bench) -> dict[str, Any]:
        return {}


class LaterClasses(AllClasses):
    """The same, with the validation classes added after training as the novel ones."""

    name, label = "later_classes", "later"

    def classes(self, bench: Bench, split: str, shots: int) -> tuple[Images, Indices, int]:
        (unseen, fixed, _), later = super().classes(bench, split, shots), bench.data["val"]
        further = len(unseen) + fixed_shots(later, shots, bench.seed, bench.draw)
        return unseen.joined(later), np.concatenate([fixed, further]), len(fixed)

    def can_choose_bias(self, bench: Bench) -> bool:
        """The validation classes are the tested ones here."""
        return False

    def problems(self, method: type[Method], splits: Splits) -> list[str]:
        if self.settings.split == "val":
            return ["later_classes: the validation classes can't be novel and later too."]
        if splits.val is None:
            return ["the data has no validation classes, which the evaluate section asks for."]
        return super().problems(method, splits) + self.settings.task_problems(splits.val, 2)


def _measure_groups(scored: Scored) -> dict[str, Tensor]:
    right = 100.0 * scored.right
    return {"acc_a": right[0], "acc_b": right[scored.is_seen], "acc_n": right[scored.is_unseen]}


def _choose_bias(scored: Scored) -> float:
    """The bias with the best `acc_a`, which is this protocol's headline."""
    share = float(scored.is_seen.float().mean())
    return choose_bias([scored], lambda base, novel: share * base + (1 - share) * novel)
