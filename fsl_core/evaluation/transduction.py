"""Finding out that a method looks at its other queries, though its tags don't say so."""

from contextlib import suppress
from dataclasses import replace
from weakref import WeakSet

import torch
from torch import Tensor

from fsl_core.console import warn
from fsl_core.methods.method import Method
from fsl_core.methods.task import Support

tried: WeakSet[Method] = WeakSet()


def notice_transduction(method: Method, support: Support, query: Tensor) -> None:
    """Tags `method` transductive if some of a task's queries [1,Q,...] score otherwise alone."""
    if not (half := query.shape[1] // 2):
        return
    tried.add(method)
    # A method that fails here fails in the real scoring too, or takes only whole tasks.
    with torch.random.fork_rng([]), suppress(Exception):
        state = method.adapt(support)
        for score in [method.score, *[method.score_seen] * bool(method.tags.generalized)]:
            together = score(state, query)
            # Scores that are random differ anyway, and tell nothing.
            if _differ(score(state, query[:, :half]), together[:, :half]) and not _differ(
                score(state, query), together
            ):
                method.tags = replace(method.tags, transductive=True)
                warn(
                    f"{method.name}'s scores for a query depend on the other queries, so it is "
                    "tested and marked as transductive. If that is meant, give it "
                    "`tags = Tags(transductive=True)`."
                )
                return


def _differ(first: Tensor, second: Tensor) -> bool:
    """By more than rounding, judged against how much the scores vary."""
    if first.shape != second.shape or not (finite := second.isfinite()).any():
        return False
    first, second = first[finite], second[finite]
    tolerance = 1e-2 * second.std(correction=0) + 1e-4 * second.abs().max()
    return bool((first - second).abs().max() > tolerance)
