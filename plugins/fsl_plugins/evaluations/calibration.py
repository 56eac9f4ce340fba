"""The bias that balances seen against unseen scores."""

from collections.abc import Iterable

import torch

from fsl_core import Margins, Scored, ops

CANDIDATES = 512


def choose_bias(chunks: Iterable[Scored]) -> float:
    """The bias with the best mean harmonic mean. Give it validation tasks, never test tasks."""
    margins = Margins()
    for chunk in chunks:
        margins.add(chunk)
    # Accuracy changes only at a margin, so try gaps between margins, spread evenly by rank.
    values = margins.values().unique()
    gaps = torch.cat([(values[1:] + values[:-1]) / 2, values[:1]])
    biases = gaps[torch.linspace(0, len(gaps) - 1, CANDIDATES).long()]
    quality = ops.harmonic_mean(*margins.accuracies(biases)).mean(0)
    return float(biases[quality == quality.max()].median())
