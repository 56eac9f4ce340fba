"""Names, with a cache of the shots: Tip-Adapter (Zhang et al. 2022)."""

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from fsl_core import Backbone, ClassCounts, Examples, Support, TextMethod, ops

LOGIT_SCALE = 100
"""CLIP's, which the paper's α is relative to."""
Cache = tuple[Tensor, Tensor, Tensor]
"""Text features [T,N,D], unit shots [T,N,K,D], and each shot's weight [T,N,K]."""


class TipAdapter(TextMethod):
    """Zero-shot scores, plus α · exp(−β · (1 − cosine)) for each shot of a class.

    The shots are kept in a cache, as keys whose values are their labels. A query's affinity to
    them is added to its zero-shot scores. This is the training-free form, not Tip-Adapter-F.

    The paper's classes are all of one size. Here a class of another size, such as a seen one,
    counts as if it had as many shots as the task's largest.

    Zhang et al. 2022, "Tip-Adapter: Training-free Adaption of CLIP for Few-shot Classification".
    https://arxiv.org/abs/2207.09519
    """

    name = "tip_adapter"
    cite = (
        "Zhang et al. 2022, Tip-Adapter: Training-free Adaption of CLIP for Few-shot Classification"
    )
    stages = {}
    search_space = {
        "method.alpha": {"low": 0.3, "high": 1000, "log": True},
        "method.beta": {"low": 0.5, "high": 50, "log": True},
    }
    seen_scores_depend_on_task = True

    class Options(TextMethod.Options):
        alpha: NonNegativeFloat = 1.0
        """The residual ratio: the weight of the cache beside the names."""
        beta: PositiveFloat = 5.5
        """The sharpness of a query's affinity to a shot."""
        seen_images: PositiveInt = 16
        """Training images in each seen class's cache."""

    options: Options
    seen_keys: Tensor

    def __init__(self, options: Options, backbone: Backbone, counts: ClassCounts) -> None:
        super().__init__(options, backbone, counts)
        self.register_buffer(
            "seen_keys", torch.zeros(counts.seen, options.seen_images, backbone.dim)
        )

    def prepare(self, examples: Examples) -> None:
        features, labels = examples(self.options.seen_images)
        for label, keys in enumerate(self.seen_keys):
            own = ops.unit(features[labels == label])
            keys[: len(own)] = own

    def adapt(self, support: Support) -> Cache:
        assert support.text is not None
        sizes = support.mask.sum(2, keepdim=True).to(support.text.dtype)
        weights = support.mask * sizes.amax(1, keepdim=True) / sizes.clamp(min=1)
        return support.text, ops.unit(support.features), weights

    def score(self, state: Cache, query: Tensor) -> Tensor:
        (text, keys, weights), query = state, ops.unit(query)
        cosines = (query @ keys.flatten(-3, -2).mT).view(*query.shape[:2], *keys.shape[-3:-1])
        affinities = (self.options.beta * (cosines - 1)).exp() * weights[:, None]
        return LOGIT_SCALE * query @ text.mT + self.options.alpha * affinities.sum(-1)

    def score_seen(self, state: Cache, query: Tensor) -> Tensor:
        is_real, most = self.seen_keys.any(-1), state[2].sum(2, keepdim=True).amax(1, keepdim=True)
        weights = is_real * most / is_real.sum(1, keepdim=True).clamp(min=1)
        return self.score((self.seen_text, self.seen_keys, weights), query)
