"""Summaries of scores along their last axis, in the forms that a CPU vectorises.

torch's own `max` and sum of booleans take an element at a time there.
"""

import torch
from torch import Tensor


def best(scores: Tensor) -> tuple[Tensor, Tensor]:
    """[...,C] → the highest [...], and the first place that has it [...]."""
    if scores.is_cpu and scores.dtype == torch.float32:
        places = torch.as_tensor(scores.detach().numpy().argmax(-1))
    else:
        places = scores.argmax(-1)
    return scores.gather(-1, places[..., None])[..., 0], places


def count_at_least(scores: Tensor, values: Tensor) -> Tensor:
    """How many of `scores` [...,C] reach `values` [...]: [...]."""
    reached = torch.empty_like(scores, dtype=torch.float32)
    return torch.ge(scores.detach(), values.detach()[..., None], out=reached).sum(-1).long()
