"""The image store: a source decoded once into a memory-mapped uint8 array."""

import errno
import hashlib
import math
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fsl_core.console import progress
from fsl_core.data.io.cache import built_once, go_without
from fsl_core.data.io.pixels import Pixels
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
    needed = math.prod(shape)

    def fill(folder: Path) -> None:
        if needed > shutil.disk_usage(folder).free:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        _fill(folder, source, preprocess)

    decoding = preprocess.model_dump(mode="json", exclude=APPLIED_LATER)
    key = digest(STORE_FORMAT, source.key(), shape, decoding)
    try:
        folder = built_once("stores", key, fill)
    except OSError as error:
        if needed > MAX_BYTES_IN_MEMORY:
            raise UserError(
                f"the decoded images need {needed / 1e9:.1f} GB, which the cache can't take: "
                f"{error.strerror}. Run `fsl cache prune`, set FSL_CACHE to another disk, or lower "
                "preprocess.size."
            ) from error
        go_without(error)
        pixels = np.concatenate(list(_decode_all(source, preprocess)))
        return Store(pixels, pixel_hashes(pixels))
    pixels = np.memmap(folder / "pixels.u8", np.uint8, "r", shape=shape)
    return Store(pixels, np.fromfile(folder / "hashes.u64", np.uint64))


def pixel_hashes(pixels: Pixels) -> NDArray[np.uint64]:
    """[n,side,side,C] → [n]"""
    starts = (hashlib.sha256(image.tobytes()).digest()[:8] for image in pixels)
    return np.frombuffer(b"".join(starts), np.uint64)


def _decode_all(source: ImageSource, preprocess: Preprocess) -> Iterator[Pixels]:
    count = 0
    with progress("decoding images", len(source)) as advance:
        for chunk in source.decoded(preprocess):
            yield chunk
            count += len(chunk)
            advance(len(chunk))
    if count != len(source):
        raise UserError(f"the images from {source.name(0)} on aren't the {len(source)} listed.")


def _fill(folder: Path, source: ImageSource, preprocess: Preprocess) -> None:
    with (folder / "pixels.u8").open("wb") as pixels, (folder / "hashes.u64").open("wb") as hashes:
        for chunk in _decode_all(source, preprocess):
            pixels.write(chunk.tobytes())
            hashes.write(pixel_hashes(chunk).tobytes())
        for file in (pixels, hashes):  # or a power cut could leave zeros under the final name
            file.flush()
            os.fsync(file.fileno())
