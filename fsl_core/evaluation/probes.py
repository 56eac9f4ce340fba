"""Checks that a method's scores depend on nothing that would make its figures meaningless."""

import torch
from torch import Tensor, nn

from fsl_core.errors import UserError
from fsl_core.interfaces.backbone import Backbone
from fsl_core.interfaces.method import Method
from fsl_core.interfaces.task import Support


@torch.no_grad()
def check_independence(method: Method, support: Support, query: Tensor) -> None:
    """Refuse a method that mixes tasks, or that mixes queries without being tagged transductive.

    Each trial keeps the inputs' shapes, so rounding stays the same.

    Args:
        method: The method, in evaluation mode.
        support: The shots of a few tasks.
        query: Some of their queries [T,Q,...].
    """

    scorers = [method.score]
    if method.tags.generalized and method.counts.seen:
        scorers.append(method.score_seen)

    def score(tasks: Tensor, queries: Tensor) -> list[Tensor]:
        state = method.adapt(support[tasks.tolist()])
        return [scorer(state, query[tasks][:, queries]) for scorer in scorers]

    tasks, queries = (torch.arange(size, device=query.device) for size in query.shape[:2])
    later_half = queries.flip(0).clamp(min=len(queries) // 2)
    with torch.random.fork_rng([]):
        first = score(tasks, queries)
        if any(map(_differ, first, score(tasks, queries))):  # random scores tell nothing
            return
        if any(_differ(a[0], b[0]) for a, b in zip(score(0 * tasks, queries), first, strict=True)):
            raise UserError(
                f"{method.name}'s scores for a task depend on the other tasks of its batch, so "
                "its figures would change with their number. Keep the first axis, T, out of its "
                "means and norms."
            )
        expected = (each[:, later_half] for each in first)
        if not method.tags.transductive and any(map(_differ, score(tasks, later_half), expected)):
            raise UserError(
                f"{method.name}'s scores for a query depend on the other queries, or on its place "
                "among them. If that is meant, give it `tags = Tags(transductive=True)`."
            )


@torch.no_grad()
def check_features(network: Method | Backbone) -> None:
    """Refuse a backbone, or a method's `encode`, whose features depend on the rest of a batch."""
    backbone = network.backbone if isinstance(network, Method) else network
    encode = network.encode if isinstance(network, Method) else network
    backbone.output_shape(backbone.forward)  # which explains a size that it can't take
    blank, training = backbone.blank_image(), network.training
    noise = torch.randn(blank.shape, generator=torch.Generator().manual_seed(0)).to(blank)
    features = []
    network.eval()
    for other in (blank, 3 * noise.flip(-1) + 1):
        with torch.random.fork_rng([]):
            features.append(encode(torch.cat([noise, other]))[0])
    network.train(training)
    layers = [each for each in backbone.modules() if isinstance(each, nn.BatchNorm2d)]
    if _differ(*features) or any(layer.running_mean is None for layer in layers):
        raise UserError(
            f"with {network.name}, an image's features depend on the other images of its batch, "
            "even in evaluation mode, so test images would inform each other. The usual cause is "
            "batch norm that uses batch statistics: give it track_running_stats=True."
        )


def _differ(first: Tensor, second: Tensor) -> bool:
    """By more than rounding, judged against how much the values vary."""
    if first.shape != second.shape or not (finite := second.isfinite()).any():
        return False
    first, second = first[finite].float(), second[finite].float()
    tolerance = 1e-2 * second.std(correction=0) + 1e-4 * second.abs().max()
    return bool((first - second).abs().max() > tolerance)
