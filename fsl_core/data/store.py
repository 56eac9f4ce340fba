"""The image store: a source decoded once into a memory-mapped uint8 array."""

import hashlib
import math
import os
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fsl_core.console import progress
from fsl_core.data.cache import built_once
from fsl_core.data.decode import Pixels
from fsl_core.data.preprocess import Preprocess
from fsl_core.data.sources import ImageSource
from fsl_core.errors import UserError
from fsl_core.files import digest

STORE_FORMAT = 1


@dataclass(frozen=True)
class Store:
    pixels: Pixels
    """[n,side,side,C]"""
    hashes: NDArray[np.uint64]
    """[n] of each image's pixels, for fingerprints and for finding duplicates."""

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.hashes.tobytes())


def open_store(source: ImageSource, preprocess: Preprocess) -> Store:
    """The store of `source`, which is built first if the cache lacks it."""
    shape = (len(source), preprocess.side, preprocess.side, preprocess.channels)
    sizes = {"pixels.u8": math.prod(shape), "hashes.u64": 8 * len(source)}

    def is_whole(folder: Path) -> bool:
        return all(
            (folder / n).is_file() and (folder / n).stat().st_size == sizes[n] for n in sizes
        )

    def fill(folder: Path) -> None:
        _check_room(folder.parent, sum(sizes.values()))
        _fill(folder, source, preprocess)
        if not is_whole(folder):
            raise UserError(f"the images from {source.name(0)} on aren't the {len(source)} listed.")

    key = digest(STORE_FORMAT, source.key(), shape, preprocess.square, *preprocess.decoding)
    folder = built_once("stores", key, fill, is_whole)
    pixels = np.memmap(folder / "pixels.u8", np.uint8, "r", shape=shape)
    return Store(pixels, np.fromfile(folder / "hashes.u64", np.uint64))


def _check_room(folder: Path, needed: int) -> None:
    if needed > (free := shutil.disk_usage(folder).free):
        raise UserError(
            f"the decoded images need {needed / 1e9:.1f} GB, and {folder} has {free / 1e9:.1f} GB "
            "free. Delete old stores there, set FSL_CACHE to another disk, or lower "
            "preprocess.size."
        )


def _fill(folder: Path, source: ImageSource, preprocess: Preprocess) -> None:
    with (
        (folder / "pixels.u8").open("wb") as pixels,
        (folder / "hashes.u64").open("wb") as hashes,
        progress("decoding images", len(source)) as advance,
    ):
        for chunk in source.decoded(preprocess):
            pixels.write(chunk.tobytes())
            hashes.writelines(hashlib.sha256(image.tobytes()).digest()[:8] for image in chunk)
            advance(len(chunk))
        for file in (pixels, hashes):  # or a power cut could leave zeros under the final name
            file.flush()
            os.fsync(file.fileno())
