"""The features of the photos that a model keeps, each with its label, name, group and role."""

import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from fsl_core import ops
from fsl_core.data.split import Indices

TENSORS = ("features", "hashes", "signatures", "groups", "roles", "handicaps", "kinds")
NO_GALLERY = (
    "this model has no gallery of its training photos. It is from a run, or of names alone, or "
    "the gallery was left out. `fsl fit` on its photos makes a model that has one."
)


class Role(IntEnum):
    """What a model does with a photo."""

    TRAINING = 0
    """The head is fitted on it, again at every change."""
    HELD_OUT = 1
    """It is only measured on."""
    SHOT = 2
    """The method adapts to it, beside weights that aren't fitted again."""


class Kind(IntEnum):
    """What a row's features are of."""

    PHOTO = 0
    LABEL = 1
    """The text of a class's label, which goes with the class's last photo."""
    NAME = 2
    """The text of a class that was given by name. The row's `names` has any description."""


@dataclass(frozen=True)
class Neighbour:
    """A training photo that is near an image, with the cosine of their features."""

    name: str
    """Its path in the folder that it was learned from."""
    label: str
    similarity: float


def _nothing() -> Tensor:
    return torch.empty(0)


@dataclass(frozen=True, eq=False)
class Gallery:
    """M photos, or classes' names.

    All but the features are on the CPU, and an optional tensor is zero if left out.
    """

    features: Tensor = field(default_factory=_nothing)
    """[M,...]"""
    labels: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    hashes: Tensor = field(default_factory=_nothing)
    """[M] of the pixels, to know a photo that comes again."""
    signatures: Tensor = field(default_factory=_nothing)
    """[M,D], to know a photo that comes again resized. D is 0 if none is known."""
    groups: Tensor = field(default_factory=_nothing)
    """[M]: the hash of the group that its manifest named, or 0."""
    roles: Tensor = field(default_factory=_nothing)
    """[M] of `Role`."""
    handicaps: Tensor = field(default_factory=_nothing)
    """[M]: how much higher a held-out photo scores for its class, if it was fitted on after all."""
    kinds: Tensor = field(default_factory=_nothing)
    """[M] of `Kind`."""
    left_out: int = 0
    """Training photos that its user chose not to keep."""

    def __post_init__(self) -> None:
        whole = torch.zeros(len(self), dtype=torch.long)
        zeros = {"signatures": torch.zeros(len(self), 0), "handicaps": whole.float()}
        for name in TENSORS[1:]:
            if not len(getattr(self, name)):
                object.__setattr__(self, name, zeros.get(name, whole))

    @classmethod
    def of_rows(cls, features: Tensor, labels: Iterable[str]) -> Self:
        """Make a gallery of features [M,...] whose photos are unknown."""
        hashes = hash_values(row.tobytes() for row in features.detach().cpu().numpy())
        return cls(features, tuple(labels), ("",) * len(features), hashes)

    @classmethod
    def of(cls, features: Mapping[str, Tensor]) -> Self:
        """Make a gallery of features [k,...] by class, whose photos are unknown."""
        places = [(name, place) for name, each in features.items() for place in range(len(each))]
        if not places:
            return cls()
        gallery = cls.of_rows(torch.cat(list(features.values())), (name for name, _ in places))
        return replace(gallery, names=tuple(f"{name}[{place}]" for name, place in places))

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, index: Indices) -> Self:
        if np.array_equal(index, np.arange(len(self))):
            return self  # a large gallery is worth not copying
        rows = torch.from_numpy(np.asarray(index, np.int64))
        tensors: dict[str, Any] = {name: getattr(self, name)[rows] for name in TENSORS}
        kept = rows.tolist()
        labels, names = (tuple(each[i] for i in kept) for each in (self.labels, self.names))
        return replace(self, labels=labels, names=names, **tensors)

    def where(self, mask: Any) -> Self:
        return self.take(np.flatnonzero(np.asarray(mask)))

    def in_role(self, role: Role) -> Self:
        return self.where(self.roles == role)

    @property
    def photos(self) -> Self:
        return self.where(self.kinds == Kind.PHOTO)

    @property
    def name_rows(self) -> Self:
        return replace(self.where(self.kinds != Kind.PHOTO), left_out=0)

    def without(self, classes: Collection[str]) -> Self:
        return self.where([label not in classes for label in self.labels])

    def with_role(self, role: Role) -> Self:
        return replace(self, roles=torch.full_like(self.roles, role))

    def with_groups(self, names: Iterable[str]) -> Self:
        """Put each photo in the group of that name, or in none for an empty one."""
        return replace(self, groups=hash_values(n.encode(errors="replace") for n in names))

    def places(self, classes: Sequence[str]) -> Indices:
        """[M]: each photo's class among `classes`, or -1."""
        index = {name: place for place, name in enumerate(classes)}
        return np.array([index.get(label, -1) for label in self.labels], np.int64)

    def identify(self) -> list[tuple[int, str]]:
        """List each photo's hash and label, by which a repeat is known."""
        return list(zip(self.hashes.tolist(), self.labels, strict=True))

    def by_class(self) -> dict[str, Tensor]:
        """Gather each class's photos' features [k,...]. One with only a name has none."""
        if not (classes := list(dict.fromkeys(self.labels))):
            return {}
        places = (photos := self.photos).places(classes)
        ordered = photos.features[torch.from_numpy(np.argsort(places, kind="stable"))]
        counts = np.bincount(places, minlength=len(classes)).tolist()
        return dict(zip(classes, ordered.split(counts), strict=True))

    def joined(self, other: "Gallery") -> "Gallery":
        """Append photos. Where only some have signatures, those of the others are zero."""
        if not (len(self) and len(other)):
            return self if len(self) else other
        width = max(each.signatures.shape[1] for each in (self, other))
        both = [
            replace(each, signatures=F.pad(each.signatures, (0, width - each.signatures.shape[1])))
            for each in (self, other)
        ]
        pairs = {name: [getattr(each, name) for each in both] for name in TENSORS}
        tensors: dict[str, Any] = {n: torch.cat([a, b.to(a.device)]) for n, (a, b) in pairs.items()}
        labels, names = self.labels + other.labels, self.names + other.names
        return replace(self, labels=labels, names=names, **tensors)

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


def hash_values(values: Iterable[bytes]) -> Tensor:
    """[M]: 64 bits for each value, which are 0 for an empty one."""
    digests = (hashlib.sha256(each).digest()[:8] if each else bytes(8) for each in values)
    return torch.tensor(np.frombuffer(b"".join(digests), "<i8"))
