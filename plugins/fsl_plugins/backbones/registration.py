"""What our own networks need in order to be timm models."""

from typing import Any

from timm.models import build_model_with_cfg
from torch import Tensor, nn


class Network(nn.Module):
    """`forward_features` gives a map [B,C,h,w], `pool` a vector, and `fc` class scores."""

    def add_head(self, features: int, num_classes: int) -> None:
        self.num_features = self.head_hidden_size = features
        self.num_classes = num_classes
        self.fc = nn.Linear(features, num_classes, bias=False) if num_classes else nn.Identity()

    def forward_features(self, images: Tensor) -> Tensor:
        raise NotImplementedError

    def pool(self, maps: Tensor) -> Tensor:
        return maps.mean((2, 3))

    def forward(self, images: Tensor) -> Tensor:
        output: Tensor = self.fc(self.pool(self.forward_features(images)))
        return output


def build(network: type[Network], name: str, pretrained: bool, arguments: Any) -> nn.Module:
    arguments["pretrained_cfg"] = arguments.get("pretrained_cfg") or {
        "input_size": (3, 84, 84),
        "crop_pct": 1.0,
        "num_classes": 0,
        "classifier": "fc",
    }
    return build_model_with_cfg(network, name, pretrained, **arguments)
