"""What CASTLE and DFSL share: many-shot weights beside synthesized ones, under one softmax."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from fsl_core import Backbone, Choice, ClassCounts, Method, Support, Synthesis, Synthesizer, ops


class SynthesizingMethod(Method):
    """A method whose weights for new classes come from a synthesizer."""

    class Options(Method.Options):
        synthesizer: Choice[Synthesizer]

    def __init__(self, options: Any, backbone: Backbone, counts: ClassCounts) -> None:
        super().__init__(options, backbone, counts)
        self.head = self.new_head()
        self.synthesizer: Synthesizer = options.synthesizer.build(backbone.dim, counts.seen)
        if self.synthesizer.adapts_seen:
            self.seen_scores_depend_on_task = True

    def logits(self, query: Tensor, weights: Tensor) -> Tensor:
        """φ(x) · w/‖w‖: [...,Q,D], [...,C,D] → [...,Q,C]."""
        if self.training:  # where tasks share their queries, `@` would copy those for each
            return torch.einsum("...qd,...cd->...qc", query, ops.unit(weights))
        return query @ ops.unit(weights).mT

    def adapt(self, support: Support) -> Synthesis:
        visible = visible_classes(support, self.counts.seen)
        synthesis: Synthesis = self.synthesizer(support, self.head.weight, visible)
        return synthesis

    def score(self, state: Synthesis, query: Tensor) -> Tensor:
        return self.logits(query, state.weights)

    def score_seen(self, state: Synthesis, query: Tensor) -> Tensor:
        return self.logits(query, self.head.weight if state.seen is None else state.seen)

    def unified_loss(
        self, support: Support, query: Tensor, labels: Tensor, novel_share: float | None = None
    ) -> Tensor:
        """Cross-entropy over all seen classes, with each task's own scored by synthesized weights.

        T tasks may share their queries: `query` is [T or 1,Q,D], and `labels` [T or 1,Q]. The
        queries of a task's own classes have `novel_share` of the loss, or else their natural share.
        """
        state = self.adapt(support)
        seen, few_shot = self.score_seen(state, query), self.score(state, query)
        loss = partial(joint_cross_entropy, seen, few_shot, support.classes)
        if novel_share is None:
            return loss(labels) + state.loss
        is_novel = (labels[..., None] == support.classes[:, None]).any(-1)
        of_seen, of_novel = (loss(labels.where(group, -1)) for group in (~is_novel, is_novel))
        return of_seen.lerp(of_novel, novel_share) + state.loss


def visible_classes(support: Support, n_seen: int) -> Tensor:
    """[T,S]: false for the seen classes that play a task's novel ones."""
    seen = torch.arange(n_seen, device=support.classes.device)
    return (support.classes[..., None] != seen).all(1)


def joint_cross_entropy(seen: Tensor, few_shot: Tensor, classes: Tensor, labels: Tensor) -> Tensor:
    """Scores `few_shot` [T,Q,N] replace the columns `classes` [T,N] of `seen` [T or 1,Q,S]."""
    tasks, queries, _ = few_shot.shape
    joint = seen.expand(tasks, -1, -1).scatter(2, classes[:, None].expand_as(few_shot), few_shot)
    return ops.cross_entropy(joint, labels.expand(tasks, queries))
