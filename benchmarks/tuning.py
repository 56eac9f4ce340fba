"""Tries settings of a recipe on the validation classes, with no run folder, report or model.

    python benchmarks/tuning.py RECIPE [a.b=value ...] --try "a.b=1" --try "a.b=2; c.d=3"

The trials that chose the recipes' settings are in benchmarks/tuning.sh.
"""

import argparse
import tempfile
from pathlib import Path

from fsl_core import check
from fsl_core.data.images import Data
from fsl_core.evaluation.evaluator import Evaluator
from fsl_core.model.encoder import Encoder
from fsl_core.training.freezing import frozen_trunk
from fsl_core.training.trainer import Trainer, starting_weights

VALIDATION = ["evaluate.split=val", "evaluate.tasks=1000", "evaluate.calibration_tasks=500"]
SHOWN = ("u_to_u", "s_to_s", "hm", "hm_calibrated", "acc_a", "acc_b", "acc_n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe")
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--try", action="append", dest="trials", metavar="SETTINGS")
    parser.add_argument("--stages", type=Path, default=Path("runs/results/stages"))
    arguments = parser.parse_args()
    arguments.stages.mkdir(parents=True, exist_ok=True)
    for trial in arguments.trials or [""]:
        settings = [*VALIDATION, *arguments.overrides, *filter(None, trial.split("; "))]
        found = measure(arguments.recipe, settings, arguments.stages)
        print(f"{trial}\n    {', '.join(f'{k} {v:.1f}' for k, v in found.items())}", flush=True)


def measure(name: str, settings: list[str], stages: Path) -> dict[str, float]:
    plan = check(name, settings)
    recipe, runtime = plan.recipe, plan.runtime
    if recipe.evaluate.split != "val":
        raise SystemExit("settings are chosen on the validation classes alone.")
    data = Data(plan.splits, recipe.preprocess, runtime)
    runtime.seed(recipe.seed)
    start = starting_weights(recipe.architecture, len(data["train"].classes))
    with tempfile.TemporaryDirectory() as scratch:
        parts = recipe.architecture, recipe.stages, recipe.evaluate, data, recipe.seed
        method = Trainer(*parts, Path(scratch), stages).train(start).method
    encoder = Encoder(method, runtime, True, frozen_trunk(recipe.last_stage, method, runtime))
    evaluator = Evaluator(encoder, data.without_held_out(recipe.held_out), recipe.evaluate)
    values = evaluator.episodic() | evaluator.all_classes()
    kept = {key: each for key, each in values.items() if key.rpartition("/")[2] in SHOWN}
    return {key.removeprefix("val/"): float(each.mean()) for key, each in kept.items()}


if __name__ == "__main__":
    main()
