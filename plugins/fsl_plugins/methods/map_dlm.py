"""Few-shot learning as retrieval: mAP-DLM (Triantafillou et al. 2017)."""

import math

import torch
from pydantic import PositiveFloat
from torch import Tensor

from fsl_core import Batch, Method, Support, ops


class MapDlm(Method):
    """Every image of a batch ranks the others, and their mean average precision is optimised.

    Each image of a batch is a search query, and ranks all the others by cosine. Direct loss
    minimisation raises the mean average precision of those rankings. At test, a query takes the
    class whose shots it ranks best.

    Triantafillou et al. 2017, "Few-Shot Learning Through an Information Retrieval Lens".
    https://arxiv.org/abs/1707.02610
    """

    name = "map_dlm"
    cite = "Triantafillou et al. 2017, Few-Shot Learning Through an Information Retrieval Lens"
    stages = {"meta": {"sampler": {"name": "episodes", "ways": 16, "queries": 7}}}
    search_space = Method.search_space | {
        "method.alpha": {"low": 1, "high": 100, "log": True},
    }

    class Options(Method.Options):
        alpha: PositiveFloat = 10.0
        """The weight α of the loss-augmented ranking's score."""
        epsilon: PositiveFloat = 1.0
        """The weight ε of the task loss, 1 − AP, in loss-augmented inference."""
        ssvm: bool = False
        """Train the paper's mAP-SSVM, which has the true ranking in place of the predicted one."""

    options: Options

    def adapt(self, support: Support) -> Support:
        return support

    def score(self, state: Support, query: Tensor) -> Tensor:
        """The average precision of each class's shots, when the query ranks all shots by cosine."""
        shots, _, mask = state.flat()
        cosines = ops.cosine(query, shots).masked_fill(~mask[:, None], -torch.inf)
        ranks = 1 + (-cosines).argsort(2).argsort(2).to(query.dtype)
        ranks = ranks.unflatten(2, state.mask.shape[1:]).sort(3).values  # padding comes last
        found = torch.arange(1, ranks.shape[3] + 1, device=query.device)
        counts = state.mask.sum(2)[:, None]
        precisions: Tensor = found / ranks * (found <= counts[..., None])
        return precisions.sum(3) / counts

    def loss(self, batch: Batch) -> Tensor:
        """(α·F(y_aug) − F(y_std)) / ε. Shots and queries play the same part."""
        options, support = self.options, batch.support
        shots, places, mask = support.flat()
        features = torch.cat([shots, batch.query], 1)
        labels = torch.cat([support.classes[:, places], batch.labels], 1)
        real = torch.cat([mask, torch.ones_like(batch.labels, dtype=torch.bool)], 1)
        same, pairs = labels[:, :, None] == labels[:, None], real[:, :, None] & real[:, None]
        others = pairs & ~torch.eye(labels.shape[1], dtype=torch.bool, device=labels.device)
        cosines, most = ops.cosine(features, features), math.ceil(labels.shape[1] / support.ways)
        positives, is_positive = _largest(cosines, same & others, most - 1)
        negatives, is_negative = _largest(cosines, ~same & others, labels.shape[1])
        counted = is_positive[..., None] & is_negative[..., None, :]
        shares = counted / counted.sum((2, 3), keepdim=True).clamp(min=1)
        gaps = (positives[..., None] - negatives[..., None, :]) * shares
        augmented = (gaps * augmented_ranking(gaps.detach(), counted, options.epsilon)).sum()
        present = gaps.sum() if options.ssvm else gaps.abs().sum()
        ranking = is_positive.any(2).sum().clamp(min=1)
        return (options.alpha * augmented - present) / (options.epsilon * ranking)


def augmented_ranking(gaps: Tensor, counted: Tensor, epsilon: float) -> Tensor:
    """The y [...,P,M] of ±1 that maximises Σ y·`gaps` + ε(1 − AP). +1 puts the positive first.

    Both kinds are sorted, so a ranking only says how many negatives c come before each positive i.
    That can't fall from one positive to the next, and i's precision is i / (i + c).
    Pairs that aren't `counted` are padding, which comes last on either axis.
    """
    is_positive, n_negatives = counted.any(-1), counted.any(-2).sum(-1)
    before = torch.arange(gaps.shape[-1] + 1, device=gaps.device)
    place = torch.arange(1, gaps.shape[-2] + 1, device=gaps.device)[:, None]
    shares = is_positive / is_positive.sum(-1, keepdim=True).clamp(min=1)
    values = -2 * torch.nn.functional.pad(gaps.cumsum(-1), (1, 0))
    values = values - epsilon * shares[..., None] * place / (place + before)
    values = values.masked_fill(before > n_negatives[..., None, None], -torch.inf)
    best, choices = torch.zeros_like(values[..., 0, :]), []
    for value in values.unbind(-2):
        best, choice = (best + value).cummax(-1)  # with at most c negatives before this positive
        choices.append(choice)
    counts = [n_negatives[..., None]]
    for choice in reversed(choices):
        counts.append(choice.gather(-1, counts[-1]))
    return torch.where(before[1:] > torch.stack(counts[:0:-1], -2), 1, -1)


def _largest(values: Tensor, allowed: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """So many of the `allowed` values [...,B], largest first, and which places they fill."""
    order = values.masked_fill(~allowed, -torch.inf).topk(count).indices
    return values.gather(-1, order), allowed.gather(-1, order)
