"""A plugin for one trial in tuning.sh: does CASTLE's dictionary help our best classifier?"""

import torch
from torch import nn

from fsl_core import Choice, Support, Synthesizer, hookimpl, named, ops
from fsl_plugins.methods.common.synthesizing import joint_cross_entropy, visible_classes
from fsl_plugins.methods.whitened_views import WhitenedViews

LENGTH = 15.0
"""About that of ResNet-12's features, so that the dictionary's settings carry over."""


class WhitenedDictionary(WhitenedViews):
    """Whitened views, with a synthesizer on each new class's mean."""

    name = "whitened_dictionary"
    stages = {"meta": {"sampler": {"name": "episodes"}}}

    class Options(WhitenedViews.Options):
        synthesizer: Choice[Synthesizer] = named("neural_dictionary", deviation=0.05)

    def __init__(self, options, backbone, counts):
        super().__init__(options, backbone, counts)
        self.synthesizer = options.synthesizer.build(backbone.dim, counts.seen)
        self.balance = nn.Parameter(torch.zeros(2))

    def begin(self, objective, examples):
        self.prepare(examples)

    def adapt(self, support):
        means = Support.of(LENGTH * ops.unit(super().adapt(support))[:, :, None], support.classes)
        visible = visible_classes(support, self.counts.seen)
        return self.synthesizer(means, self.seen_means, visible).weights

    def score(self, state, query):
        return self._logits(state, query) + self.balance[1]

    def score_seen(self, state, query):
        return self._logits(self.seen_means, query)

    def loss(self, batch):
        few_shot = self.score(self.adapt(batch.support), batch.query)
        seen = self.score_seen(None, batch.query)
        return joint_cross_entropy(seen, few_shot, batch.support.classes, batch.labels)

    def _logits(self, weights, query):
        return LENGTH * self.balance[0].exp() * super().score(weights, query)


@hookimpl
def fsl_components():
    return [WhitenedDictionary]
