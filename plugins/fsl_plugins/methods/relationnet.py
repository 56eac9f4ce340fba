"""Relation networks (Sung et al. 2018)."""

from collections.abc import Callable
from typing import Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from fsl_core import Backbone, Batch, ClassCounts, Support, UserError, ops
from fsl_plugins.methods.common.seen_means import SeenMeansMethod

MAX_NUMBERS_AT_ONCE = 2**23


class RelationNet(SeenMeansMethod):
    """A small network scores each pair of a class's feature map and a query's.

    A query's feature map is joined with each class's. A small network gives the pair a score
    between 0 and 1. So the measure of likeness is learned, with the backbone, on episodes.

    Sung et al. 2018, "Learning to Compare: Relation Network for Few-Shot Learning".
    https://arxiv.org/abs/1711.06025
    """

    name = "relationnet"
    cite = "Sung et al. 2018, Learning to Compare: Relation Network for Few-Shot Learning"
    search_space = SeenMeansMethod.search_space | {"method.loss": ["squared", "cross_entropy"]}

    class Options(SeenMeansMethod.Options):
        width: PositiveInt = 64
        """Channels in the relation module's two convolution blocks."""
        hidden: PositiveInt = 8
        """Units in the relation module's hidden layer."""
        padding: bool = True
        """False leaves the relation module unpadded, as in the published miniImageNet weights."""
        loss: Literal["squared", "cross_entropy"] = "squared"
        """The paper's squared error of sigmoids, or a softmax's, which learns in fewer episodes."""

    options: Options

    def __init__(self, options: Options, backbone: Backbone, counts: ClassCounts) -> None:
        super().__init__(options, backbone, counts)
        (channels, side, _), width = self.seen_means.shape[1:], options.width
        padding = int(options.padding)
        if (last_side := -(-side // 4) if padding else ((side - 2) // 2 - 2) // 2) < 1:
            raise UserError(
                f"method.padding=false needs maps of at least 10×10, and {backbone.name} gives "
                f"{side}×{side}. Use the backbone relationnet_conv4, at 84 px."
            )
        # A convolution of two concatenated maps is the sum of one of each, which pairs can share.
        self.from_class = nn.Conv2d(channels, width, 3, padding=padding, bias=False)
        self.from_query = nn.Conv2d(channels, width, 3, padding=padding, bias=False)
        self.relation = nn.Sequential(
            *_rest_of_block(width, options.padding),
            nn.Conv2d(width, width, 3, padding=padding, bias=False),
            *_rest_of_block(width, options.padding),
            nn.Flatten(),
            nn.Linear(width * last_side**2, options.hidden),
            nn.ReLU(),
            nn.Linear(options.hidden, 1),
        )

    def read_parts(
        self, parts: dict[str, Tensor], read: Callable[[dict[str, Tensor]], dict[str, Tensor]]
    ) -> dict[str, Tensor]:
        """Published code has one first convolution, of a class's map and then a query's."""
        halves = "from_class.weight", "from_query.weight"
        rest = {name: tensor for name, tensor in parts.items() if name not in halves}
        try:
            found = read({"from_both.weight": torch.cat([parts[n] for n in halves], 1)} | rest)
        except UserError as error:
            raise UserError(
                f"{error} The authors' miniImageNet files need backbone.name=relationnet_conv4 and "
                "method.padding=false."
            ) from error
        kernels = (each.contiguous() for each in found.pop("from_both.weight").chunk(2, 1))
        return dict(zip(halves, kernels, strict=True)) | found

    def encode(self, images: Tensor) -> Tensor:
        return self.backbone.feature_map(images)

    def adapt(self, support: Support) -> Tensor:
        """Each class's map [T,N,C,h,w]."""
        return support.mean()

    def score(self, state: Tensor, query: Tensor) -> Tensor:
        """Relation scores before their sigmoid, which would round the clearest to a tie."""
        classes = self.from_class(state.flatten(0, 1)).unflatten(0, state.shape[:2])
        queries = self.from_query(query.flatten(0, 1)).unflatten(0, query.shape[:2])
        # Training can't be split, since batch norm must see every pair.
        fit = max(MAX_NUMBERS_AT_ONCE // (len(query) * classes[0].numel()), 1)
        scores = []
        for part in queries.split(query.shape[1] if self.training else fit, 1):
            pairs = part[:, :, None] + classes[:, None]
            scores.append(self.relation(pairs.flatten(0, 2)).view(pairs.shape[:3]))
        return torch.cat(scores, 1)

    def score_seen(self, state: Tensor, query: Tensor) -> Tensor:
        return self.score(self.seen_means[None], query)

    def loss(self, batch: Batch) -> Tensor | dict[str, Tensor]:
        scores = self.score(self.adapt(batch.support), batch.query)
        if self.options.loss == "cross_entropy":
            return ops.cross_entropy(scores, batch.targets)
        relations = scores.sigmoid()
        matches = batch.labels[:, :, None] == batch.support.classes[:, None]
        return (relations - matches.to(relations.dtype)).square().mean()


def _rest_of_block(width: int, round_up: bool) -> list[nn.Module]:
    return [nn.BatchNorm2d(width), nn.MaxPool2d(2, ceil_mode=round_up), nn.ReLU()]
