"""The generated data, and the clock."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from fsl_core.data.images import Images
from fsl_core.data.io.store import Store
from fsl_core.runtime import Runtime


def seconds(work: Callable[[], object]) -> float:
    """Including whatever the work queues on a GPU."""
    wait = torch.cuda.synchronize if torch.cuda.is_available() else lambda: None
    wait()
    start = time.perf_counter()
    work()
    wait()
    return time.perf_counter() - start


def write_folders(root: Path, classes: int, images: int, side: int, seed: int = 0) -> Path:
    """Class folders of smooth random JPEG files."""
    random = np.random.default_rng(seed)
    for label in range(classes):
        (root / f"{label:04d}").mkdir(parents=True)
        for index in range(images):
            image = Image.fromarray(random.integers(256, size=(7, 7, 3), dtype=np.uint8))
            image.resize((side, side)).save(root / f"{label:04d}" / f"{index}.jpg")
    return root


def stored_images(classes: int, images: int, side: int, runtime: Runtime) -> Images:
    """Noise, as if it had been decoded already."""
    rows = np.arange(classes * images)
    pixels = np.random.default_rng(0).integers(256, size=(len(rows), side, side, 3), dtype=np.uint8)
    store = Store(pixels, rows.astype(np.uint64))
    return Images([store], rows, rows // images, tuple(map(str, range(classes))), runtime)
