"""What our own networks need in order to be timm models."""

from collections.abc import Callable
from typing import Any, TypeVar

from timm.models import build_model_with_cfg, register_model
from torch import Tensor, nn

N = TypeVar("N", bound="Network")
CONFIG = {"input_size": (3, 84, 84), "crop_pct": 1.0, "num_classes": 0, "classifier": "fc"}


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


def register_in_timm(name: str) -> Callable[[type[N]], type[N]]:
    """Return a class decorator after which `timm.create_model(name)` builds that network."""

    def register(network: type[N]) -> type[N]:
        def create(pretrained: bool = False, **arguments: Any) -> nn.Module:
            arguments["pretrained_cfg"] = arguments.get("pretrained_cfg") or dict(CONFIG)
            return build_model_with_cfg(network, name, pretrained, **arguments)

        create.__name__ = name
        register_model(create)
        return network

    return register
