"""The bias that balances seen against unseen scores."""

from collections.abc import Iterable

import torch
from torch import Tensor

from fsl_core import distributed
from fsl_core.evaluation.metric import harmonic_mean
from fsl_core.evaluation.scored import Scored
from fsl_core.tensor_buffer import TensorBuffer

CANDIDATES = 512


def joint_accuracies(
    margin: Tensor, right_in_group: Tensor, is_seen: Tensor, biases: Tensor
) -> tuple[Tensor, Tensor]:
    """S→S∪U and U→S∪U, each [T,B], at each of `biases` [B]. The other arguments are [T,Q]."""
    biases = biases.expand(len(margin), -1).contiguous()

    def right_below(group: Tensor) -> Tensor:
        margins = margin.masked_fill(~(right_in_group & group), torch.inf).sort(-1).values
        return torch.searchsorted(margins, biases)

    seen_right = (right_in_group & is_seen).sum(-1, keepdim=True) - right_below(is_seen)
    seen = seen_right / is_seen.sum(-1, keepdim=True)
    return seen, right_below(~is_seen) / (~is_seen).sum(-1, keepdim=True)


def choose_bias(chunks: Iterable[Scored]) -> float:
    """The bias with the best mean harmonic mean. Give it validation tasks, never test tasks."""
    kept = TensorBuffer(), TensorBuffer(), TensorBuffer()
    for chunk in chunks:
        for rows, part in zip(
            kept, (chunk.margin, chunk.right_in_group, chunk.is_seen), strict=True
        ):
            rows.append(part)
    margin, right_in_group, is_seen = (
        distributed.concatenate(rows.tensor()).cpu() for rows in kept
    )
    # Accuracy changes only at a margin, so try gaps between margins, spread evenly by rank.
    margins = margin.unique()
    gaps = torch.cat([(margins[1:] + margins[:-1]) / 2, margins[:1]])
    biases = gaps[torch.linspace(0, len(gaps) - 1, CANDIDATES).long()]
    quality = harmonic_mean(*joint_accuracies(margin, right_in_group, is_seen, biases)).mean(0)
    best = biases[quality == quality.max()]
    return float(best.median())
