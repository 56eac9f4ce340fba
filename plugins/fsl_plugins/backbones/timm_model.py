"""Any timm model as a backbone."""

import math
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any, Literal, Self

import timm
import torch
from timm.layers import resample_abs_pos_embed
from timm.models import get_pretrained_cfg
from torch import Tensor, nn

from fsl_core import Backbone, Preprocess, UserError
from fsl_plugins.backbones import hub
from fsl_plugins.backbones.hub_preprocess import timm_preprocess

SAFE_WEIGHTS = ("model.safetensors", "open_clip_model.safetensors")
"""The files that timm prefers to the one that a model's config names."""


class TimmBackbone(Backbone):
    """A backbone that timm builds by its `name`, without its classification head."""

    def __init__(self, options: Any, preprocess: Preprocess) -> None:
        super().__init__(options, preprocess)
        self.net: Any = self.create()

    def arguments(self) -> dict[str, Any]:
        """Return the network's arguments: by default, the options that the subclass adds."""
        return self.options.model_dump(exclude=set(Backbone.Options.model_fields))

    def create(self, pretrained: bool = False, **loading: Any) -> nn.Module:
        return timm.create_model(
            _timm_name(self.name),
            pretrained,
            num_classes=0,
            in_chans=self.preprocess.channels,
            **self.arguments(),
            **loading,
        )

    def network(self) -> nn.Module:
        return self.net  # type: ignore[no-any-return]

    def list_blocks(self) -> list[nn.Module]:
        """List the modules that timm takes features from: stages, or a transformer's blocks."""
        names = [level["module"] for level in getattr(self.net, "feature_info", ())]
        return [self.net.get_submodule(name) for name in names if name] or super().list_blocks()

    def forward(self, images: Tensor) -> Tensor:
        features: Tensor = self.net(images)
        return features

    def feature_map(self, images: Tensor) -> Tensor:
        maps: Tensor = self.net.forward_features(images)
        return maps


