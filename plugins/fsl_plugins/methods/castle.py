"""CASTLE (Ye et al., Learning Classifier Synthesis for Generalized Few-Shot Learning)."""

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from fsl_core import (
    Backbone,
    Batch,
    Choice,
    ClassCounts,
    Support,
    Synthesis,
    Synthesizer,
    named,
)
from fsl_plugins.methods.common.synthesizing import SynthesizingMethod


class Castle(SynthesizingMethod):
    """Synthesized and many-shot classifiers, learned together under the unified objective.

    Each seen class keeps a weight vector that is learned from many images. A synthesizer makes a
    new class's vector from its shots, by default with a learned dictionary. In training some seen
    classes play new ones, and one softmax over all classes makes the two kinds of vector
    comparable.

    Ye et al. 2019, "Learning Classifier Synthesis for Generalized Few-Shot Learning".
    https://arxiv.org/abs/1906.02944
    """

    name = "castle"
    cite = "Ye et al. 2019, Learning Classifier Synthesis for Generalized Few-Shot Learning"
    stages = {
        "meta": {"sampler": {"name": "episodes", "ways": 24, "queries": 0, "seen_queries": 128}}
    }
    search_space = SynthesizingMethod.search_space | {
        "stages.meta.lr_scale.synthesizer": {"low": 0.01, "high": 10, "log": True},
        "method.novel_share": {"low": 0.05, "high": 0.95},
    }

    class Options(SynthesizingMethod.Options):
        synthesizer: Choice[Synthesizer] = named("neural_dictionary")
        """The synthesizer, which makes classifier weights for the new classes."""
        classifiers: PositiveInt = 64
        """Z: how many joint classifiers are sampled from each training episode."""
        ways: PositiveInt = 5
        """How many of an episode's classes play the novel ones in each joint classifier."""
        unified: bool = True
        """False trains on each episode's few-shot loss alone, as in the paper's Figure A9."""
        novel_share: float | None = Field(None, gt=0, lt=1)
        """The fake-novel queries' share of the loss. Null, as in the paper, is that of a batch."""
        balance: bool = False
        """Learn a scale for all scores, and a bias for the few-shot ones, as the part `balance`."""

    options: Options

    def __init__(self, options: Options, backbone: Backbone, counts: ClassCounts) -> None:
        super().__init__(options, backbone, counts)
        # The paper's dictionary starts with bases so small that it gives the prototypes.
        self.works_untrained = getattr(options.synthesizer.options, "form", None) == "paper"
        if options.balance:
            self.balance = nn.Parameter(torch.zeros(2))  # the scale's logarithm, and the bias

    def logits(self, query: Tensor, weights: Tensor) -> Tensor:
        logits = super().logits(query, weights)
        return logits * self.balance[0].exp() if self.options.balance else logits

    def score(self, state: Synthesis, query: Tensor) -> Tensor:
        scores = super().score(state, query)
        return scores + self.balance[1] if self.options.balance else scores

    def loss(self, batch: Batch) -> Tensor:
        """Multi-classifier learning: Eq. 7, averaged over Z subsets of the episode's classes."""
        if not self.options.unified:
            few_shot: Tensor = super().loss(batch)
            return few_shot
        support, losses = batch.support, []
        for task in range(len(batch.query)):
            order = torch.rand(self.options.classifiers, support.ways, device=batch.query.device)
            subsets = order.argsort(1)[:, : self.options.ways]
            # index_select, since the gradient of plain indexing is summed in no fixed order.
            features = support.features[task].index_select(0, subsets.flatten())
            classes = support.classes[task, subsets]
            fake_novel = Support.of(features.unflatten(0, subsets.shape), classes)
            query, labels = batch.query[task, None], batch.labels[task, None]
            losses.append(self.unified_loss(fake_novel, query, labels, self.options.novel_share))
        return torch.stack(losses).mean()
