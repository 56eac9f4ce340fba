"""Seen against unseen accuracy at any calibration bias, without scoring again."""

from collections import defaultdict

import torch
from torch import Tensor

from fsl_core.evaluation.scored import Scored
from fsl_core.tensor_buffer import TensorBuffer


class Margins:
    """Gathers each query's seen-minus-unseen margin, to give accuracies at any calibration bias."""

    def __init__(self) -> None:
        self._by_length: dict[int, list[TensorBuffer]] = defaultdict(
            lambda: [TensorBuffer() for _ in range(4)]
        )

    def add(self, scored: Scored, most: int | None = None) -> None:
        """Take in scored tasks.

        Args:
            scored: A chunk of generalized tasks.
            most: Take only its first so many.
        """
        parts = scored.margin, scored.right_in_group, scored.is_seen, scored.is_unseen
        for buffer, part in zip(self._by_length[scored.labels.shape[1]], parts, strict=True):
            buffer.append(part[:most])

    def values(self) -> Tensor:
        """List the margins.

        Returns:
            Every query's, in one row on the CPU.
        """
        return torch.cat([each[0].tensor().flatten().cpu() for each in self._by_length.values()])

    def accuracies(self, biases: Tensor) -> tuple[Tensor, Tensor]:
        """Compute both groups' accuracies among all classes.

        Args:
            biases: [B], each to be taken off the seen scores.

        Returns:
            S→S∪U and U→S∪U, each [T,B].
        """
        groups = ([part.tensor().cpu() for part in each] for each in self._by_length.values())
        seen, unseen = zip(*(_accuracies(biases, *group) for group in groups), strict=True)
        return torch.cat(seen), torch.cat(unseen)


def _accuracies(
    biases: Tensor, margin: Tensor, right: Tensor, is_seen: Tensor, is_unseen: Tensor
) -> tuple[Tensor, Tensor]:
    biases = biases.expand(len(margin), -1).contiguous()

    def right_below(group: Tensor) -> Tensor:
        margins = margin.masked_fill(~(right & group), torch.inf).sort(-1).values
        return torch.searchsorted(margins, biases)

    seen_right = (right & is_seen).sum(-1, keepdim=True) - right_below(is_seen)
    seen = seen_right / is_seen.sum(-1, keepdim=True)
    return seen, right_below(is_unseen) / is_unseen.sum(-1, keepdim=True)
