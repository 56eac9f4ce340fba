"""Feature map reconstruction networks: FRN (Wertheimer et al. 2021)."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from fsl_core import Backbone, ClassCounts, Method, Support


class Frn(Method):
    """A class scores by how well ridge regression rebuilds a query's map from its shots' maps.

    A class is the pool of local features in its shots' feature maps. Ridge regression rebuilds each
    location of a query's map from that pool, in closed form. The class that rebuilds it with the
    least error wins.

    Wertheimer et al. 2021, "Few-Shot Classification with Feature Map Reconstruction Networks".
    https://arxiv.org/abs/2012.01506
    """

    name = "frn"
    cite = (
        "Wertheimer et al. 2021, Few-Shot Classification with Feature Map Reconstruction Networks"
    )

    def __init__(self, options: Any, backbone: Backbone, counts: ClassCounts) -> None:
        super().__init__(options, backbone, counts)
        self.log_ridge = nn.Parameter(torch.zeros(()))
        self.log_gain = nn.Parameter(torch.zeros(()))
        self.log_scale = nn.Parameter(torch.zeros(()))

    def encode(self, images: Tensor) -> Tensor:
        """Local features [B,R,D], for the R places of the map."""
        maps = self.backbone.feature_map(images)
        return maps.flatten(2).mT / math.sqrt(maps.shape[1])

    def adapt(self, support: Support) -> tuple[Tensor, Tensor]:
        """Each class's pool S, and ρ·(SSᵀ + λI)⁻¹S. Both are [T,N,KR,D]."""
        pool = (support.features * support.mask[..., None, None]).flatten(2, 3)
        places, width = support.features.shape[3:]
        ridge = support.mask.sum(2) * places / width * self.log_ridge.exp() + 1e-6
        identity = torch.eye(pool.shape[2], dtype=pool.dtype, device=pool.device)
        gram = pool @ pool.mT + ridge[..., None, None] * identity
        return pool, self.log_gain.exp() * torch.linalg.solve(gram, pool)

    def score(self, state: tuple[Tensor, Tensor], query: Tensor) -> Tensor:
        """‖q − wS‖² is expanded, so that no rebuilt map [T,N,QR,D] is ever held."""
        (pool, solved), local = state, query.flatten(1, 2)
        weights, products = (torch.einsum("tqd,tnkd->tnqk", local, each) for each in (solved, pool))
        errors = (weights * (weights @ (pool @ pool.mT) - 2 * products)).sum(-1).mT
        errors = errors + local.square().sum(-1, keepdim=True)
        found: Tensor = -self.log_scale.exp() * errors.unflatten(1, (-1, query.shape[2])).mean(2)
        return found