class TimmModel(TimmBackbone):
    """Any timm model: give its name, such as `resnet18.a1_in1k` or `timm/…`, as the backbone."""

    name = "timm"

    class Options(Backbone.Options):
        pretrained: bool = False
        """Load the published weights, with their preprocessing. True for a name with a tag."""
        patch_tokens: bool = True
        """Give a transformer's tokens as its feature map. False gives its features, as 1×1."""
        pooling: Literal["token", "mean", "both"] = "token"
        """The model's own summary, the mean of its feature map, or the two joined."""

    options: Options

    @classmethod
    def variant(cls, name: str) -> type[Self] | None:
        if not (config := _config(name)):
            return None
        names_weights = ("." in name and config.has_weights) or _timm_name(name) != name
        options = Published if names_weights else cls.Options
        return type(cls.__name__, (cls,), {"name": name, "Options": options})

    @classmethod
    def is_pretrained(cls, options: Options) -> bool:
        return options.pretrained

    @classmethod
    def recipe_defaults(cls, options: Options) -> dict[str, Any]:
        if options.pretrained and (config := _config(cls.name)):
            revision = hub.find_revision(config.hf_hub_id, options) if config.hf_hub_id else {}
            return {"preprocess": timm_preprocess(config.to_dict())} | revision
        return {}

    def forward(self, images: Tensor) -> Tensor:
        if self.options.pooling == "token":
            return super().forward(images)
        hidden = self.net.forward_features(images)
        if (maps := self._arrange(hidden)) is None:
            raise UserError(f"{self.name} has no feature map to average here. Remove `pooling`.")
        mean = maps.mean((2, 3))
        if self.options.pooling == "mean":
            return mean
        return torch.cat([self.net.forward_head(hidden), mean], 1)

    def feature_map(self, images: Tensor) -> Tensor:
        maps = self._arrange(super().feature_map(images))
        return self.forward(images)[:, :, None, None] if maps is None else maps

    def _arrange(self, hidden: Any) -> Tensor | None:
        """Lay what timm's `forward_features` gives out as a map [B,D,h,w], if it is one."""
        if torch.is_tensor(hidden):  # and not several branches
            if hidden.ndim == 4 and getattr(self.net, "output_fmt", "NCHW") == "NCHW":
                return hidden
            if hidden.ndim == 4 and self.options.patch_tokens:
                return hidden.permute(0, 3, 1, 2)
            if hidden.ndim == 3 and self.options.patch_tokens:
                return arrange_patches(hidden, getattr(self.net, "num_prefix_tokens", 0))
        return None

    def arguments(self) -> dict[str, Any]:
        if not (config := _config(self.name)):
            raise UserError("name the timm model itself, as in backbone.name=resnet18.a1_in1k.")
        return {"img_size": self.preprocess.size} if config.fixed_input_size else {}

    def create(self, pretrained: bool = False, **loading: Any) -> nn.Module:
        network, size = super().create(pretrained, **loading), self.preprocess.size
        patch = getattr(getattr(network, "patch_embed", None), "patch_size", None)
        # Some were trained with the edge dropped, as SigLIP's 384 px in patches of 14.
        if isinstance(patch, tuple) and size != _config(self.name).input_size[1]:
            check_patches(self.name, size, patch[0])
        return network

    def adapted(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """Resample a transformer's position embeddings if they are for another input size."""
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
        problem = f"can't get pretrained weights for {self.name}"
        with hub.explained(problem, "Offline, give a file as backbone.weights."):
            is_pinned = self.options.lora and self.options.lora.revision
            source = (
                _find_weights(self.name, self.options) if is_pinned or hub.is_offline() else None
            )
            self.net = self.create(pretrained=True, pretrained_cfg_overlay=source)


class Published(TimmModel.Options):
    pretrained: bool = True
    """Load the published weights, which a tag or a name on the Hub asks for."""


def arrange_patches(tokens: Tensor, prefix: int) -> Tensor:
    """Lay a transformer's tokens [B,L,D] out as a map [B,D,h,w], without the `prefix` first ones.

    Class and register tokens come first. The patches are the largest square that then fits.
    """
    side = math.isqrt(tokens.shape[1] - prefix)
    return tokens[:, -(side**2) :].reshape(-1, side, side, tokens.shape[2]).permute(0, 3, 1, 2)


def check_patches(name: str, size: int, patch: int) -> None:
    """Refuse an image size that isn't a whole number of the backbone's patches."""
    if size % patch:
        raise UserError(
            f"{name} cuts images into {patch}-pixel patches, and would drop the edge of "
            f"{size}×{size} ones. Set preprocess.size={-(-size // patch) * patch}."
        )


def _find_weights(name: str, options: Any) -> dict[str, Any]:
    """Point timm at a file of weights, since it can't be told to stay offline."""
    config = _config(name)
    if config.hf_hub_id:
        named = config.hf_hub_filename or "pytorch_model.bin"
        with suppress(UserError) if hub.is_offline() else nullcontext():
            path = hub.require_file(hub.pinned(config.hf_hub_id, options), *SAFE_WEIGHTS, named)
            return {"file": str(path), "custom_load": config.custom_load == "hf"}
    elif config.url:
        path = Path(torch.hub.get_dir(), "checkpoints", Path(config.url).name)
        if path.is_file():
            return {"file": str(path)}
    raise OSError("FSL_OFFLINE is set, and they aren't in the cache")


def _timm_name(name: str) -> str:
    """Return timm's own name for a model, without `timm/` or `hf-hub:timm/`."""
    return hub.repository(name).removeprefix("timm/")


def _config(name: str) -> Any:
    name = _timm_name(name)
    try:
        return get_pretrained_cfg(name) if timm.is_model(name) else None
    except RuntimeError:  # an unknown tag after the dot
        return None
