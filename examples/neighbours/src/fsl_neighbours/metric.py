import torch
from torch import Tensor

from fsl_core import Metric, Scored


class WorstClass(Metric):
    """The U→U accuracy of each task's hardest class."""

    name, needs_seen = "worst_class", False

    def measure(self, scored: Scored) -> Tensor:
        classes = scored.n_seen + torch.arange(scored.unseen.shape[-1], device=scored.labels.device)
        members = scored.labels[..., None] == classes  # [T,Q,N]
        right = members & scored.right_in_group[..., None]
        return (right.sum(1) / members.sum(1)).amin(-1)
