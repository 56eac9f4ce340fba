"""How `fsl fit` grows with its photos, and `fsl add` with its model and its classes.

    OMP_NUM_THREADS=1 python benchmarks/fit_scale.py

The photos are generated, and the backbone is an untrained Conv-4 at 32 px, with 256 features.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from speed.work import write_folders

SIDE = 32


def measured(title: str, *arguments: object) -> None:
    command = [sys.executable, "-m", "fsl_core", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{title} failed.")
    seconds, gigabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9
    print(f"| {title} | {seconds:.0f} | {gigabytes:.1f} GB |", flush=True)


def main(folder: Path) -> None:
    print("| Command | CPU seconds | Peak memory |\n|---|---|---|")
    for count in (10_000, 100_000):
        photos = write_folders(folder / f"photos{count}", 100, count // 100, SIDE)
        options = "--out", folder / f"model{count}", "--backbone", "conv4", "--size", SIDE
        measured(f"`fit`, {count:,} photos", "fit", photos, *options)
    for count, had in ((1, 100_000), (5000, 10_000)):
        photos = write_folders(folder / f"classes{count}", count, 3, SIDE, seed=1)
        for each in list(photos.iterdir()):
            each.rename(each.with_name(f"new{each.name}"))
        title, out = f"`add`, {count:,} × 3 photos to {had:,}", folder / f"larger{count}"
        measured(title, "add", folder / f"model{had}", photos, "--out", out)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
