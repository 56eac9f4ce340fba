"""GCR's generalized protocol: every test image against all classes at once."""

from functools import partial

import numpy as np
import torch

from fsl_core.data.split import Indices, rank_in_class
from fsl_core.evaluation.results import Values
from fsl_core.evaluation.scorer import Scorer
from fsl_core.methods.task import Support


@torch.no_grad()
def score_all_classes(
    scorer: Scorer, fixed: Indices, trained: int, later: int
) -> dict[str, Values]:
    """For each test image of acc_a, acc_b and acc_n: 100 if it was right, else 0.

    `fixed` [N,K] has the shots of every unseen class. The method was trained on those of the first
    `trained` classes. If there are `later` classes, those last ones alone count as novel.
    """
    assert scorer.seen is not None
    method, unseen, n_seen = scorer.method.eval(), scorer.unseen, scorer.n_seen
    spare = np.setdiff1d(np.arange(len(unseen)), fixed)
    spare = spare[rank_in_class(unseen.labels[spare]) < scorer.seen.counts.max()]
    query = np.concatenate([len(unseen) + np.arange(len(scorer.seen)), spare])
    labels = np.concatenate([scorer.seen.labels, n_seen + unseen.labels[spare]])

    places = np.arange(len(fixed))
    classes = scorer.runtime.tensor(np.where(places < trained, n_seen + places, -1)[None])
    state = method.adapt(Support.of(scorer.features(fixed[None]), classes))
    scores = scorer.in_pieces(partial(method.score_all, state), query[None], n_seen + len(fixed))
    right = 100.0 * (scores[0].argmax(-1).cpu().numpy() == labels).astype(np.float32)
    is_novel = labels >= n_seen + (len(fixed) - later if later else 0)
    return {"acc_a": right, "acc_b": right[~is_novel], "acc_n": right[is_novel]}
