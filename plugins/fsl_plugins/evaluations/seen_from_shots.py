"""How near few-shot classifiers come to many-shot ones: CASTLE's Figure A9."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from pydantic import PositiveInt

from fsl_core import Bench, Draw, Evaluation, Measurement, Method, Splits, fixed_shots
from fsl_core.data import small_classes
from fsl_plugins.evaluations.common import seen_class_problems

POOL = 100
"""The shots come from the first so many images of each class, which saves encoding the rest."""


class SeenFromShots(Evaluation):
    """Every seen class is learned anew from a few training images, and tested on held-out ones."""

    name, uses_draws = "seen_from_shots", True

    class Options(Evaluation.Options):
        tasks: PositiveInt = 100
        """How many times the shots are drawn."""

    options: Options

    @classmethod
    def smoke_options(cls, options: Options) -> dict[str, Any]:
        return {"tasks": min(options.tasks, 4)}

    def run(self, bench: Bench) -> Iterator[Measurement]:
        split, count = self.settings.split, self.options.tasks
        held_out, classes = bench.data[f"seen_{split}"], np.arange(len(bench.data["train"].classes))
        for shots in self.settings.shots:
            pool = bench.data["train"].first(max(POOL, shots))
            images = pool.joined(held_out, same_classes=True)
            query = np.arange(len(pool), len(images))
            tasks = (
                Draw(classes[None], fixed_shots(pool, shots, bench.seed, draw)[None], query[None])
                for draw in range(bench.draw * count, (bench.draw + 1) * count)
            )
            # The classes keep their labels, so that a synthesizer can't look up their weights.
            chunks = bench.score(tasks, images, trained_as=classes)
            right = torch.cat([scored.right for scored in chunks]).cpu().numpy()
            accuracies = 100 * right.mean(1)
            yield Measurement(split, {"classes": "seen", "shots": shots}, "from_shots", accuracies)

    def problems(self, method: type[Method], splits: Splits) -> list[str]:
        advice = "seen_from_shots takes the shots from them. Lower evaluate.shots."
        too_small = small_classes(splits.train, max(self.settings.shots), advice)
        return seen_class_problems(self, method, splits) + too_small

    def pairing(self, bench: Bench) -> dict[str, Any]:
        return {}
