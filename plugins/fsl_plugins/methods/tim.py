"""Transductive information maximisation (Boudiaf et al. 2020), and α-TIM (Veilleux et al. 2021)."""

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor

from fsl_core import Support, ops
from fsl_plugins.methods.common.descent import Descent, descend, shot_loss
from fsl_plugins.methods.common.transductive import Transductive


class Tim(Transductive):
    """Weights descend λ·CE(shots) + μ·H(Y|X) − H(Y): sure answers, spread over the classes.

    Each task's classifier is fitted to the shots and to the unlabelled queries together. It
    maximises the mutual information between the queries and their predicted labels. That makes each
    answer sure, and spreads the answers evenly over the classes.

    Boudiaf et al. 2020, "Transductive Information Maximization for Few-Shot Learning".
    https://arxiv.org/abs/2008.11297
    """

    name = "tim"
    cite = "Boudiaf et al. 2020, Transductive Information Maximization for Few-Shot Learning"
    search_space = {
        "method.lr": {"low": 0.001, "high": 0.2, "log": True},
        "method.scale": {"low": 2, "high": 50, "log": True},
        "method.conditional_weight": {"low": 0.05, "high": 2, "log": True},
    }

    class Options(Descent, Transductive.Options):
        shot_weight: NonNegativeFloat = 1.0
        """The weight λ of the shots' cross-entropy."""
        conditional_weight: NonNegativeFloat = 0.5
        """The weight μ of the conditional entropy H(Y|X) of the queries' predictions."""

    options: Options

    def infer(self, support: Support, query: Tensor) -> Tensor:
        options, labels = self.options, support.one_hot()

        def loss(logits: Tensor) -> Tensor:
            of_shots, of_queries = logits.split([labels.shape[1], query.shape[1]], 2)
            answers = of_queries.softmax(1)
            return (
                options.shot_weight * shot_loss(of_shots, labels)
                + options.conditional_weight * self.entropy(answers).mean(1)
                - self.entropy(answers.mean(2))
            )

        features = torch.cat([support.features.flatten(1, 2), query], 1)
        return options.scale * query @ ops.unit(descend(support.mean(), features, loss, options)).mT

    def entropy(self, probabilities: Tensor) -> Tensor:
        """Shannon's: [T,N,...] → [T,...]."""
        return -(probabilities * (probabilities + 1e-12).log()).sum(1)


class AlphaTim(Tim):
    """TIM with Tsallis entropies, which tolerate classes with uneven numbers of queries.

    TIM assumes that every class has as many queries, which real tasks don't. Here Tsallis entropies
    of order α replace Shannon's. They punish an uneven spread of answers less.

    Veilleux et al. 2021, "Realistic Evaluation of Transductive Few-Shot Learning".
    https://arxiv.org/abs/2204.11181
    """

    name = "alpha_tim"
    cite = "Veilleux et al. 2021, Realistic Evaluation of Transductive Few-Shot Learning"

    class Options(Tim.Options):
        alpha: float = Field(2.0, gt=1)
        """The order α of the Tsallis entropies. Near 1 they are Shannon's."""
        conditional_weight: NonNegativeFloat = 1.0
        """The weight μ of the conditional entropy H(Y|X) of the queries' predictions."""

    options: Options

    def entropy(self, probabilities: Tensor) -> Tensor:
        alpha = self.options.alpha
        return (1 - probabilities.pow(alpha).sum(1)) / (alpha - 1)
