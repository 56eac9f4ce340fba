"""Adaptive posterior learning: APL (Ramalho and Garnelo 2019)."""

import math
from typing import NamedTuple

import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from fsl_core import Backbone, Batch, ClassCounts, Method, Support, ops

LABEL_WIDTH, HEADS = 32, 2


class Memory(NamedTuple):
    keys: Tensor
    """[T,M,D]"""
    labels: Tensor
    """[T,M,N], one-hot. An empty slot has none."""

    def extended(self, keys: Tensor, labels: Tensor) -> "Memory":
        return Memory(torch.cat([self.keys, keys], 1), torch.cat([self.labels, labels], 1))


class Apl(Method):
    """A decoder attends over a query's nearest memories. Only what surprised it is remembered.

    Labelled images are written to a memory, in training only if the model predicted them badly. A
    query recalls its nearest memories. A decoder attends over those and their labels, and gives the
    query's class.

    Ramalho and Garnelo 2019, "Adaptive Posterior Learning: Few-Shot Learning with a Surprise-Based
    Memory Module".
    https://arxiv.org/abs/1902.02527
    """

    name = "apl"
    cite = (
        "Ramalho and Garnelo 2019, Adaptive Posterior Learning: Few-Shot Learning with a "
        "Surprise-Based Memory Module"
    )
    works_untrained = True  # as the nearest neighbour's rule
    # No gradient passes through the distances, so training the encoder can spoil its neighbours.
    stages = {
        "meta": {"freeze": ["backbone"], "sampler": {"name": "streams", "ways": 20, "queries": 5}}
    }
    search_space = Method.search_space | {
        "method.surprise": {"low": 0.2, "high": 2, "log": True},
    }

    class Options(Method.Options):
        neighbours: PositiveInt = 5
        """How many nearest neighbours a query recalls from the memory."""
        width: int = Field(128, gt=0, multiple_of=HEADS)
        """The decoder's hidden width. The paper's is 512."""
        depth: PositiveInt = 5
        """The number of self-attention blocks in the decoder."""
        surprise: NonNegativeFloat = 0.75
        """An image is remembered if its cross-entropy is over this times ln N."""
        arrivals: PositiveInt = 32
        """How many of a training stream's images are predicted between two memory writes."""
        mask_unrecalled: bool = True
        """In tests, never answer a class that wasn't recalled, as training streams teach it to."""

    options: Options

    def __init__(self, options: Options, backbone: Backbone, counts: ClassCounts) -> None:
        super().__init__(options, backbone, counts)
        self.label = nn.Embedding(options.neighbours, LABEL_WIDTH)
        self.join = nn.Linear(2 * backbone.dim + LABEL_WIDTH + 1, options.width)
        self.blocks = nn.ModuleList(_Block(options.width) for _ in range(options.depth))
        self.answer = nn.Linear(options.width, options.neighbours + 1)
        nn.init.zeros_(self.answer.weight)  # so the decoder starts as the nearest neighbour's rule
        self.answer.bias.data = -torch.arange(options.neighbours + 1.0)

    def encode(self, images: Tensor) -> Tensor:
        return F.layer_norm(super().encode(images), [self.backbone.dim])

    def adapt(self, support: Support) -> Memory:
        """In a few-shot task every shot is written. Empty slots let any query recall enough."""
        empty = (0, 0, 0, self.options.neighbours)
        return Memory(F.pad(support.flat()[0].detach(), empty), F.pad(support.one_hot(), empty))

    def score(self, state: Memory, query: Tensor) -> Tensor:
        """In a test task every class is in memory, so "none of those recalled" is no answer."""
        logits, absent = self._decode(state, query)
        if self.training or not self.options.mask_unrecalled:
            return logits
        # Just under the recalled ones, and not at −∞, so that probabilities can be calibrated.
        ceiling = logits.masked_fill(absent, torch.inf).amin(2, keepdim=True) - 1
        return logits.minimum(ceiling).where(absent, logits)

    def _decode(self, state: Memory, query: Tensor) -> tuple[Tensor, Tensor]:
        """Return logits [T,Q,N], and which classes weren't recalled.

        A class is known to the decoder by the place of its nearest memory among those recalled.
        So no order or number of classes is learnt. The classes with no such memory share a logit.
        """
        count = self.options.neighbours
        distances = ops.squared_distance(query.detach(), state.keys)
        distances = distances.masked_fill(state.labels.sum(2)[:, None] == 0, torch.inf)
        distances, index = distances.topk(count, largest=False)
        task = torch.arange(len(query), device=query.device)[:, None, None]
        keys, labels = state.keys[task, index], state.labels[task, index]  # [T,Q,k,...]
        recalled = labels.sum(3) > 0
        weights = ops.masked_softmax(-distances, recalled)[..., None]
        places = (labels.cumsum(2) == 0).sum(2)  # [T,Q,N], and k for a class that isn't recalled
        own_places = (labels * places[:, :, None]).sum(3).long()
        parts = [keys, self.label(own_places), query[:, :, None].expand_as(keys), weights]
        hidden = self.join(torch.cat(parts, 3))
        for block in self.blocks:
            hidden = block(hidden, recalled)
        logits: Tensor = self.answer((weights * hidden).sum(2)).gather(2, places)
        absent = places == count
        shared_by = absent.sum(2, keepdim=True).clamp(min=1).to(logits.dtype)
        return logits - absent * shared_by.log(), absent

    def loss(self, batch: Batch) -> Tensor:
        scores, _ = self.stream(self.adapt(batch.support), batch.query, batch.targets)
        return ops.cross_entropy(scores, batch.targets)

    def stream(self, memory: Memory, query: Tensor, targets: Tensor) -> tuple[Tensor, Memory]:
        """Predicts [T,Q,D] in turn and writes the surprises: scores [T,Q,N] and the last memory."""
        ways, size, scores = memory.labels.shape[2], self.options.arrivals, []
        labels = targets[..., None] == torch.arange(ways, device=targets.device)
        for keys, truth in zip(query.split(size, 1), labels.split(size, 1), strict=True):
            scores.append(self._decode(memory, keys)[0])
            surprising = -scores[-1].log_softmax(2) > self.options.surprise * math.log(ways)
            memory = memory.extended(keys.detach(), (truth & surprising).to(keys.dtype))
        return torch.cat(scores, 1), memory


class _Block(nn.Module):
    """Self-attention among a query's neighbours, and then a linear layer. Both are residual."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = nn.Sequential(nn.Linear(width, 3 * width), nn.LayerNorm(3 * width))
        self.rest = nn.Sequential(nn.ReLU(), nn.Linear(width, width), nn.LayerNorm(width))

    def forward(self, hidden: Tensor, recalled: Tensor) -> Tensor:
        """[T,Q,k,W], of which only the `recalled` [T,Q,k] are attended to."""
        asks, keys, values = self.heads(hidden).unflatten(3, (3, HEADS, -1)).movedim(2, 4).unbind(2)
        affinity = asks @ keys.mT / math.sqrt(keys.shape[-1])
        attention = ops.masked_softmax(affinity, recalled[:, :, None, None])
        hidden = hidden + (attention @ values).transpose(2, 3).flatten(3)
        result: Tensor = hidden + self.rest(hidden)
        return result
