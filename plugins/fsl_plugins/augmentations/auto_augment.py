"""AutoAugment (Cubuk et al. 2019)."""

from typing import Literal

import torch
from pydantic import PositiveInt
from torch import Tensor

from fsl_core import Augmentation


class AutoAugment(Augmentation):
    """Applies pairs of distortions, from a policy that a search found for a data set."""

    name = "auto_augment"

    class Options(Augmentation.Options):
        policy: Literal["cifar10", "imagenet", "svhn"] = "cifar10"
        """The data set whose policy is used."""
        group: PositiveInt = 8
        """Images that share a draw from the policy, since a call for each would be slow."""

    options: Options

    def apply(self, images: Tensor) -> Tensor:
        from torchvision.transforms import v2  # which takes a second to import

        distort = v2.AutoAugment(v2.AutoAugmentPolicy(self.options.policy))
        return torch.cat([distort(group) for group in images.split(self.options.group)])
