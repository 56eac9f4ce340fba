"""CPU seconds of this checkout beside those of the first release, on the same work.

    OMP_NUM_THREADS=1 python benchmarks/against_release.py [ROW ...] [--repeats 3]

The two take turns, each row in a new process, and the quickest repeat counts. All but the last
two rows are those of each one's own benchmarks/speed. `fit` and `predict` read FSL_DATA/grocery.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from unittest.mock import Mock

RELEASE, CHECKOUT = "cc7bddd", Path(__file__).resolve().parents[1]
BACKBONE, CLASSES = "resnet18.a1_in1k", 50
SCALES = {
    "tasks_from_images": 0.2,
    "tasks_from_features": 1,
    "episodic_training": 0.5,
    "many_classes": 0.1,
    "help_command": 1,
}
"""The part of each row's work that is done."""
ROWS = (*SCALES, "fit", "predict")


def cpu_seconds(work: Callable[[], object]) -> float:
    def used() -> float:
        both = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(each.ru_utime + each.ru_stime for each in both)

    start = used()
    work()
    return used() - start


def speed_row(name: str, scratch: Path) -> float:
    """fsl's part of the row, without the baselines."""
    import rows

    times = []
    rows.seconds = lambda work: times.append(cpu_seconds(work)) or times[-1]
    for baseline in ("easyfsl_from_images", "easyfsl_from_features", "episodic_training"):
        setattr(rows.baselines, baseline, Mock(return_value=1.0))
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        os.environ["FSL_CACHE"] = folder
        getattr(rows, name)(Path(folder), SCALES[name])
    return sum(times) / len(times)


def photo_row(name: str, scratch: Path, model: Path) -> float:
    """`fit` after embedding 750 photos, or `fsl predict` on one, from its start to its end."""
    import numpy as np
    from safetensors.torch import load_file

    from fsl_core.fitting.fit import Labelled, fit_features
    from fsl_core.fitting.setup import Setup

    if name == "fit" or not model.exists():
        features, setup = load_file(scratch / "features")["features"], Setup.of(BACKBONE)
        data = Labelled(features.flatten(0, 1), np.arange(CLASSES).repeat(features.shape[1]))
        fits, names = [], [str(label) for label in range(CLASSES)]
        seconds = cpu_seconds(lambda: fits.append(fit_features(setup, data, names)))
        if not model.exists():
            fits[0].model.save(model)
        if name == "fit":
            return seconds
    photo = min(Path(os.environ["FSL_DATA"], "grocery", "val").glob("*/*"))
    command = [sys.executable, "-m", "fsl_core", "predict", model, photo]
    return cpu_seconds(lambda: subprocess.run(command, check=True, capture_output=True))


def save_features(path: Path) -> None:
    import photos
    import torch
    from safetensors.torch import save_file

    by_class = photos.features(BACKBONE, "grocery", "train")
    whole = [each for each in by_class.values() if len(each) == photos.PHOTOS]
    save_file({"features": torch.stack(whole[:CLASSES])}, path)


def install_both(scratch: Path) -> dict[str, list[Path]]:
    """Each side's import path. Both are installed, so that both have their bytecode."""
    sources = {RELEASE: scratch / "release", "now": CHECKOUT}
    sources[RELEASE].mkdir()
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=CHECKOUT)
    subprocess.run(["tar", "-x"], input=archive, cwd=sources[RELEASE], check=True)
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target"]
    for side, source in sources.items():
        subprocess.run([*install, scratch / f"site-{side}", source], check=True)
    return {
        s: [scratch / f"site-{s}", source / "benchmarks/speed"] for s, source in sources.items()
    }


def compare(rows: list[str], repeats: int, scratch: Path) -> None:
    sides = install_both(scratch)
    if set(rows) - set(SCALES):
        save_features(scratch / "features")

    def timed(row: str, side: str) -> float:
        command = [sys.executable, Path(__file__).resolve(), row, "--side", side]
        paths = {"PYTHONPATH": os.pathsep.join(map(str, sides[side]))}
        return float(subprocess.check_output(command, cwd=scratch, env=os.environ | paths))

    print(f"| Row | {RELEASE} | Now | Times as fast |\n|---|---|---|---|")
    for row in rows:
        turns = [[timed(row, side) for side in sides] for _ in range(repeats)]
        then, now = map(min, zip(*turns, strict=True))
        print(f"| `{row}` | {then:.2f} | {now:.2f} | {then / now:.2f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--side", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if unknown := set(given.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(sorted(unknown))}")
    if given.side:
        (row,), here = given.rows, Path.cwd()
        print(speed_row(row, here) if row in SCALES else photo_row(row, here, here / given.side))
    else:
        os.environ["FSL_DATA"] = str(Path(os.environ.get("FSL_DATA", "data")).resolve())
        with tempfile.TemporaryDirectory() as folder:
            compare(given.rows or list(ROWS), given.repeats, Path(folder))
