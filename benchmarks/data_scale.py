"""Time and memory to prepare a generated set of tieredImageNet's size, and to start training.

    python benchmarks/data_scale.py --layout npz --scale 0.1 1

Linux only. At full size it needs up to 33 GB in --folder, which it frees again.
"""

import argparse
import io
import os
import pickle
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np
from PIL import Image

SIZES = {"train": (351, 448_695), "val": (97, 124_261), "test": (160, 206_209)}
"""Classes and images."""
SIDE, POOL = 84, 256
"""A split repeats `POOL` images, which are quick to write and cost as much as any to read."""
SETTINGS = ["backbone=conv4", "tracker=none", "stages.pretrain.sampler.size=32"]
FIRST_STEPS = """
import sys
from fsl_core import hookimpl, run

class Stop:
    @hookimpl
    def fsl_stage_end(self):
        sys.exit()

steps = ["stages.pretrain.steps=10", "stages.pretrain.select=null"]
run(sys.argv[1], [*sys.argv[2:], *steps], listeners=[Stop()])
"""


def pool_of(split: str) -> list[Image.Image]:
    coarse = np.random.default_rng(SIZES[split]).integers(0, 256, (POOL, 12, 12, 3), np.uint8)
    return [Image.fromarray(pixels).resize((SIDE, SIDE)) for pixels in coarse]


def write_npz(root: Path, split: str, labels: list[int]) -> None:
    (root / f"{split}_labels.pkl").write_bytes(pickle.dumps({"labels": labels}))
    header = {"descr": "|u1", "fortran_order": False, "shape": (len(labels), SIDE, SIDE, 3)}
    pixels = np.stack(pool_of(split))
    with (
        zipfile.ZipFile(root / f"{split}_images.npz", "w") as archive,
        archive.open("images.npy", "w", force_zip64=True) as file,
    ):
        np.lib.format.write_array_header_1_0(file, header)
        for start in range(0, len(labels), POOL):
            file.write(pixels[: len(labels) - start].tobytes())


def write_pngs(root: Path, split: str, labels: list[int]) -> None:
    (root / f"{split}_labels.pkl").write_bytes(pickle.dumps({"label_specific": labels}))
    items = []
    for image in pool_of(split):
        image.save(png := io.BytesIO(), "PNG")
        alone = pickle.dumps(np.frombuffer(png.getvalue(), np.uint8), protocol=3)
        items.append(alone[2:-1] + pickle.APPEND)  # without its header and its end
    with (root / f"{split}_images_png.pkl").open("wb") as file:
        file.write(pickle.PROTO + b"\3" + pickle.EMPTY_LIST)
        file.writelines(items[row % POOL] for row in range(len(labels)))
        file.write(pickle.STOP)


def write_folders(root: Path, split: str, labels: list[int]) -> None:
    pool = [root / f".{split}{index}.jpg" for index in range(POOL)]
    for path, image in zip(pool, pool_of(split), strict=True):
        image.save(path)
    for label in set(labels):
        (root / split / f"{split}{label}").mkdir(parents=True)
    for row, label in enumerate(labels):
        os.link(pool[row % POOL], f"{root}/{split}/{split}{label}/{row}.jpg")


WRITERS = {"npz": write_npz, "pngs": write_pngs, "folders": write_folders}


def private_bytes(process: int) -> int:
    """Of a process and its workers. Mapped files don't count: the kernel can drop them."""
    try:
        rollup = Path(f"/proc/{process}/smaps_rollup").read_text().split()
        children = Path(f"/proc/{process}/task/{process}/children").read_text().split()
        own = 1024 * int(rollup[rollup.index("Pss_Anon:") + 1])
    except (OSError, ValueError):  # it has just ended
        return 0
    return own + sum(private_bytes(int(child)) for child in children)


def measure(arguments: list[str], folder: Path) -> str:
    started, before, peak = time.monotonic(), os.times(), 0
    with subprocess.Popen(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | {"FSL_CACHE": str(folder / "cache")},
        stdout=subprocess.DEVNULL,
    ) as process:
        while process.poll() is None:
            peak = max(peak, private_bytes(process.pid))
            time.sleep(0.2)
    if process.returncode:
        sys.exit(process.returncode)
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    return f"{time.monotonic() - started:.0f} s, {cpu:.0f} CPU s, {peak / 1e9:.2f} GB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layout", choices=WRITERS, default="npz")
    parser.add_argument("--scale", type=float, nargs="+", default=[0.1, 1])
    parser.add_argument("--folder", type=Path, help="where the files go for the time being")
    options = parser.parse_args()
    for scale in options.scale:
        with tempfile.TemporaryDirectory(dir=options.folder) as name:
            root, total = Path(name).resolve() / "data", 0
            root.mkdir()
            for split, (classes, images) in SIZES.items():
                total += (count := round(images * scale))
                labels = [row * classes // count for row in range(count)]
                WRITERS[options.layout](root, split, labels)
            recipe = ["castle_tiered", f"dataset.root={root}", *SETTINGS]
            prepare = measure(["-m", "fsl_core", "data", "prepare", *recipe], root.parent)
            train = measure(["-c", FIRST_STEPS, *recipe], root.parent)
            print(
                f"{options.layout}, {total:,} images: prepare {prepare}; train {train}", flush=True
            )


if __name__ == "__main__":
    main()
