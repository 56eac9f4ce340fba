"""The features of the photos that a model learned from, with their labels and names."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from fsl_core import ops
from fsl_core.data.split import Indices, rank_in_class

MAX_PHOTOS = 20_000
TENSORS = ("features", "hashes", "signatures")
NO_GALLERY = (
    "this model has no gallery of its training photos. It is from a run, or "
    "the gallery was left out. `fsl fit` on its photos makes a model that has one."
)


@dataclass(frozen=True)
class Neighbour:
    """A training photo that is near an image, with the cosine of their features."""

    name: str
    """Its path in the folder that it was learned from."""
    label: str
    similarity: float


@dataclass(frozen=True, eq=False)
class Gallery:
    """The features of M photos, each with its label and name."""

    features: Tensor
    """[M,...]"""
    labels: tuple[str, ...]
    names: tuple[str, ...]
    hashes: Tensor
    """[M] of the pixels, on the CPU, to know a photo that comes again."""
    signatures: Tensor
    """[M,D] on the CPU, to know a photo that comes again resized. D is 0 if none is known."""
    most: int = MAX_PHOTOS
    left_out: int = 0
    """Photos that it had no room for."""

    @classmethod
    def of(cls, features: Mapping[str, Tensor]) -> Self:
        """For features [k,...] by class, whose photos are unknown."""
        every = torch.cat(list(features.values()))
        places = [(name, place) for name, each in features.items() for place in range(len(each))]
        hashes = torch.tensor([zlib.crc32(row.tobytes()) for row in every.cpu().numpy()])
        names = tuple(f"{name}[{place}]" for name, place in places)
        return cls(
            every, tuple(name for name, _ in places), names, hashes, torch.zeros(len(every), 0)
        )

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, index: Indices) -> Self:
        rows = torch.from_numpy(np.asarray(index, np.int64))
        tensors: dict[str, Any] = {name: getattr(self, name)[rows] for name in TENSORS}
        labels, names = (tuple(each[i] for i in index) for each in (self.labels, self.names))
        return replace(self, labels=labels, names=names, **tensors)

    def places(self, classes: Sequence[str]) -> Indices:
        """[M]: each photo's class among `classes`, or -1."""
        index = {name: place for place, name in enumerate(classes)}
        return np.array([index.get(label, -1) for label in self.labels], np.int64)

    def identify(self) -> list[tuple[int, str]]:
        """List each photo's hash and label, by which a repeat is known."""
        return list(zip(self.hashes.tolist(), self.labels, strict=True))

    def by_class(self) -> dict[str, Tensor]:
        places = self.places(classes := list(dict.fromkeys(self.labels)))
        ordered = self.features[torch.from_numpy(np.argsort(places, kind="stable"))]
        return dict(zip(classes, ordered.split(np.bincount(places).tolist()), strict=True))

    def joined(self, other: "Gallery") -> Self:
        """Append photos. Their signatures are cut, or padded with zeros, to the width of ours."""
        missing = self.signatures.shape[1] - other.signatures.shape[1]
        more = replace(other, signatures=torch.nn.functional.pad(other.signatures, (0, missing)))
        pairs = {name: (getattr(self, name), getattr(more, name)) for name in TENSORS}
        tensors: dict[str, Any] = {n: torch.cat([a, b.to(a.device)]) for n, (a, b) in pairs.items()}
        labels, names = self.labels + other.labels, self.names + other.names
        return replace(self, labels=labels, names=names, **tensors)

    def capped(self) -> Self:
        """Within `most` photos, or one of each class. The largest classes lose their earliest."""
        if len(self) <= self.most:
            return self
        newest = rank_in_class(self.places(list(dict.fromkeys(self.labels)))[::-1])[::-1]
        kept = np.flatnonzero(newest < max(np.sort(newest)[self.most], 1))
        return replace(self.take(kept), left_out=self.left_out + len(self) - len(kept))

    def nearest(self, features: Tensor, count: int) -> list[tuple[Neighbour, ...]]:
        """For each of `features` [B,...], by the cosine about the gallery's mean."""
        centre, directions = self._directions
        cosines = ops.unit(ops.unit(features.flatten(1)) - centre) @ directions.T
        values, rows = (each.tolist() for each in cosines.topk(min(count, len(self))))
        return [
            tuple(Neighbour(self.names[r], self.labels[r], v) for r, v in zip(*each, strict=True))
            for each in zip(rows, values, strict=True)
        ]

    @cached_property
    def _directions(self) -> tuple[Tensor, Tensor]:
        units = ops.unit(self.features.flatten(1))
        centre = units.mean(0) * (len(set(self.labels)) > 1)
        return centre, ops.unit(units - centre)
