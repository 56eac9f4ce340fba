"""The CIFAR ResNet of He et al. 2016, which class-incremental papers train from scratch."""

from typing import Any

from timm.models import register_model
from timm.models.resnet import BasicBlock, downsample_conv
from torch import Tensor, nn

from fsl_core import Backbone
from fsl_plugins.backbones.registration import Network, build
from fsl_plugins.backbones.timm_model import TimmBackbone


class ResNet20Network(Network):
    def __init__(self, in_chans: int = 3, num_classes: int = 0, last_relu: bool = True) -> None:
        super().__init__()
        stem = nn.Conv2d(in_chans, 16, 3, padding=1, bias=False)
        self.stem = nn.Sequential(stem, nn.BatchNorm2d(16), nn.ReLU(inplace=True))
        stages = [[BasicBlock(16, 16) for _ in range(3)]]
        for width in (32, 64):
            first = BasicBlock(width // 2, width, 2, downsample_conv(width // 2, width, 1, 2))
            stages.append([first, BasicBlock(width, width), BasicBlock(width, width)])
        if not last_relu:
            stages[-1][-1].act2 = nn.Identity()
        self.stages = nn.Sequential(*(nn.Sequential(*blocks) for blocks in stages))
        self.add_head(64, num_classes)

    def forward_features(self, images: Tensor) -> Tensor:
        maps: Tensor = self.stages(self.stem(images))
        return maps


@register_model
def resnet20(pretrained: bool = False, **arguments: Any) -> nn.Module:
    return build(ResNet20Network, "resnet20", pretrained, arguments)


class ResNet20(TimmBackbone):
    """A stem and three stages of three blocks, for 32-pixel images: 64 features."""

    name = "resnet20"

    class Options(Backbone.Options):
        last_relu: bool = True
        """False lets features be negative, as a cosine classifier wants."""

    def list_blocks(self) -> list[nn.Module]:
        return [self.net.stem, *self.net.stages]
