"""A vision model of the Hugging Face Hub as a backbone."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, Literal, Self

import timm
import torch
from pydantic import Field
from timm.models import load_state_dict
from torch import Tensor, nn

from fsl_core import Backbone, Preprocess, UserError
from fsl_plugins.backbones import hub, hub_preprocess, hub_text, hub_transformers, hub_vit
from fsl_plugins.backbones.timm_model import arrange_patches, check_patches

REPOSITORY = re.compile(r"[\w.-]+/[\w.-]+(@[\w./-]+)?")
UNWANTED = ("id2label", "label2id", "label_names", "label_descriptions", "_name_or_path")
TIMM_LOADING = ("pretrained", "checkpoint_path", "cache_dir")
"""The starts of those arguments of timm's that read files or download, and shape no network."""
UNNAMED = "name the model itself, as in backbone.name=facebook/dinov2-small."
UNSTATED = 1e9
"""Stands for the mean and std of a model that states none, until a recipe replaces both."""


class HuggingFace(Backbone):
    """A Hugging Face vision model: give its name, such as `facebook/dinov2-base`, or its folder."""

    name = "hugging_face"

    class Options(Backbone.Options):
        pretrained: bool = True
        """Download the published weights."""
        pooling: Literal["token", "mean", "both"] = "token"
        """The model's own summary, the mean of its patches, or the two joined. Not for timm's."""
        raw_summary: bool = False
        """Take transformers' pooler or first token as the summary, even if untrained or a patch."""
        config: dict[str, Any] = {}
        """The model's config.json, which is filled in, so that a saved model opens offline."""

    options: Options

    def __init__(self, options: Options, preprocess: Preprocess) -> None:
        super().__init__(options, preprocess)
        if not options.config:
            raise UserError(UNNAMED)
        if UNSTATED in (*preprocess.mean, *preprocess.std):
            raise UserError(
                f"the backbone {self.name} has no preprocessor_config.json, so its input is "
                "unknown. Save its image processor beside it with `save_pretrained`, or in a "
                "recipe set preprocess.mean and preprocess.std to what it was trained with."
            )
        self.config = options.config
        self.source = self.text_source = hub.pinned(self.name, options)
        self.is_vit, self.is_timm = hub_vit.is_plain_vit(self.config), "architecture" in self.config
        if self.is_vit:
            self.net = hub_vit.build_vit(self.name, self.config, preprocess.size)
        elif self.is_timm:
            self.net = self._build_timm(pretrained=False)
        else:
            self.net = self._build_transformers(pretrained=False)

    @classmethod
    def variant(cls, name: str) -> type[Self] | None:
        # A saved model names the folder that it came from, which may be on another system.
        is_folder = PurePosixPath(name).is_absolute() or PureWindowsPath(name).is_absolute()
        if Path(name, "config.json").expanduser().is_file():
            name = str(Path(name).expanduser().resolve())
        elif not (is_folder or REPOSITORY.fullmatch(hub.repository(name))):
            return None

        class Options(HuggingFace.Options):
            config: dict[str, Any] = Field(default_factory=lambda: _read_config(name))

        return type(cls.__name__, (cls,), {"name": name, "Options": Options})

    @classmethod
    def is_pretrained(cls, options: Options) -> bool:
        return options.pretrained

    @classmethod
    def recipe_defaults(cls, options: Options) -> dict[str, Any]:
        if cls.name == HuggingFace.name:
            return {}
        revision = hub.find_revision(cls.name, options)
        if "config" in options.model_fields_set:
            return revision  # a stored recipe has the rest
        if "architecture" in (config := options.config):
            preprocess = hub_preprocess.timm_preprocess(config.get("pretrained_cfg", config))
        elif processor := hub_preprocess.read_processor(cls.name):
            preprocess = hub_preprocess.processor_preprocess(processor)
        else:
            size = config.get("vision_config", config).get("image_size")
            preprocess = {"size": size if isinstance(size, int) else 224, "channels": 3}
            if options.pretrained:
                preprocess |= {"mean": [UNSTATED], "std": [UNSTATED]}
        return {"preprocess": preprocess} | revision

    def network(self) -> nn.Module:
        return self.net  # type: ignore[no-any-return]

    def list_blocks(self) -> list[nn.Module]:
        if self.is_vit:
            return list(self.net.blocks)
        # An adapter is all in one child, the encoder, so that child's layers are counted.
        stacks = (each for each in self.net.modules() if isinstance(each, nn.ModuleList))
        return (self.options.lora and list(next(stacks, ()))) or super().list_blocks()

    def forward(self, images: Tensor) -> Tensor:
        if self.is_timm:
            return self.net(images)  # type: ignore[no-any-return]
        summary, local = self._outputs(images)
        if self.options.pooling == "token":
            return summary
        mean = local.mean((2, 3))
        return mean if self.options.pooling == "mean" else torch.cat([summary, mean], 1)

    def feature_map(self, images: Tensor) -> Tensor:
        return super().feature_map(images) if self.is_timm else self._outputs(images)[1]

    @property
    def has_text(self) -> bool:
        is_named = self.text_source != HuggingFace.name and self.options.pooling == "token"
        return is_named and hub_text.has_text(self.text_source, self.config)

    def encode_text(self, texts: Sequence[str]) -> Tensor:
        if not self.has_text:
            return super().encode_text(texts)
        return hub_text.encode(self.text_source, texts)

    def save_text(self, folder: Path) -> None:
        if self.has_text and Path(self.text_source).is_absolute():
            hub_text.save(self.text_source, folder)

    def open_text(self, folder: Path) -> None:
        if folder.is_dir():
            self.text_source = str(folder)

    def adapted(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        if self.is_vit:
            return hub_vit.as_timm(weights, self.net)
        if getattr(self.net, "pooler", None) is None:
            return {name: each for name, each in weights.items() if not name.startswith("pooler.")}
        return weights

    def load_pretrained(self) -> None:
        if not self.options.pretrained:
            return
        if self.name == HuggingFace.name:
            raise UserError(UNNAMED)
        with hub.explained(f"can't load the weights of {self.name}"):
            if self.is_vit:
                files = hub.find_weights(self.source)
                shards = (load_state_dict(str(file), weights_only=True) for file in files)
                weights = {name: tensor for shard in shards for name, tensor in shard.items()}
                self.net.load_state_dict(self.adapted(weights))
            elif self.is_timm:
                self.net = self._build_timm(pretrained=True)
            else:
                self._check_patches()
                self.net = self._build_transformers(pretrained=True)

    def _outputs(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Return the model's own summary [B,D], and its local features [B,D,h,w]."""
        if self.is_vit:
            hidden, pooled = self.net.forward_features(images), None
        else:
            try:
                output = hub_transformers.run_model(self.net, images, self.preprocess.size)
                hidden, pooled = output.last_hidden_state, getattr(output, "pooler_output", None)
            except (ValueError, TypeError, AttributeError) as error:
                raise UserError(
                    f"the backbone {self.name} gives no features for {images.shape[-1]}-pixel "
                    f"images: {hub.explain(error)} Change preprocess.size, or the backbone."
                ) from error
        if hidden.ndim == 4:
            return hidden.mean((2, 3)) if pooled is None else pooled.flatten(1), hidden
        local = arrange_patches(hidden, self.config.get("num_register_tokens", 0))
        if pooled is None:
            has_class_token = hidden.shape[1] > local.shape[2] ** 2
            pooled = hidden[:, 0] if has_class_token or self.options.raw_summary else hidden.mean(1)
        return pooled, local

    def _check_patches(self) -> None:
        """Refuse a size at which a transformer with one grid of patches would drop the edge."""
        config, size = self.net.config, self.preprocess.size
        patch = getattr(config, "patch_size", None)
        is_own_size = size == getattr(config, "image_size", size)
        if isinstance(patch, int) and not hasattr(config, "depths") and not is_own_size:
            check_patches(self.name, size, patch)

    def _build_timm(self, pretrained: bool) -> Any:
        name, arguments = str(self.config["architecture"]), self.config.get("model_args") or {}
        if not (re.fullmatch(r"[\w.-]+", name) and timm.is_model(name)):
            raise UserError(f'{self.name} is a "{name}", which isn\'t in timm. Upgrade timm.')
        if refused := [key for key in arguments if key.startswith(TIMM_LOADING)]:
            raise UserError(
                f"the config of {self.name} has {refused[0]} in its model_args, which may only "
                "describe the network. Remove it."
            )
        if pretrained and self.options.pooling != "token":
            raise UserError(
                f"{self.name} is a timm model, which pools by itself. Remove `pooling`."
            )
        arguments = arguments | {"num_classes": 0, "in_chans": self.preprocess.channels}
        if self.config.get("pretrained_cfg", self.config).get("fixed_input_size"):
            arguments["img_size"] = self.preprocess.size
        if pretrained:
            name = f"local-dir:{hub.require_file(self.source, 'config.json').parent}"
            if not Path(self.name).is_absolute():
                hub.find_weights(self.source)  # into the same folder of the cache
        return timm.create_model(name, pretrained, **arguments)

    def _build_transformers(self, pretrained: bool) -> Any:
        model = hub_transformers.build_model(self.source, self.config, pretrained)
        # A classifier's checkpoint has no dense pooler, which would then be random.
        if hasattr(getattr(model, "pooler", None), "dense") and not self.options.raw_summary:
            model.pooler = None
        return model


def _read_config(name: str) -> dict[str, Any]:
    config = hub.read_object(hub.require_file(name, "config.json"))
    if config.get("is_encoder_decoder"):
        raise UserError(f"{name} has a decoder, whose outputs aren't an image's features.")
    return {key: value for key, value in config.items() if key not in UNWANTED}
