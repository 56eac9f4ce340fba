"""The processor time that Conv-4's pre-training needs for a validation accuracy on miniImageNet.

    python benchmarks/time_to_accuracy.py [--steps 1500] [a.b=value ...]

The accuracy to reach is that of `--steps` steps on whole images. The built-in pre-training, which
starts on small ones, gets a quarter more steps at each try until it does as well. Each try is a
whole run, since a cosine schedule is at its best only when it ends.
"""

import argparse
import itertools
import tempfile
import time

import fsl_core
from fsl_core.allocator import keep_freed_memory

RECIPE, ACCURACY, SEEN = "base/mini_conv4_pretrained", "val/5w5s/u_to_u", "val/5w5s/s_to_s"
SETTINGS = [
    "method={name: centred_cosine, seen_images: 50}",
    "evaluate={split: val, shots: 5, tasks: 2000, calibration_tasks: 0}",
    "tracker=none",
]


class Stopwatch:
    """The processor time of a run's one stage."""

    @fsl_core.hookimpl
    def fsl_stage_start(self) -> None:
        self.seconds = -time.process_time()

    @fsl_core.hookimpl
    def fsl_stage_end(self) -> None:
        self.seconds += time.process_time()


def train(name: str, steps: int, overrides: list[str]) -> tuple[float, float]:
    """Print one row, and return its accuracy and seconds."""
    watch, overrides = Stopwatch(), [*SETTINGS, f"stages.pretrain.steps={steps}", *overrides]
    with tempfile.TemporaryDirectory() as folder:
        metrics = fsl_core.run(RECIPE, overrides, out=folder, listeners=[watch]).results.metrics
    accuracy, seen = (metrics[key]["mean"] for key in (ACCURACY, SEEN))
    print(f"| {name} | {steps:,} | {watch.seconds:.0f} | {accuracy:.1f} | {seen:.1f} |", flush=True)
    return accuracy, watch.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="a.b=value")
    parser.add_argument("--steps", type=int, default=1500)
    arguments = parser.parse_args()
    keep_freed_memory()
    steps, overrides = arguments.steps, arguments.overrides
    print("| Images | Steps | CPU seconds | 5-shot U→U | S→S |\n|---|---|---|---|---|")
    target, slow = train("84 px", steps, [*overrides, "stages.pretrain.sizes=[]"])
    for more in itertools.count(steps, max(steps // 4, 1)):
        accuracy, fast = train("growing", more, overrides)
        if accuracy >= target or fast > slow:
            break
    outcome = f"{fast / slow:.2f} of the time" if accuracy >= target else "not reached in that time"
    print(f"\nWith growing images: {outcome}.")


if __name__ == "__main__":
    main()
