"""The ResNet of the CASTLE paper's A.2, which its tables call ResNet-12."""

from typing import Any

from timm.models import register_model
from timm.models.resnet import BasicBlock, downsample_conv
from torch import Tensor, nn

from fsl_plugins.backbones.registration import Network, build
from fsl_plugins.backbones.timm_model import TimmBackbone


class CastleResNetNetwork(Network):
    def __init__(self, in_chans: int = 3, num_classes: int = 0) -> None:
        super().__init__()
        stem = nn.Conv2d(in_chans, 80, 3, padding=1, bias=False)
        self.stem = nn.Sequential(stem, nn.BatchNorm2d(80), nn.ReLU(inplace=True))
        self.stages = nn.Sequential()
        for width in (160, 320, 640):
            first = BasicBlock(width // 2, width, 2, downsample_conv(width // 2, width, 1, 2))
            self.stages.append(nn.Sequential(first, *(BasicBlock(width, width) for _ in range(3))))
        self.add_head(640, num_classes)

    def forward_features(self, images: Tensor) -> Tensor:
        maps: Tensor = self.stages(self.stem(images))
        return maps


@register_model
def castle_resnet(pretrained: bool = False, **arguments: Any) -> nn.Module:
    return build(CastleResNetNetwork, "castle_resnet", pretrained, arguments)


class CastleResNet(TimmBackbone):
    """The CASTLE paper's own ResNet: a stem, three stages of four blocks, and 640 features."""

    name = "castle_resnet"

    def list_blocks(self) -> list[nn.Module]:
        return [self.net.stem, *self.net.stages]

    @classmethod
    def recipe_defaults(cls, options: Any) -> dict[str, Any]:
        return {"preprocess": {"size": 80}}
