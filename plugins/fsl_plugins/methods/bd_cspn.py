"""Prototype rectification: BD-CSPN (Liu et al. 2020)."""

import torch
from pydantic import PositiveFloat
from torch import Tensor

from fsl_core import Support, ops
from fsl_plugins.methods.common.transductive import Transductive


class BdCspn(Transductive):
    """Each prototype is re-estimated once, from its shots and the queries that it wins.

    A mean of few shots is a biased prototype. The queries are shifted toward the shots, and each is
    given the class of its nearest prototype. Each prototype then becomes a weighted mean of its
    shots and of those queries.

    Liu et al. 2020, "Prototype Rectification for Few-Shot Learning".
    https://arxiv.org/abs/1911.10713
    """

    name = "bd_cspn"
    cite = "Liu et al. 2020, Prototype Rectification for Few-Shot Learning"
    search_space = {"method.scale": {"low": 0.5, "high": 30, "log": True}}

    class Options(Transductive.Options):
        scale: PositiveFloat = 1.0
        """The inverse temperature of the softmax that weights the images in a prototype."""

    options: Options

    def infer(self, support: Support, query: Tensor) -> Tensor:
        return query @ ops.unit(self.rectified(support, query)).mT

    def rectified(self, support: Support, query: Tensor) -> Tensor:
        """Prototypes [T,N,D], with the queries first shifted onto the shots' mean."""
        shots, labels = support.features.flatten(1, 2), support.one_hot()
        centre = shots.sum(1, keepdim=True) / support.mask.sum((1, 2))[:, None, None]
        query = query + (centre - query.mean(1, keepdim=True))
        prototypes = ops.unit(support.mean()).mT
        cosines = query @ prototypes / query.norm(dim=-1, keepdim=True).clamp(min=1e-12)
        won = cosines == cosines.amax(-1, keepdim=True)
        of_shots, of_queries = (
            members * torch.exp(self.options.scale * (each - 1))
            for members, each in ((labels, shots @ prototypes), (won, cosines))
        )
        total = of_shots.sum(1) + of_queries.sum(1)
        return (of_shots.mT @ shots + of_queries.mT @ query) / total[..., None].clamp(min=1e-30)
