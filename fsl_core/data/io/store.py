"""The image store: a source decoded once into a memory-mapped uint8 array."""

import errno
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
from fsl_core.data.io.cache import built_once, go_without
from fsl_core.data.io.decode import Pixels
from fsl_core.data.io.sources import ImageSource
from fsl_core.data.preprocess import Preprocess
from fsl_core.errors import UserError
from fsl_core.files import digest

STORE_FORMAT = 2
MAX_BYTES_IN_MEMORY = 4 << 30
APPLIED_LATER = {"size", "crop", "stored_size", "mean", "std", "order"}
"""The options of `Preprocess` that leave stored pixels of a given shape as they are."""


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
        try:
            return all((folder / name).stat().st_size == size for name, size in sizes.items())
        except OSError:
            return False

    def fill(folder: Path) -> None:
        if sum(sizes.values()) > shutil.disk_usage(folder).free:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        _fill(folder, source, preprocess)
        if not is_whole(folder):
            raise _miscounted(source)

    decoding = preprocess.model_dump(mode="json", exclude=APPLIED_LATER)
    key = digest(STORE_FORMAT, source.key(), shape, decoding)
    try:
        folder = built_once("stores", key, fill, is_whole)
    except OSError as error:
        if (needed := sizes["pixels.u8"]) > MAX_BYTES_IN_MEMORY:
            raise UserError(
                f"the decoded images need {needed / 1e9:.1f} GB, which the cache can't take: "
                f"{error.strerror}. Run `fsl cache prune`, set FSL_CACHE to another disk, or lower "
                "preprocess.size."
            ) from error
        go_without(error)
        return _in_memory(source, preprocess)
    pixels = np.memmap(folder / "pixels.u8", np.uint8, "r", shape=shape)
    return Store(pixels, np.fromfile(folder / "hashes.u64", np.uint64))


def pixel_hashes(pixels: Pixels) -> NDArray[np.uint64]:
    """[n,side,side,C] → [n]"""
    starts = (hashlib.sha256(image.tobytes()).digest()[:8] for image in pixels)
    return np.frombuffer(b"".join(starts), np.uint64)


def _in_memory(source: ImageSource, preprocess: Preprocess) -> Store:
    if len(pixels := np.concatenate(list(source.decoded(preprocess)))) != len(source):
        raise _miscounted(source)
    return Store(pixels, pixel_hashes(pixels))


def _miscounted(source: ImageSource) -> UserError:
    return UserError(f"the images from {source.name(0)} on aren't the {len(source)} listed.")


def _fill(folder: Path, source: ImageSource, preprocess: Preprocess) -> None:
    with (
        (folder / "pixels.u8").open("wb") as pixels,
        (folder / "hashes.u64").open("wb") as hashes,
        progress("decoding images", len(source)) as advance,
    ):
        for chunk in source.decoded(preprocess):
            pixels.write(chunk.tobytes())
            hashes.write(pixel_hashes(chunk).tobytes())
            advance(len(chunk))
        for file in (pixels, hashes):  # or a power cut could leave zeros under the final name
            file.flush()
            os.fsync(file.fileno())
