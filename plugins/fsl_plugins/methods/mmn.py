"""After Memory Matching Networks (Cai et al. 2018). docs/reference/methods.md has the doubts."""

import math
from typing import NamedTuple

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from fsl_core import Backbone, ClassCounts, Method, Support, ops


class Context(NamedTuple):
    shots: Tensor
    """[T,N,K,D], each with what it read from the memory."""
    mask: Tensor
    """[T,N,K]"""
    gains: Tensor
    """[T,1,channels]: the predicted parameters of the queries' last layer."""


class Mmn(Method):
    """Shots are written to a memory, which then adapts the embeddings of shots and of queries.

    A task's shots are written to a memory, and each shot's feature gains what it reads there. LSTMs
    over that memory predict the parameters of a last layer for the queries. Queries are then
    matched with the shots.

    Cai et al. 2018, "Memory Matching Networks for One-Shot Image Recognition".
    https://arxiv.org/abs/1804.08281
    Only the paper's abstract was checked, so the equations may differ.
    """

    name = "mmn"
    cite = "Cai et al. 2018, Memory Matching Networks for One-Shot Image Recognition"
    stages = {"meta": {"sampler": {"name": "mixed_episodes", "tasks": 4, "shots": 5}}}

    class Options(Method.Options):
        width: PositiveInt = 512
        """The size of the memory's keys, and of the LSTMs that read them."""
        channels: PositiveInt = 64
        """How many parameters of the queries' last layer are predicted for each task."""

    options: Options

    def __init__(self, options: Options, backbone: Backbone, counts: ClassCounts) -> None:
        super().__init__(options, backbone, counts)
        dim, width, channels = backbone.dim, options.width, options.channels
        self.to_key = nn.Linear(dim, width, bias=False)
        self.from_memory = nn.Linear(width, dim, bias=False)
        self.readers = nn.ModuleList(nn.LSTM(width, width, batch_first=True) for _ in range(2))
        self.to_gains = nn.Linear(width, channels)
        self.into_channels = nn.Linear(dim, channels, bias=False)
        self.from_channels = nn.Linear(channels, dim, bias=False)

    def adapt(self, support: Support) -> Context:
        """Shots are written in order of length, so that the order of classes can't matter."""
        shots, targets, mask = support.flat()
        keys = self.to_key(shots)
        order = shots.norm(dim=2).masked_fill(~mask, torch.inf).argsort(1)
        in_order = keys.take_along_dim(order[..., None], 1)
        memory, used = written(in_order, targets[order], mask.gather(1, order))
        recalled = ops.masked_softmax(keys @ memory.mT, used[:, None]) @ memory
        shots = (shots + self.from_memory(recalled)).view_as(support.features)
        return Context(shots, support.mask, self.to_gains(self._summary(memory, used)))

    def score(self, state: Context, query: Tensor) -> Tensor:
        """A class's best match or, in training, the logarithm of its sum under the softmax."""
        query = query + self.from_channels(state.gains * self.into_channels(query))
        matches = torch.einsum("tqd,tnkd->tqnk", query, state.shots) / math.sqrt(query.shape[2])
        matches = matches.masked_fill(~state.mask[:, None], -torch.inf)
        return matches.logsumexp(3) if self.training else matches.amax(3)

    def _summary(self, memory: Tensor, used: Tensor) -> Tensor:
        """[T,1,W]: the summed last states of LSTMs that read the used slots, one each way."""
        slots = torch.arange(used.shape[1], device=used.device)
        last, states = used.sum(1)[:, None, None] - 1, []
        for reader, rank in zip(self.readers, (slots, -slots), strict=True):
            order = rank.where(used, len(slots)).argsort(1)[..., None]
            states.append(reader(memory.take_along_dim(order, 1))[0].take_along_dim(last, 1))
        summary: Tensor = states[0] + states[1]
        return summary


def written(keys: Tensor, labels: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """The memory [T,M,W] after keys [T,M,W] were written in turn, and the slots in use [T,M].

    A key joins its nearest slot if that has its label, and otherwise opens slot m, its own.
    """
    slots = torch.arange(keys.shape[1], device=keys.device)
    memory, used = torch.zeros_like(keys), torch.zeros_like(mask)
    for own, key in enumerate(keys.split(1, 1)):
        nearest = (memory * key).sum(2).masked_fill(~used, -torch.inf).argmax(1, keepdim=True)
        joins = used.gather(1, nearest) & (labels.gather(1, nearest) == labels[:, own, None])
        slot = nearest.where(joins, own)
        changed = (slots == slot) & mask[:, own, None]
        merged = ops.unit(memory.take_along_dim(slot[..., None], 1) + key)
        memory, used = merged.where(changed[..., None], memory), used | changed
    return memory, used
