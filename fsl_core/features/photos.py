"""A user's images to features. A file is embedded once, and is known again by its content."""

import contextlib
import hashlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import PIL
import torch
from numpy.typing import NDArray
from torch import Tensor

from fsl_core.console import progress
from fsl_core.data.io.cache import limit
from fsl_core.data.io.cache_table import CacheTable
from fsl_core.data.io.decode import decode
from fsl_core.data.io.parallel import parallel_map, worker_count
from fsl_core.data.io.pictures import Named
from fsl_core.data.io.pixels import Pixels
from fsl_core.data.io.sources import file_stamp
from fsl_core.data.io.store import STORE_FORMAT, pixel_hashes
from fsl_core.data.quality.duplicates import signatures
from fsl_core.data.quality.survey import is_blank
from fsl_core.errors import UserError
from fsl_core.features.encoder import Encoder
from fsl_core.files import digest
from fsl_core.tensor_buffer import TensorBuffer
from fsl_core.version import VERSION

MIN_IMAGES_TO_CACHE = 8
"""Identifying the backbone costs as much as embedding an image or two, so a few go without."""

OnError = Callable[[UserError], object]
Records = NDArray[np.void]
"""[n], each with an image's `features`, `signature`, `hash` and `is_blank`."""


@dataclass(frozen=True)
class Embedded:
    """A batch of images as features, with what is needed to know their copies and blanks."""

    names: list[str]
    features: Tensor
    """[n,...] on the encoder's device."""
    hashes: Tensor
    """[n] of the pixels."""
    signatures: Tensor
    """[n,D]"""
    blanks: list[int]
    """The places of the images in which there is next to nothing to see."""

    @classmethod
    def of(cls, names: list[str], records: Records, device: torch.device) -> Self:
        features, hashes, looks = (
            torch.from_numpy(records[field].copy()) for field in ("features", "hash", "signature")
        )
        blanks = np.flatnonzero(records["is_blank"]).tolist()
        return cls(names, features.to(device), hashes, looks, blanks)


@dataclass
class _Image:
    name: str
    pixels: Pixels | None = None
    key: bytes | None = None
    """The hash of its file, if its record is to be cached."""
    record: Records | None = None


def embed_images(
    images: Iterable[Named], encoder: Encoder, on_error: OnError
) -> Iterator[Embedded]:
    """Embed images in order, a batch at a time. `on_error` is told of each unreadable one."""
    images = iter(images)
    first = list(itertools.islice(images, MIN_IMAGES_TO_CACHE))
    has_files = len(first) == MIN_IMAGES_TO_CACHE and any(isinstance(r, Path) for _, r in first)
    with contextlib.ExitStack() as stack:
        table, layout = None, None
        if has_files and encoder.method.tags.cacheable and limit():
            table, layout = _open_table(encoder)
            stack.callback(table.close)

        def read(image: Named) -> _Image | UserError:
            name, raw = image
            if isinstance(raw, UserError):
                return raw
            try:
                stamp, key = _identify_file(raw) if table and isinstance(raw, Path) else ([], None)
                if table and key and (found := table.get(key)):
                    return _Image(name, record=np.frombuffer(found, layout))
                pixels = decode(raw, encoder.method.backbone.preprocess, name)
                # A file that is still being written mustn't be kept under its earlier content.
                is_steady = key and isinstance(raw, Path) and file_stamp(raw) == stamp
                return _Image(name, pixels, key if is_steady else None)
            except UserError as error:
                return error

        found = parallel_map(read, itertools.chain(first, images), worker_count(), processes=False)
        while batch := list(itertools.islice(found, encoder.batch_size)):
            for error in (each for each in batch if isinstance(each, UserError)):
                on_error(error)
            if readable := [each for each in batch if isinstance(each, _Image)]:
                yield _embed_batch(readable, encoder, table)


def embed_all(images: Iterable[Named], count: int, encoder: Encoder, on_error: OnError) -> Embedded:
    """Embed `count` images as one batch, with a progress bar. Unreadable ones are left out."""
    names: list[str] = []
    blanks: list[int] = []
    features, hashes, looks = (TensorBuffer(count) for _ in range(3))
    with progress("embedding images", count) as advance:
        for batch in embed_images(images, encoder, on_error):
            blanks += [len(names) + row for row in batch.blanks]
            names += batch.names
            features.append(batch.features)
            hashes.append(batch.hashes)
            looks.append(batch.signatures)
            advance(len(batch.names))
    return Embedded(names, features.tensor(), hashes.tensor(), looks.tensor(), blanks)


def _embed_batch(batch: list[_Image], encoder: Encoder, table: CacheTable | None) -> Embedded:
    if new := [each for each in batch if each.record is None]:
        pixels = np.stack([each.pixels for each in new if each.pixels is not None])
        records = _make_records(pixels, encoder.encode(encoder.runtime.tensor(pixels)))
        for row, image in enumerate(new):
            image.record = records[row : row + 1]
        if table and (keyed := {e.key: records[i].tobytes() for i, e in enumerate(new) if e.key}):
            table.put(keyed)
    records = np.concatenate([each.record for each in batch])
    return Embedded.of([each.name for each in batch], records, encoder.runtime.device)


def _make_records(pixels: Pixels, features: Tensor) -> Records:
    columns = {
        "features": features.cpu().numpy(),
        "signature": signatures(pixels).numpy(),
        "hash": pixel_hashes(pixels).view(np.int64),
        "is_blank": is_blank(pixels),
    }
    records = np.empty(len(pixels), [(n, c.dtype, c.shape[1:]) for n, c in columns.items()])
    for name, column in columns.items():
        records[name] = column
    return records


def _open_table(encoder: Encoder) -> tuple[CacheTable, np.dtype[np.void]]:
    """Open the table of this very encoder's records, and find their layout."""
    preprocess = encoder.method.backbone.preprocess
    shape = (1, preprocess.side, preprocess.side, preprocess.channels)
    pixels = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    behaviour, features = encoder.probe(pixels)
    record = _make_records(pixels, features)
    decoding = (VERSION, STORE_FORMAT, PIL.__version__, preprocess.model_dump(mode="json"))
    return CacheTable("photos", digest(*decoding, behaviour, record.tobytes())), record.dtype


def _identify_file(path: Path) -> tuple[list[object], bytes | None]:
    """Return a file's stamp and the hash of its content. Decoding explains an unreadable one."""
    with contextlib.suppress(OSError, UserError):
        if path.is_file():  # a pipe can be read only once
            stamp = file_stamp(path)
            with path.open("rb") as file:
                return stamp, hashlib.file_digest(file, "sha256").digest()
    return [], None
