"""GCR's generalized protocols (Li et al. 2019, 4.2 and 4.3.2)."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fsl_core import Bench, Draw, Evaluation, Measurement, Method, Splits, fixed_shots
from fsl_core.data import Images, Indices, rank_in_class
from fsl_plugins.evaluations.common import seen_class_problems, trained_labels


class AllClasses(Evaluation):
    """Every test image against all seen and unseen classes at once, with fixed shots."""

    name, label = "all_classes", "all"
    uses_draws = uses_fixed_shots = True

    def run(self, bench: Bench) -> Iterator[Measurement]:
        split = self.settings.split
        seen = bench.data[f"seen_{split}"]
        for shots in self.settings.shots:
            unseen, fixed, first_novel = self.classes(bench, shots)
            # An unseen class gives as many test images as a seen one has.
            spare = np.setdiff1d(np.arange(len(unseen)), fixed)
            spare = spare[rank_in_class(unseen.labels[spare]) < seen.counts.max()]
            query = np.concatenate([len(unseen) + np.arange(len(seen)), spare])
            task = Draw(np.arange(len(fixed))[None], fixed[None], query[None])
            labels = trained_labels(bench, len(fixed))
            (scored,) = bench.score(task, unseen, seen, trained_as=labels, jointly=True)
            right, novel = 100.0 * scored.right[0], scored.labels[0] >= scored.n_seen + first_novel
            groups = {"acc_a": right, "acc_b": right[~novel], "acc_n": right[novel]}
            for name, values in groups.items():
                yield Measurement(split, {"classes": self.label, "shots": shots}, name, values)

    def classes(self, bench: Bench, shots: int) -> tuple[Images, Indices, int]:
        """The unseen images, their fixed shots [N,K], and the first class that counts as novel."""
        unseen = bench.data[self.settings.split]
        return unseen, fixed_shots(unseen, shots, bench.seed, bench.draw), 0

    def problems(self, method: type[Method], splits: Splits) -> list[str]:
        tested = splits.named()[self.settings.split]
        return seen_class_problems(self, method, splits) + self.settings.task_problems(tested, 2)

    def pairing(self, bench: Bench) -> dict[str, Any]:
        return {}


class LaterClasses(AllClasses):
    """The same, with the validation classes added after training as the novel ones."""

    name, label = "later_classes", "later"

    def classes(self, bench: Bench, shots: int) -> tuple[Images, Indices, int]:
        (unseen, fixed, _), later = super().classes(bench, shots), bench.data["val"]
        further = len(unseen) + fixed_shots(later, shots, bench.seed, bench.draw)
        return unseen.joined(later), np.concatenate([fixed, further]), len(fixed)

    def problems(self, method: type[Method], splits: Splits) -> list[str]:
        if self.settings.split == "val":
            return ["later_classes: the validation classes can't be novel and later too."]
        if splits.val is None:
            return ["the data has no validation classes, which the evaluate section asks for."]
        return super().problems(method, splits) + self.settings.task_problems(splits.val, 2)
