"""ResNets with a 3×3 stem and three stages, as He et al. 2016 made them for small images."""

from typing import Any

from timm.models.resnet import BasicBlock, downsample_conv
from torch import Tensor, nn

from fsl_core import Backbone
from fsl_plugins.backbones.registration import Network, register_in_timm
from fsl_plugins.backbones.timm_model import TimmBackbone


class SmallResNet(Network):
    """A stem, and stages of `depth` blocks. A stage that widens the map also halves its side."""

    stem_width: int
    widths: tuple[int, ...]
    depth: int

    def __init__(self, in_chans: int = 3, num_classes: int = 0, last_relu: bool = True) -> None:
        super().__init__()
        inputs = self.stem_width
        stem = nn.Conv2d(in_chans, inputs, 3, padding=1, bias=False)
        self.stem = nn.Sequential(stem, nn.BatchNorm2d(inputs), nn.ReLU(inplace=True))
        self.stages = nn.Sequential()
        for width in self.widths:
            shortcut = None if width == inputs else downsample_conv(inputs, width, 1, 2)
            blocks = [BasicBlock(inputs, width, width // inputs, shortcut)]
            blocks += [BasicBlock(width, width) for _ in range(self.depth - 1)]
            self.stages.append(nn.Sequential(*blocks))
            inputs = width
        if not last_relu:
            blocks[-1].act2 = nn.Identity()
        self.add_head(inputs, num_classes)

    def forward_features(self, images: Tensor) -> Tensor:
        maps: Tensor = self.stages(self.stem(images))
        return maps


@register_in_timm("resnet20")
class ResNet20Network(SmallResNet):
    stem_width, widths, depth = 16, (16, 32, 64), 3


@register_in_timm("castle_resnet")
class CastleResNetNetwork(SmallResNet):
    stem_width, widths, depth = 80, (160, 320, 640), 4


class ResNet20(TimmBackbone):
    """A stem and three stages of three blocks, for 32-pixel images: 64 features.

    Class-incremental papers train it from scratch on CIFAR-100.
    """

    name = "resnet20"

    class Options(Backbone.Options):
        last_relu: bool = True
        """False lets features be negative, as a cosine classifier wants."""

    def list_blocks(self) -> list[nn.Module]:
        return [self.net.stem, *self.net.stages]


class CastleResNet(TimmBackbone):
    """The CASTLE paper's own ResNet: a stem, three stages of four blocks, and 640 features.

    The paper's A.2 describes it, and its tables call it ResNet-12.
    """

    name = "castle_resnet"

    def list_blocks(self) -> list[nn.Module]:
        return [self.net.stem, *self.net.stages]

    @classmethod
    def recipe_defaults(cls, options: Any) -> dict[str, Any]:
        return {"preprocess": {"size": 80}}
