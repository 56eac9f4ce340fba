"""Conv-4 (Vinyals et al. 2016)."""

from typing import Any

from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from fsl_core import Backbone
from fsl_plugins.backbones.registration import Network, register_in_timm
from fsl_plugins.backbones.timm_model import TimmBackbone


@register_in_timm("conv4")
class Conv4Network(Network):
    def __init__(
        self,
        in_chans: int = 3,
        num_classes: int = 0,
        img_size: int = 84,
        width: int = 64,
        pools: int = 4,
        last_relu: bool = True,
        unpadded: int = 0,
    ) -> None:
        super().__init__()
        self.blocks, self.side = nn.Sequential(), img_size
        for index, inputs in enumerate((in_chans, width, width, width)):
            # Pooling before the ReLU gives the same result from a quarter of the work.
            block = nn.Sequential(
                nn.Conv2d(inputs, width, 3, padding=int(index >= unpadded), bias=False),
                nn.BatchNorm2d(width),
                nn.MaxPool2d(2) if index < pools else nn.Identity(),
                nn.ReLU(inplace=True) if index < 3 or last_relu else nn.Identity(),
            )
            self.blocks.append(block)
            self.side = (self.side - 2 * (index < unpadded)) >> (index < pools)
        self.add_head(width * self.side**2, num_classes)

    def forward_features(self, images: Tensor) -> Tensor:
        maps: Tensor = self.blocks(images)
        return maps

    def pool(self, maps: Tensor) -> Tensor:
        """An image of another size gives as many features."""
        if maps.shape[-1] != self.side:
            maps = F.adaptive_avg_pool2d(maps, self.side)
        return maps.flatten(1)


class Conv4(TimmBackbone):
    """Four convolution blocks, flattened: 64 features at 28 px, and 1,600 at 84 px."""

    name = "conv4"

    class Options(Backbone.Options):
        width: PositiveInt = 64
        """Channels in each block."""
        pools: int = Field(4, ge=0, le=4)
        """How many blocks, from the first, halve the map. RelationNet keeps a larger one."""
        last_relu: bool = True
        """False lets features be negative, as DFSL's cosine classifier wants."""

    def list_blocks(self) -> list[nn.Module]:
        return list(self.net.blocks)

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"img_size": self.preprocess.size}


@register_in_timm("relationnet_conv4")
class RelationNetConv4Network(Conv4Network):
    def __init__(self, in_chans: int = 3, num_classes: int = 0, img_size: int = 84) -> None:
        super().__init__(in_chans, num_classes, img_size, pools=2, unpadded=2)


class RelationNetConv4(Conv4):
    """RelationNet's published Conv-4, whose first two blocks pool but don't pad: 19×19 at 84 px."""

    name = "relationnet_conv4"

    class Options(Backbone.Options):
        pass
