"""Any timm model as a backbone."""

import math
from typing import Any, Self

import timm
from timm.layers import resample_abs_pos_embed
from timm.models import get_pretrained_cfg
from torch import Tensor, nn

from fsl_core import Backbone, Preprocess, UserError, added
from fsl_plugins.backbones import hub


class TimmBackbone(Backbone):
    """A backbone that timm builds by our `name`, without its classification head."""

    def __init__(self, options: Any, preprocess: Preprocess) -> None:
        super().__init__(options, preprocess)
        self.net: Any = self.create()

    def arguments(self) -> dict[str, Any]:
        """For the model's constructor. By default, the options that the subclass adds."""
        return self.options.model_dump(exclude=set(Backbone.Options.model_fields))

    def create(self, pretrained: bool = False) -> nn.Module:
        return timm.create_model(
            _timm_name(self.name),
            pretrained,
            num_classes=0,
            in_chans=self.preprocess.channels,
            **self.arguments(),
        )

    def network(self) -> nn.Module:
        return self.net  # type: ignore[no-any-return]

    def list_blocks(self) -> list[nn.Module]:
        """Those that timm takes features from: a CNN's stages, or a transformer's blocks."""
        names = [level["module"] for level in getattr(self.net, "feature_info", ())]
        return [self.net.get_submodule(name) for name in names if name] or super().list_blocks()

    def forward(self, images: Tensor) -> Tensor:
        features: Tensor = self.net(images)
        return features

    def feature_map(self, images: Tensor) -> Tensor:
        maps: Tensor = self.net.forward_features(images)
        if maps.ndim == 4 and getattr(self.net, "output_fmt", "NCHW") == "NCHW":
            return maps
        return super().feature_map(images)


class TimmModel(TimmBackbone):
    """Any timm model: give its name, such as `resnet18.a1_in1k` or `timm/…`, as the backbone."""

    name = "timm"

    class Options(Backbone.Options):
        pretrained: bool = False
        """Download the published weights, and use their input size and normalisation."""
        patch_tokens: bool = added(False)
        """Give a transformer's tokens as its feature map, not 1×1. A recipe turns it on for one."""

    options: Options

    @classmethod
    def variant(cls, name: str) -> type[Self] | None:
        if not _config(name):
            return None
        options = cls.Options if _timm_name(name) == name else Published
        return type(cls.__name__, (cls,), {"name": name, "Options": options})

    @classmethod
    def is_pretrained(cls, options: Options) -> bool:
        return options.pretrained

    @classmethod
    def recipe_defaults(cls, options: Options) -> dict[str, Any]:
        if not (config := _config(cls.name)):
            return {}
        own = {"name": cls.name, "patch_tokens": True}
        defaults: dict[str, Any] = {"backbone": own} if config.fixed_input_size else {}
        if not options.pretrained:
            return defaults
        return defaults | {"preprocess": hub.timm_preprocess(config.to_dict())}

    def feature_map(self, images: Tensor) -> Tensor:
        if not self.options.patch_tokens:
            return super().feature_map(images)
        maps: Tensor = self.net.forward_features(images)
        if maps.ndim == 3:  # [B,tokens,D]: the patches, after any class and register tokens
            side = math.isqrt(maps.shape[1] - getattr(self.net, "num_prefix_tokens", 0))
            return maps[:, -(side**2) :].reshape(-1, side, side, maps.shape[2]).permute(0, 3, 1, 2)
        channels_last = getattr(self.net, "output_fmt", "NCHW") == "NHWC"
        return maps.permute(0, 3, 1, 2) if channels_last else maps

    def arguments(self) -> dict[str, Any]:
        if not (config := _config(self.name)):
            raise UserError("name the timm model itself, as in backbone.name=resnet18.a1_in1k.")
        return {"img_size": self.preprocess.size} if config.fixed_input_size else {}

    def create(self, pretrained: bool = False) -> nn.Module:
        network, size = super().create(pretrained), self.preprocess.size
        patch = getattr(getattr(network, "patch_embed", None), "patch_size", None)
        # Some were trained with the edge dropped, as SigLIP's 384 px in patches of 14.
        if isinstance(patch, tuple) and size != _config(self.name).input_size[1]:
            check_patches(self.name, size, patch[0])
        return network

    def adapted(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """A transformer's positions may be for another input size."""
        given, own = weights.get("pos_embed"), getattr(self.net, "pos_embed", None)
        if not (isinstance(own, Tensor) and given is not None and given.ndim == own.ndim == 3):
            return weights
        prefix = own.shape[1] - (side := math.isqrt(own.shape[1])) ** 2
        if math.isqrt(given.shape[1]) ** 2 + prefix != given.shape[1]:
            return weights
        positions = resample_abs_pos_embed(given, [side, side], num_prefix_tokens=prefix)
        return weights | {"pos_embed": positions}

    def load_pretrained(self) -> None:
        if not self.options.pretrained:
            return
        try:
            self.net = self.create(pretrained=True)
        except Exception as error:  # the hub's client raises many kinds
            raise UserError(
                f"can't get pretrained weights for {self.name}: {str(error).splitlines()[0]} "
                "Offline, give a file as backbone.weights."
            ) from error


class Published(TimmModel.Options):
    pretrained: bool = True
    """Download the published weights, which a name on the Hub asks for."""


def check_patches(name: str, size: int, patch: int) -> None:
    if size % patch:
        raise UserError(
            f"{name} cuts images into {patch}-pixel patches, and would drop the edge of "
            f"{size}×{size} ones. Set preprocess.size={-(-size // patch) * patch}."
        )


def _timm_name(name: str) -> str:
    """`resnet18.a1_in1k`, also for `timm/resnet18.a1_in1k` and `hf-hub:timm/resnet18.a1_in1k`."""
    return hub.repository(name).removeprefix("timm/")


def _config(name: str) -> Any:
    name = _timm_name(name)
    try:
        return get_pretrained_cfg(name) if timm.is_model(name) else None
    except RuntimeError:  # an unknown tag after the dot
        return None
