"""Which photos to label next, from their features.

Three kinds of photo are worth a label. A typical one stands for many that no labelled photo is near
(greedy facility location). A doubtful one is typical of those that the model can least tell apart.
An unfamiliar one is the farthest from every labelled photo, and may be of a new class.
"""

import math
from collections.abc import Iterator
from typing import Literal

import torch
from torch import Tensor

from fsl_core import ops

Reason = Literal["typical", "doubtful", "unfamiliar"]
MAX_COMPARED = 1500
"""Photos among which typical ones are sought at a time. Each is compared with each."""
DOUBTFUL_SHARE, DOUBTFUL_PER_CHOICE = 0.1, 10
"""The doubtful photos are that share of all, but at most so many for each one that is chosen."""
SAME = 1 - 1e-4
"""The cosine from which two photos are one."""
CHUNK = 2**24


@torch.no_grad()
def select_photos(
    features: Tensor, known: Tensor, probabilities: Tensor | None, count: int, turn: int = 0
) -> list[tuple[int, Reason]]:
    """Choose photos to label, the most useful first. Each choice allows for those before it.

    Args:
        features: [M,...] of the photos to choose from, in a random order.
        known: [K,...] of the photos that need no label. There may be none.
        probabilities: [M,classes] by a model. With them, doubtful and unfamiliar photos take
            turns. Without, all are typical.
        count: The most photos to choose.
        turn: A doubtful photo comes first if it is even.

    Returns:
        Each photo's place in `features`, and why it was chosen.
    """
    if not (count := min(count, len(features))):
        return []
    cover = _Cover(features.cpu(), known.cpu())
    typical = cover.find_typical(torch.arange(len(features)), MAX_COMPARED)
    reason: Reason = "typical"
    if probabilities is not None and probabilities.shape[1] > 1:
        first, second = probabilities.cpu().topk(2).values.unbind(1)
        # As a ratio, since many a first probability rounds to 1.
        by_doubt = (second / first).argsort(descending=True, stable=True)
        size = min(round(DOUBTFUL_SHARE * len(features)), DOUBTFUL_PER_CHOICE * count, MAX_COMPARED)
        typical, reason = cover.find_typical(by_doubt, max(size, 1)), "doubtful"
    chosen: list[tuple[int, Reason]] = []
    for step in range(turn, turn + count):
        if (probabilities is None or step % 2 == 0) and (row := next(typical, None)) is not None:
            chosen.append((row, reason))
        else:
            chosen.append((row := cover.find_farthest(), "unfamiliar"))
        cover.add(row)
    return chosen


class _Cover:
    """How near each photo is to a known or chosen one, by the cosine about the mean of all."""

    def __init__(self, features: Tensor, known: Tensor) -> None:
        units = ops.unit(torch.cat([features, known]).flatten(1))
        self.photos, others = ops.unit(units - units.mean(0)).split([len(features), len(known)])
        self.nearness: Tensor = self.photos.new_full([len(features)], -1)
        self.is_chosen = torch.zeros(len(features), dtype=torch.bool)
        for part in others.split(max(CHUNK // len(features), 1)) if len(others) else ():
            self.nearness = self.nearness.maximum((self.photos @ part.T).amax(1))

    def add(self, row: int) -> None:
        self.nearness = self.nearness.maximum(self.photos @ self.photos[row])
        self.is_chosen[row] = True

    def find_farthest(self) -> int:
        return int(self.nearness.masked_fill(self.is_chosen, math.inf).argmin())

    def find_typical(self, order: Tensor, size: int) -> Iterator[int]:
        """Yield, of the first `size` open photos in `order`, the one that best covers them."""
        while len(rows := order[self._is_open(order)][:size]):
            likeness = (self.photos[rows] @ self.photos[rows].T).exp()
            for _ in range(math.ceil(len(rows) / 4)):  # then others take the chosen ones' places
                gains = (likeness - self.nearness[rows].exp()).clamp_(min=0).sum(1)
                if (is_open := self._is_open(rows)).any():
                    yield int(rows[gains.masked_fill(~is_open, -1).argmax()])

    def _is_open(self, rows: Tensor) -> Tensor:
        return ~self.is_chosen[rows] & (self.nearness[rows] < SAME)
