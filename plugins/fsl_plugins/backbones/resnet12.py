"""ResNet-12 (Oreshkin et al. 2018), with the widths and DropBlock of Lee et al. 2019.

Tensors are named as in the public FEAT checkpoints.
"""

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from fsl_core import Backbone
from fsl_plugins.backbones.registration import Network, register_in_timm
from fsl_plugins.backbones.timm_model import TimmBackbone
from fsl_plugins.backbones.winograd import Conv3x3

WIDTHS = (64, 160, 320, 640)
SLOPE = 0.1


class DropBlock(nn.Module):
    """Drops squares of each map (Ghiasi et al. 2018), at a rate that rises from 0 over `steps`."""

    num_batches_tracked: Tensor

    def __init__(self, rate: float, steps: int, size: int = 5) -> None:
        super().__init__()
        self.rate, self.steps, self.size = rate, steps, size
        self.register_buffer("num_batches_tracked", torch.tensor(0))

    def forward(self, maps: Tensor) -> Tensor:
        if not self.training:
            return maps
        self.num_batches_tracked += 1
        rate = self.rate * (self.num_batches_tracked / self.steps).clamp(max=1)
        batch, channels, height, width = maps.shape
        size = min(self.size, height, width)
        shape = batch, channels, height - size + 1, width - size + 1
        corners = torch.rand(shape, device=maps.device)
        chance = rate * height * width / (size**2 * corners[0, 0].numel())
        kept = 1 - F.max_pool2d(F.pad((corners < chance).float(), [size - 1] * 4), size, stride=1)
        return maps * (kept / kept.mean().clamp(min=1e-6)).to(maps.dtype)


class Block(nn.Module):
    def __init__(self, inputs: int, width: int, drop: nn.Module, last_relu: bool) -> None:
        super().__init__()
        self.conv1, self.bn1 = Conv3x3(inputs, width), nn.BatchNorm2d(width)
        self.conv2, self.bn2 = Conv3x3(width, width), nn.BatchNorm2d(width)
        self.conv3, self.bn3 = Conv3x3(width, width), nn.BatchNorm2d(width)
        self.downsample = nn.Sequential(
            nn.Conv2d(inputs, width, 1, bias=False), nn.BatchNorm2d(width)
        )
        self.drop, self.last_relu = drop, last_relu

    def forward(self, maps: Tensor) -> Tensor:
        out = F.leaky_relu_(self.bn1(self.conv1(maps)), SLOPE)
        out = F.leaky_relu_(self.bn2(self.conv2(out)), SLOPE)
        # Pooling before the activation gives the same result from a quarter of the work.
        out = F.max_pool2d(self.bn3(self.conv3(out)) + self.downsample(maps), 2)
        dropped: Tensor = self.drop(F.leaky_relu(out, SLOPE) if self.last_relu else out)
        return dropped


@register_in_timm("resnet12")
class ResNet12Network(Network):
    def __init__(
        self,
        in_chans: int = 3,
        num_classes: int = 0,
        dropout: float = 0.1,
        drop_block: float = 0.0,
        drop_block_steps: int = 40_000,
        last_relu: bool = True,
    ) -> None:
        super().__init__()
        for index, (inputs, width) in enumerate(zip((in_chans, *WIDTHS), WIDTHS, strict=False), 1):
            in_blocks = drop_block and index > 2
            drop = DropBlock(drop_block, drop_block_steps) if in_blocks else nn.Dropout(dropout)
            block = Block(inputs, width, drop, index < 4 or last_relu)
            self.add_module(f"layer{index}", nn.Sequential(block))
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight, mode="fan_out", nonlinearity="leaky_relu")
        self.add_head(WIDTHS[-1], num_classes)

    def forward_features(self, images: Tensor) -> Tensor:
        for index in range(1, 5):
            images = self.get_submodule(f"layer{index}")(images)
        return images


class ResNet12(TimmBackbone):
    """The few-shot literature's ResNet-12: four blocks, 64 to 640 wide, and 640 features."""

    name = "resnet12"

    class Options(Backbone.Options):
        dropout: float = Field(0.1, ge=0, lt=1)
        """The dropout rate after each block that has no DropBlock."""
        drop_block: float = Field(0.0, ge=0, lt=1)
        """The final rate of DropBlock after blocks 3 and 4. CASTLE's released code has 0.1."""
        drop_block_steps: PositiveInt = 40_000
        """The number of steps over which DropBlock's rate rises from 0."""
        last_relu: bool = True
        """False lets features be negative, as DFSL's cosine classifier wants."""
