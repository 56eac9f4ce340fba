"""The classes of two splits as one split."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from fsl_core import ImageSource, Preprocess, Split, digest
from fsl_core.data import Pixels


class Joined(ImageSource):
    """The images of one source, and then those of another."""

    def __init__(self, first: ImageSource, second: ImageSource) -> None:
        self.first, self.second = first, second

    def __len__(self) -> int:
        return len(self.first) + len(self.second)

    def key(self) -> str:
        return digest(self.first.key(), self.second.key())

    def name(self, row: int) -> str:
        start = len(self.first)
        return self.first.name(row) if row < start else self.second.name(row - start)

    def raw(self) -> Iterator[Any]:
        return chain(self.first.raw(), self.second.raw())

    def sample(self, rows: Sequence[int]) -> list[Any]:
        start = len(self.first)
        early, late = [row for row in rows if row < start], [r - start for r in rows if r >= start]
        return self.first.sample(early) + self.second.sample(late)

    def decoded(self, preprocess: Preprocess) -> Iterator[Pixels]:
        return chain(self.first.decoded(preprocess), self.second.decoded(preprocess))


def join(first: Split, second: Split) -> Split:
    """Put the classes of `second` after those of `first`, which has none of them."""
    is_shared = first.source is second.source
    return Split(
        first.source if is_shared else Joined(first.source, second.source),
        np.concatenate([first.rows, second.rows + (0 if is_shared else len(first.source))]),
        np.concatenate([first.labels, second.labels + len(first.classes)]),
        first.classes + second.classes,
        f"{first.origin} and {second.origin}",
    )
