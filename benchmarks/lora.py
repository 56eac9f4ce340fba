"""What a LoRA gains over the frozen DINOv2-small, on the steel defects and grocery.

    python benchmarks/lora.py OUT [SET ...]

The photos are those of photo_sets.py. The adapter trains on the first classes, and the others are
then added from 5 photos each. Its learning rate is chosen on the validation photos. The intervals
are `fsl compare`'s: paired photo by photo, and with the spread between seeds.
"""

import argparse
import csv
from pathlib import Path

from photo_sets import PARTS, SETS, shuffled

from fsl_core import Results, compare, run
from fsl_core.allocator import keep_freed_memory

SIZES = {"steel": (4, 2, (20, 30, 60)), "grocery": (30, 10, (8, 5, 10))}
"""The classes that are trained on and added, and the most photos of a class in each part."""
RATES, SEEDS = (5e-4, 2e-3), (0, 1, 2)
FROZEN = {"backbone.lora": None, "stages.pretrain.steps": 0}
METRICS = ("test/sessions/last", "test/session1/acc_base", "test/session1/acc_new")


def write_manifest(name: str, part: str, out: Path) -> Path:
    """List the training photos, and as `test` those of one other part."""
    base, new, most = SIZES[name]
    with (path := out / f"{name}-{part}.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["path", "label", "split"])
        # The numbers put the classes in a random order, which a session's would be by name.
        for number, (label, own) in enumerate(shuffled(SETS[name]())[: base + new]):
            for split, place in (("train", 0), ("test", PARTS.index(part))):
                photos = own[place][: most[place]]
                table.writerows([each.resolve(), f"{number}_{label}", split] for each in photos)
    return path


def measure(name: str, out: Path) -> str:
    base, new, _ = SIZES[name]
    manifests = {part: write_manifest(name, part, out) for part in PARTS[1:]}

    def train(part: str, label: str, settings: dict) -> Path:
        data = {"name": "image_folder", "root": str(manifests[part]), "base_classes": base}
        recipe = {
            "extends": "base/dinov2_lora.yaml",
            "dataset": data | {"holdout": [0, 0]},
            "evaluate": {"evaluations": "sessions", "ways": new, "shots": 5, "draws": 1},
            "tracker": "none",
        }
        settings = settings | {"evaluate.calibration_tasks": 0}
        return run(recipe, settings, out=out / f"{name}-{part}-{label}", resume=True).folder

    def validate(rate: float) -> float:
        folder = train("val", str(rate), {"stages.pretrain.lr": rate})
        return Results.load(folder).metrics[METRICS[0]]["mean"]

    rate = max(RATES, key=validate)
    adapted = [train("test", f"seed{n}", {"stages.pretrain.lr": rate, "seed": n}) for n in SEEDS]
    summary = compare(train("test", "frozen", FROZEN), *adapted, metrics=METRICS).summary
    lines = []
    for metric, title in zip(METRICS, ("all", "trained on", "added"), strict=True):
        frozen, lora = (line for line in summary if line["metric"] == metric)
        figures = (f"{each['mean']:.1f} ± {each['ci95']:.1f}" for each in (frozen, lora))
        gain = f"{lora['diff']:+z.1f} ± {lora['diff_ci95']:.1f}"
        lines.append(f"| {name} | {rate:g} | {title} | {' | '.join(figures)} | {gain} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="for the runs, which a second call goes on with")
    parser.add_argument("sets", nargs="*", default=list(SIZES))
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    keep_freed_memory()
    print("| Photos | Rate | Classes | Frozen | LoRA | Gain |\n|---|---|---|---|---|---|")
    for name in arguments.sets:
        print(measure(name, arguments.out.resolve()), flush=True)


if __name__ == "__main__":
    main()
