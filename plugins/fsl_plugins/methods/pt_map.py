"""PT-MAP (Hu et al. 2021): a power transform, then centres that share the queries out evenly."""

import torch
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor

from fsl_core import Support
from fsl_plugins.methods.common.transductive import Transductive

TINY = 1e-30


class PtMap(Transductive):
    """Centres move toward the queries that Sinkhorn gives them. It assumes even classes.

    A power transform makes the features more nearly Gaussian. Sinkhorn's algorithm shares the
    queries out evenly among the class centres. The centres move toward their shares, and the two
    steps repeat.

    Hu et al. 2021, "Leveraging the Feature Distribution in Transfer-based Few-Shot Learning".
    https://arxiv.org/abs/2006.03806
    """

    name = "pt_map"
    cite = "Hu et al. 2021, Leveraging the Feature Distribution in Transfer-based Few-Shot Learning"
    search_space = {
        "method.lr": {"low": 0.05, "high": 1},
        "method.sharpness": {"low": 2, "high": 50, "log": True},
    }

    class Options(Transductive.Options):
        power: float = Field(0.5, gt=0, le=1)
        """The exponent of a power transform of the features, which damps a few large ones."""
        steps: NonNegativeInt = 20
        """How many times the queries are assigned and the class centres moved."""
        lr: float = Field(0.3, gt=0, le=1)
        """The learning rate: the fraction of the way to its new estimate that a centre moves."""
        sharpness: PositiveFloat = 10.0
        """The inverse temperature λ, which multiplies the squared distances in Sinkhorn's cost."""
        sinkhorn_steps: PositiveInt = 10
        """The number of Sinkhorn iterations in each assignment, which starts from the last."""

    options: Options

    def infer(self, support: Support, query: Tensor) -> Tensor:
        """A centre is kept as its mixture [T,N,M] of the task's images, which are fewer than D."""
        options, labels = self.options, support.one_hot().mT
        images = torch.cat([support.features.flatten(1, 2), query], 1)
        gram, shots = images @ images.mT, labels.shape[2]
        unassigned = labels.new_zeros(*labels.shape[:2], query.shape[1])
        mixture = _shares(torch.cat([labels, unassigned], 2))
        boost = torch.ones_like(labels[..., :1])
        for _ in range(options.steps + 1):
            products = mixture @ gram
            closeness = 2 * products[..., shots:] - (products * mixture).sum(2, keepdim=True)
            plan, boost = sinkhorn(options.sharpness * closeness, boost, options.sinkhorn_steps)
            mixture = mixture.lerp(_shares(torch.cat([labels, plan], 2)), options.lr)
        return plan.clamp(min=TINY).log().mT


def sinkhorn(logits: Tensor, boost: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """A plan [T,N,Q] in which each query sums to 1 and the classes sum alike, and the factor on
    each class [T,N,1] that does it."""
    kernel = logits.softmax(1).clamp(min=TINY)
    for _ in range(steps):
        per_query = (kernel * boost).sum(1, keepdim=True)
        boost = 1 / (kernel / per_query).sum(2, keepdim=True)
        boost = boost / boost.amax(1, keepdim=True)
    plan = kernel * boost
    return plan / plan.sum(1, keepdim=True), boost


def _shares(weights: Tensor) -> Tensor:
    return weights / weights.sum(2, keepdim=True)
