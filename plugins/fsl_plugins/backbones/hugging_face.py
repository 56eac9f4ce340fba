"""A vision model of the Hugging Face Hub as a backbone."""

import math
import re
from pathlib import Path
from typing import Any, Literal, Self

import torch
from pydantic import Field
from safetensors.torch import load_file
from torch import Tensor, nn

from fsl_core import Backbone, Preprocess, UserError
from fsl_plugins.backbones import hub

REPOSITORY = re.compile(r"[\w.-]+/[\w.-]+(@[\w./-]+)?")
UNWANTED = ("id2label", "label2id", "label_names", "label_descriptions", "_name_or_path")


class HuggingFace(Backbone):
    """A Hugging Face vision model: give its name, such as `facebook/dinov2-base`, or its folder."""

    name, gives_way = "hugging_face", True

    class Options(Backbone.Options):
        pretrained: bool = True
        """Download the published weights."""
        pooling: Literal["token", "mean", "both"] = "token"
        """Of a transformer: the model's own summary, the mean of its patches, or the two joined."""
        config: dict[str, Any] = {}
        """Its config.json, which is filled in, so that a saved model opens offline."""

    options: Options

    def __init__(self, options: Options, preprocess: Preprocess) -> None:
        super().__init__(options, preprocess)
        if self.name == HuggingFace.name:
            raise UserError("name the model itself, as in backbone.name=facebook/dinov2-small.")
        from fsl_plugins.backbones import hub_vit

        self.config = options.config
        self.is_vit, self.is_timm = hub_vit.is_plain_vit(self.config), "architecture" in self.config
        if self.is_vit:
            self.net = hub_vit.build_vit(self.name, self.config, preprocess.size)
        else:
            self.net = self._timm(False) if self.is_timm else self._transformers(False)

    @classmethod
    def variant(cls, name: str) -> type[Self] | None:
        if Path(name, "config.json").expanduser().is_file():
            name = str(Path(name).expanduser().resolve())
        elif not (REPOSITORY.fullmatch(hub.repository(name)) or Path(name).is_absolute()):
            return None

        class Options(HuggingFace.Options):
            config: dict[str, Any] = Field(default_factory=lambda: _config(name))

        return type(cls.__name__, (cls,), {"name": name, "Options": Options})

    @classmethod
    def is_pretrained(cls, options: Options) -> bool:
        return options.pretrained

    @classmethod
    def recipe_defaults(cls, options: Options) -> dict[str, Any]:
        if cls.name == HuggingFace.name or "config" in options.model_fields_set:
            return {}  # a stored recipe has it all
        if "architecture" in (config := options.config):
            preprocess = hub.timm_preprocess(config.get("pretrained_cfg", config))
        else:
            preprocess = hub.processor_preprocess(
                hub.hub_json(cls.name, "preprocessor_config.json")
            )
        return {"preprocess": preprocess}

    def network(self) -> nn.Module:
        return self.net  # type: ignore[no-any-return]

    def list_blocks(self) -> list[nn.Module]:
        return list(self.net.blocks) if self.is_vit else super().list_blocks()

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

    def adapted(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        from fsl_plugins.backbones import hub_vit

        return hub_vit.as_timm(weights, self.net) if self.is_vit else weights

    def load_pretrained(self) -> None:
        if not self.options.pretrained:
            return
        try:
            if self.is_vit:
                weights = load_file(hub.hub_file(self.name, "model.safetensors"))
                self.net.load_state_dict(self.adapted(weights))
            else:
                self.net = self._timm(True) if self.is_timm else self._transformers(True)
        except UserError:
            raise
        except Exception as error:  # the hub's client and the loaders raise many kinds
            raise UserError(
                f"can't get pretrained weights for {self.name}: {str(error).splitlines()[0]} "
                "Offline, give a file as backbone.weights."
            ) from error

    def _outputs(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The model's own summary [B,D], and its local features [B,D,h,w]."""
        if self.is_vit:
            hidden, pooled = self.net.forward_features(images), None
        else:
            output = self.net(pixel_values=images)
            hidden, pooled = output.last_hidden_state, getattr(output, "pooler_output", None)
        if hidden.ndim == 4:
            return hidden.mean((2, 3)) if pooled is None else pooled.flatten(1), hidden
        side = math.isqrt(hidden.shape[1])  # the patches follow any class and register tokens
        local = hidden[:, -(side**2) :].mT.unflatten(2, (side, side))
        return hidden[:, 0] if pooled is None else pooled, local

    def _timm(self, pretrained: bool) -> Any:
        import timm

        config, source = self.config, "local-dir" if Path(self.name).is_dir() else "hf-hub"
        arguments = {"num_classes": 0, "in_chans": self.preprocess.channels}
        if config.get("pretrained_cfg", config).get("fixed_input_size"):
            arguments["img_size"] = self.preprocess.size
        name = f"{source}:{hub.repository(self.name)}" if pretrained else config["architecture"]
        return timm.create_model(name, pretrained, **config.get("model_args", {}) | arguments)

    def _transformers(self, pretrained: bool) -> Any:
        """No code from the repository is run."""
        try:
            from transformers import AutoConfig, AutoModel
        except ImportError:
            raise UserError(f"{self.name} needs the `hf` extra: pip install transformers") from None
        try:
            if pretrained:
                source = hub.hub_file(self.name, "model.safetensors").parent
                hub.hub_file(self.name, "config.json")
                model = AutoModel.from_pretrained(
                    source, dtype=torch.float32, trust_remote_code=False
                )
            else:
                model = AutoModel.from_config(AutoConfig.for_model(**self.config))  # type: ignore[no-untyped-call]
        except (ValueError, TypeError) as error:
            raise UserError(f"transformers can't build {self.name}: {str(error)[:200]}") from error
        model = getattr(model, "vision_model", model)  # of one that also reads text, such as CLIP
        if getattr(model, "main_input_name", "pixel_values") != "pixel_values":
            raise UserError(f"{self.name} is not a vision model.")
        return model.float().train()


def _config(name: str) -> dict[str, Any]:
    return {k: v for k, v in hub.hub_json(name, "config.json").items() if k not in UNWANTED}
