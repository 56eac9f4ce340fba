"""The bias that balances seen against unseen scores."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from fsl_core import Margins, Scored, ops

CANDIDATES = 512


def choose_bias(
    chunks: Iterable[Scored], combine: Callable[[Tensor, Tensor], Tensor] = ops.harmonic_mean
) -> float:
    """The bias at which S→S∪U and U→S∪U `combine` best. Give it validation tasks, never test's."""
    margins = Margins()
    for chunk in chunks:
        margins.add(chunk)
    # Accuracy changes only at a margin, so try gaps between margins, spread evenly by rank.
    values = margins.values().unique()
    gaps = torch.cat([(values[1:] + values[:-1]) / 2, values[:1]])
    biases = gaps[torch.linspace(0, len(gaps) - 1, CANDIDATES).long()]
    quality = combine(*margins.accuracies(biases)).mean(0)
    return float(biases[quality == quality.max()].median())
