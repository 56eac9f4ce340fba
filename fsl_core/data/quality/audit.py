"""What is in a data set: its classes, and the images that it has more than once."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from fsl_core.data.images import Images, batches, decode_splits
from fsl_core.data.io.pixels import Pixels
from fsl_core.data.preprocess import Preprocess
from fsl_core.data.quality.duplicates import find_duplicates, signatures
from fsl_core.data.quality.leaks import leaks
from fsl_core.data.split import Split
from fsl_core.runtime import Runtime


class Entry(NamedTuple):
    """One image."""

    split: str
    label: str
    name: str
    position: int
    """In its split."""


@dataclass(frozen=True)
class Duplicate:
    images: tuple[Entry, ...]
    similarity: float | None = None
    """None where the pixels are identical."""

    @property
    def across_splits(self) -> bool:
        return len({image.split for image in self.images}) > 1

    @property
    def across_classes(self) -> bool:
        return len({image.label for image in self.images}) > 1

    def plain(self) -> dict[str, Any]:
        return {
            "images": [{"split": i.split, "class": i.label, "image": i.name} for i in self.images],
            "across_splits": self.across_splits,
            "across_classes": self.across_classes,
            **({} if self.similarity is None else {"similarity": round(self.similarity, 4)}),
        }


@dataclass(frozen=True)
class Audit:
    """Duplicates across splits come first, and near ones by falling similarity."""

    data: Mapping[str, Images]
    exact: list[Duplicate]
    near: list[Duplicate]

    @classmethod
    def of(cls, splits: Mapping[str, Split], preprocess: Preprocess) -> Self:
        splits = {name: split for name, split in splits.items() if len(split)}
        data = decode_splits(splits, preprocess, Runtime(torch.device("cpu")))
        entries = [
            Entry(name, split.classes[label], split.source.name(row), position)
            for name, split in splits.items()
            for position, (label, row) in enumerate(zip(split.labels, split.rows, strict=True))
        ]
        groups, pairs = find_duplicates(
            np.concatenate([images.hashes for images in data.values()]),
            torch.cat([signatures(each) for each in batches(data, "comparing images")]),
        )
        exact = [Duplicate(tuple(entries[index] for index in group)) for group in groups]
        near = [Duplicate((entries[a], entries[b]), value) for (a, b), value in pairs.items()]
        return cls(data, sorted(exact, key=_urgency), sorted(near, key=_urgency))

    def pixels(self, entry: Entry) -> Pixels:
        return np.asarray(self.data[entry.split].read(np.array([entry.position]))[0])

    def plain(self) -> dict[str, Any]:
        counts = {n: zip(e.classes, e.counts.tolist(), strict=True) for n, e in self.data.items()}
        classes = {name: dict(each) for name, each in counts.items()}
        exact, near = ([each.plain() for each in found] for found in (self.exact, self.near))
        return {"classes": classes, "leaks": leaks(self.data), "exact": exact, "near": near}


def _urgency(duplicate: Duplicate) -> tuple[bool, float]:
    return not duplicate.across_splits, -(duplicate.similarity or 1)
