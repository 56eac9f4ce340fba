"""Tries settings of a recipe on the validation classes, with no run folder, report or model.

    python benchmarks/tuning.py RECIPE [a.b=value ...] --try "a.b=1" --try "a.b=2; c.d=3"

The trials that chose the recipes' settings are in benchmarks/tuning.sh.
"""

import argparse
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from fsl_core import Model, Run, check
from fsl_core.runs.context import decoded_run
from fsl_core.runs.measure import measure
from fsl_core.training.assembly import load_starting_weights
from fsl_core.training.trainer import Trainer

VALIDATION = [
    "evaluate.tasks=1000",
    "evaluate.calibration_tasks=500",
    "evaluate.draws=1",
]
SHOWN = ("u_to_u", "s_to_s", "hm", "hm_calibrated", "acc_a", "acc_b", "acc_n", "auroc")


def main(measured: Callable[..., dict[str, float]], about: str | None) -> None:
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("recipe")
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--try", action="append", dest="trials", metavar="SETTINGS")
    parser.add_argument("--stages", type=Path, default=Path("runs/results/stages"))
    arguments = parser.parse_args()
    arguments.stages.mkdir(parents=True, exist_ok=True)
    for trial in arguments.trials or [""]:
        changes = [*filter(None, trial.split("; "))]
        found = measured(arguments.recipe, arguments.overrides, changes, arguments.stages)
        print(f"{trial}\n    {', '.join(f'{k} {v:.1f}' for k, v in found.items())}", flush=True)


def trained(name: str, settings: Sequence[str], stages: Path) -> tuple[Run, Model]:
    plan = check(name, [*settings])
    recipe, run = plan.recipe, decoded_run(plan)
    plan.runtime.seed(recipe.seed)
    start = load_starting_weights(recipe.architecture, len(plan.splits.train.classes))
    with tempfile.TemporaryDirectory() as scratch:
        parts = recipe.architecture, recipe.active_stages, recipe.evaluate, recipe.seed
        return run, Trainer(*parts, Path(scratch), stages).train(start, run.draw_training_data(0))


def tried(name: str, settings: list[str], trial: list[str], stages: Path) -> dict[str, float]:
    run, model = trained(name, [*VALIDATION, *settings, *trial, "evaluate.split=val"], stages)
    results = measure(run, [model])
    shown = (key for key, each in results.descriptions.items() if each.name in SHOWN)
    return {key.removeprefix("val/"): results.metrics[key]["mean"] for key in shown}


if __name__ == "__main__":
    main(tried, __doc__)
