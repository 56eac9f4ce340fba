"""The area under the seen–unseen curve (Chao et al. 2016)."""

import torch
from torch import Tensor

from fsl_core import Metric, Scored, ops


class Ausuc(Metric):
    """The area under S→S∪U against U→S∪U, as the calibration bias takes every value.

    An unseen query turns right when the bias passes its margin, and adds a strip as high as the
    seen accuracy at that moment. So the area is the share of (seen, unseen) pairs that are both
    right within their groups and in which the seen query has the larger margin. A tie counts half.
    """

    name, standard, headline = "ausuc", True, False

    def measure(self, scored: Scored) -> Tensor:
        return scored.unseen_mean(measure_strips(scored))


def measure_strips(scored: Scored) -> Tensor:
    """[T,Q]: for an unseen query, the height of the strip that it adds to the area."""
    margin, right = scored.margin, scored.right_in_group
    seen = ops.ascending(margin.masked_fill(~(right & scored.is_seen), -torch.inf))
    below = torch.searchsorted(seen, margin) + torch.searchsorted(seen, margin, right=True)
    return right * (margin.shape[1] - below / 2) / scored.is_seen.sum(-1, keepdim=True)
