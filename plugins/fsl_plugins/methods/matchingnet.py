"""Matching networks (Vinyals et al. 2016)."""

from typing import NamedTuple

import torch
from pydantic import NonNegativeInt
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from fsl_core import Backbone, ClassCounts, Support, ops
from fsl_plugins.methods.common.seen_means import SeenMeansMethod


class Memory(NamedTuple):
    keys: Tensor
    """[T,NK,D]"""
    support: Support


class MatchingNet(SeenMeansMethod):
    """A softmax over all shots of their scaled cosine to the query, summed by class.

    A query attends over all of a task's shots, by a softmax of their cosines with it. A class's
    probability is the attention that its shots get. The backbone is trained on episodes like the
    test's.

    Vinyals et al. 2016, "Matching Networks for One Shot Learning".
    https://arxiv.org/abs/1606.04080
    """

    name = "matchingnet"
    cite = "Vinyals et al. 2016, Matching Networks for One Shot Learning"

    class Options(SeenMeansMethod.Options):
        context_steps: NonNegativeInt = 0
        """The LSTM's steps for each query in full context embeddings (FCE). 0 turns them off."""

    options: Options

    def __init__(self, options: Options, backbone: Backbone, counts: ClassCounts) -> None:
        super().__init__(options, backbone, counts)
        self.scale = nn.Parameter(torch.tensor(16.0))
        if options.context_steps:
            dim = backbone.dim
            self.support_lstm = nn.LSTM(dim, dim, batch_first=True, bidirectional=True)
            self.query_lstm = nn.LSTMCell(2 * dim, dim)

    def adapt(self, support: Support) -> Memory:
        keys, _, mask = support.flat()
        return Memory(self._in_context(keys, mask) if self.options.context_steps else keys, support)

    def score(self, state: Memory, query: Tensor) -> Tensor:
        """The logarithm of each class's sum, before the softmax's division."""
        mask = state.support.mask
        if self.options.context_steps:
            query = self._read(query, state.keys, mask.flatten(1))
        cosines = ops.cosine(query, state.keys)
        affinity = self.scale * cosines.view(*query.shape[:2], *mask.shape[1:])
        return affinity.masked_fill(~mask[:, None], -torch.inf).logsumexp(-1)

    def score_seen(self, state: Memory, query: Tensor) -> Tensor:
        return self.scale * ops.cosine(query, self.seen_means)

    def score_all(self, state: Memory, query: Tensor) -> Tensor:
        """As in GCR's Table 3: one task, in which every class's mean is its only shot."""
        means = torch.cat([self.seen_means.expand(len(query), -1, -1), state.support.mean()], 1)
        return self.score(self.adapt(Support.of(means[:, :, None])), query)

    def _in_context(self, shots: Tensor, mask: Tensor) -> Tensor:
        """g(x, S) [T,NK,D]. The LSTM reads by length of feature, so class order can't matter."""
        order = shots.norm(dim=-1).masked_fill(~mask, torch.inf).argsort(1)[..., None]
        in_order, lengths = shots.take_along_dim(order, 1), mask.sum(1).cpu()
        packed, _ = self.support_lstm(pack_padded_sequence(in_order, lengths, True, False))
        read, _ = pad_packed_sequence(packed, True, total_length=mask.shape[1])
        forward, backward = read.take_along_dim(order.argsort(1), 1).chunk(2, -1)
        return shots + forward + backward

    def _read(self, query: Tensor, keys: Tensor, mask: Tensor) -> Tensor:
        """f(x, S) [T,Q,D]: an LSTM that attends over the shots."""
        hidden, cell = query, torch.zeros_like(query).flatten(0, 1)
        for _ in range(self.options.context_steps):
            recalled = ops.masked_softmax(hidden @ keys.mT, mask[:, None]) @ keys
            inputs = torch.cat([query, recalled], -1).flatten(0, 1)
            output, cell = self.query_lstm(inputs, (hidden.flatten(0, 1), cell))
            hidden = query + output.view_as(query)
        return hidden
