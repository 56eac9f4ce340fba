"""Every class at once, as in work on foundation models (Zhou et al. 2022; Zhang et al. 2022)."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from fsl_core import (
    Bench,
    Draw,
    Evaluation,
    Measurement,
    Method,
    Split,
    Splits,
    counted,
    fixed_shots,
)
from fsl_core.data import Images, small_classes


class AllWay(Evaluation):
    """One task of all the unseen classes, with fixed shots, tested on every other image."""

    name, uses_draws = "all_way", True

    def run(self, bench: Bench) -> Iterator[Measurement]:
        split, tested = self.settings.split, bench.data[self.settings.split]
        pool = bench.data["test_shots"] if _find_pool(bench.data.splits, split) else tested
        images = tested if pool is tested else _join(pool, tested)
        for shots in self.settings.shots:
            fixed = fixed_shots(pool, shots, bench.seed, bench.draw)
            query = np.setdiff1d(np.arange(len(images) - len(tested), len(images)), fixed)
            task = Draw(np.arange(len(fixed))[None], fixed[None], query[None])
            (scored,) = bench.score(task, images)
            setting: dict[str, Any] = {"classes": "unseen", "shots": shots}
            yield Measurement(split, setting, "acc", 100.0 * scored.right[0], title="Accuracy")

    def problems(self, method: type[Method], splits: Splits) -> list[str]:
        pool, shots = _find_pool(splits, self.settings.split), max(self.settings.shots)
        advice = f"all_way takes {counted(shots, 'shot')} of it. Lower evaluate.shots."
        source = pool or splits.named()[self.settings.split]
        return small_classes(source, shots + (pool is None), advice)

    def list_keys(self, method: type[Method], splits: Splits) -> list[str]:
        return [f"{self.settings.split}/unseen{shots}s/acc" for shots in self.settings.shots]

    def pairing(self, bench: Bench) -> dict[str, Any]:
        return {}


@lru_cache(1)
def _join(pool: Images, tested: Images) -> Images:
    """Append tested images, labelled as in the pool. Draws get one object, and so one scorer."""
    labels = np.array([pool.classes.index(name) for name in tested.classes])[tested.labels]
    return pool.joined(replace(tested, labels=labels, classes=pool.classes), same_classes=True)


def _find_pool(splits: Splits, split: str) -> Split | None:
    """Return the images that the data keeps apart as shots, if they cover a split's classes."""
    pool = splits.test_shots
    return pool if pool and set(splits.named()[split].classes) <= set(pool.classes) else None
