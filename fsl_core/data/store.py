"""The image store: a source decoded once into a memory-mapped uint8 array."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from fsl_core.console import progress
from fsl_core.data.decode import Pixels
from fsl_core.data.preprocess import Preprocess
from fsl_core.data.sources import ImageSource
from fsl_core.files import atomic, cache_folder, digest

STORE_FORMAT = 1


@dataclass(frozen=True)
class Store:
    pixels: Pixels
    """[n,side,side,C]"""
    hashes: NDArray[np.uint64]
    """[n] of each image's pixels, for fingerprints and for finding duplicates."""


def open_store(source: ImageSource, preprocess: Preprocess) -> Store:
    """The store of `source`, which is built first if the cache lacks it."""
    shape = (len(source), preprocess.side, preprocess.side, preprocess.channels)
    folder = cache_folder("stores") / digest(STORE_FORMAT, source.key(), shape, preprocess.square)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            with atomic(folder) as partial:
                _fill(partial, source, preprocess)
    pixels = np.memmap(folder / "pixels.u8", np.uint8, "r", shape=shape)
    return Store(pixels, np.fromfile(folder / "hashes.u64", np.uint64))


def _fill(folder: Path, source: ImageSource, preprocess: Preprocess) -> None:
    folder.mkdir()
    with (
        (folder / "pixels.u8").open("wb") as pixels,
        (folder / "hashes.u64").open("wb") as hashes,
        progress("decoding images", len(source)) as advance,
    ):
        for chunk in source.decoded(preprocess):
            pixels.write(chunk.tobytes())
            hashes.writelines(hashlib.sha256(image.tobytes()).digest()[:8] for image in chunk)
            advance(len(chunk))
