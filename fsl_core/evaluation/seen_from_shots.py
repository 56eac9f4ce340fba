"""How near few-shot classifiers come to many-shot ones: CASTLE's Figure A9."""

from functools import partial

import numpy as np
import torch

from fsl_core.data.images import Images
from fsl_core.evaluation.results import Values
from fsl_core.evaluation.scorer import Scorer
from fsl_core.evaluation.tasks import fixed_shots
from fsl_core.methods.task import Support
from fsl_core.model.encoder import Encoder

POOL = 100
"""The shots come from the first so many images of each class, which saves encoding the rest."""


@torch.no_grad()
def score_seen_from_shots(
    encoder: Encoder, train: Images, held_out: Images, shots: int, seed: int, draws: range
) -> dict[str, Values]:
    """For each draw of shots from `train`, the accuracy on `held_out` of the classifiers they give.

    The classes keep their labels, so that a synthesizer can't look up their many-shot weights.
    """
    method, scorer, ways = encoder.method.eval(), Scorer(encoder, held_out), len(train.classes)
    pool = train.first(max(POOL, shots))
    features = encoder.features(pool)
    classes, query = encoder.runtime.tensor(np.arange(ways)[None]), np.arange(len(held_out))[None]
    accuracies = []
    for draw in draws:
        chosen = encoder.runtime.tensor(fixed_shots(pool, shots, seed, draw)[None])
        state = method.adapt(Support.of(features[chosen], classes))
        scores = scorer.in_pieces(partial(method.score, state), query, ways)
        accuracies.append(100 * np.mean(scores[0].argmax(-1).cpu().numpy() == held_out.labels))
    return {"from_shots": np.array(accuracies, np.float32)}
