"""Fine-tuning a cosine classifier on the shots: Baseline++ of Chen et al. 2019."""

from pydantic import PositiveFloat
from torch import Tensor

from fsl_core import Support, ops
from fsl_plugins.methods.common.centred_features import CentredFeatures
from fsl_plugins.methods.common.descent import Descent, descend, shot_loss


class Finetune(CentredFeatures):
    """A cosine classifier that descends the shots' cross-entropy, on a frozen backbone.

    The pre-trained backbone stays frozen. Each task gets a new cosine classifier, which starts at
    the class means. Gradient steps on the shots' cross-entropy then improve it.

    Chen et al. 2019, "A Closer Look at Few-shot Classification".
    https://arxiv.org/abs/1904.04232
    This is the paper's Baseline++, on centred features.
    """

    name = "finetune"
    cite = "Chen et al. 2019, A Closer Look at Few-shot Classification"
    search_space = {
        "method.lr": {"low": 0.0001, "high": 0.1, "log": True},
        "method.scale": {"low": 2, "high": 50, "log": True},
    }

    class Options(Descent, CentredFeatures.Options):
        lr: PositiveFloat = 0.0025
        """The learning rate times √D, so that one value suits features of any width."""

    options: Options

    def adapt(self, support: Support) -> Tensor:
        """Weights [T,N,D]."""
        shots, labels = self.transform(support.features), support.one_hot()
        start, inputs = support.mean(shots), shots.flatten(1, 2)
        return descend(start, inputs, lambda logits: shot_loss(logits, labels), self.options)

    def score(self, state: Tensor, query: Tensor) -> Tensor:
        return self.options.scale * self.transform(query) @ ops.unit(state).mT
