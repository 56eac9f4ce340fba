"""What the methods that learn from a task's unlabelled queries have in common."""

from abc import abstractmethod
from dataclasses import replace

from torch import Tensor

from fsl_core import Support, Tags, ops
from fsl_plugins.methods.common.centred_features import CentredFeatures


class Transductive(CentredFeatures):
    """The state is the support set itself, since nothing can be learned before the queries come."""

    tags = Tags(transductive=True)

    class Options(CentredFeatures.Options):
        task_centring: bool = False
        """Centre each task's features on the mean of its own shots and queries."""

    options: Options

    @abstractmethod
    def infer(self, support: Support, query: Tensor) -> Tensor:
        """Unit shots, and unit queries [T,Q,D] → scores [T,Q,N]."""

    def adapt(self, support: Support) -> Support:
        return Support.padded(self.transform(support.features), support.mask, support.classes)

    def score(self, state: Support, query: Tensor) -> Tensor:
        return self.infer(*self.task(state, query))

    def task(self, support: Support, query: Tensor) -> tuple[Support, Tensor]:
        """Both as `infer` takes them."""
        query = self.transform(query)
        if not self.options.task_centring:
            return support, query
        images = support.mask.sum((1, 2))[:, None, None] + query.shape[1]
        centre = (support.features.sum((1, 2)) + query.sum(1))[:, None] / images
        shots = ops.unit(support.features - centre[:, None]) * support.mask[..., None]
        return replace(support, features=shots), ops.unit(query - centre)


def weighted_means(support: Support, query: Tensor, shares: Tensor) -> Tensor:
    """[T,N,D]: each class's mean of its shots, and of the queries by their `shares` [T,Q,N]."""
    weight = support.mask.sum(2) + shares.sum(1)
    return (support.features.sum(2) + shares.mT @ query) / weight[..., None]
