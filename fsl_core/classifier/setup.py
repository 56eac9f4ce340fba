"""The backbone and the candidate methods of `fsl fit`, from recipes/base/fit.yaml."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from fsl_core.components.choice import Choice
from fsl_core.components.registry import installed
from fsl_core.console import warn
from fsl_core.data.preprocess import OWN_PHOTOS
from fsl_core.errors import UserError
from fsl_core.evaluation.probes import check_features
from fsl_core.interfaces.backbone import Backbone
from fsl_core.interfaces.method import Method
from fsl_core.model.model import Architecture
from fsl_core.model.photos import PathLike
from fsl_core.model.published_weights import load_checkpoint
from fsl_core.recipe.library import BUILTIN
from fsl_core.recipe.reading import read_settings_file
from fsl_core.runtime import Device, Runtime

SETTINGS = BUILTIN / "base" / "fit.yaml"


@dataclass(frozen=True)
class Setup:
    architecture: Architecture
    backbone: Backbone
    """With its weights loaded."""
    methods: tuple[Choice[Method], ...]
    runtime: Runtime

    @classmethod
    def of(
        cls,
        name: str | None = None,
        size: int | None = None,
        weights: PathLike | None = None,
        device: Device = "auto",
        **preprocess: Any,
    ) -> Self:
        """Those of `preprocess` that aren't None go over the backbone's own."""
        settings = read_settings_file(SETTINGS).values
        name = name or settings["backbone"]
        own = settings["backbones"].get(name, {})
        component = installed().find("backbone", name)
        options: dict[str, Any] = own.get("options", {}) | {"weights": weights and Path(weights)}
        options |= {"pretrained": True} if "pretrained" in component.Options.model_fields else {}
        published = component.recipe_defaults(component.Options(**options)).get("preprocess", {})
        given = {k: v for k, v in (preprocess | {"size": size}).items() if v is not None}
        chosen = published | OWN_PHOTOS | settings["preprocess"] | own.get("preprocess", {}) | given
        shared = {"backbone": {"name": name, **options}, "preprocess": chosen}
        try:
            each = [
                Architecture.model_validate(shared | {"method": m}) for m in settings["methods"]
            ]
        except ValidationError as error:
            first = error.errors()[0]
            cause = first["msg"].replace("Value error,", "it").rstrip(".")
            raise UserError(f"{first['loc'][1]} is {first['input']}: {cause}.") from None
        runtime = Runtime.choose(device, alone=True)
        runtime.seed(0)
        backbone = runtime.place(_load_backbone(each[0])).eval()
        return cls(each[0], backbone, tuple(one.method for one in each), runtime)

    @classmethod
    def around(cls, backbone: Backbone, device: Device) -> Self:
        """For a backbone that is already built."""
        parts = {
            "backbone": Choice(type(backbone), backbone.options),
            "preprocess": backbone.preprocess,
        }
        methods = read_settings_file(SETTINGS).values["methods"]
        each = [Architecture.model_validate(parts | {"method": method}) for method in methods]
        return cls(
            each[0], backbone, tuple(one.method for one in each), Runtime.choose(device, alone=True)
        )


def _load_backbone(architecture: Architecture) -> Backbone:
    backbone = architecture.backbone.build(architecture.preprocess)
    if backbone.options.weights:
        load_checkpoint(backbone.network(), backbone.options.weights, backbone.adapted)
    elif backbone.is_pretrained(backbone.options):
        try:
            backbone.load_pretrained()
        except UserError as error:
            problem = f"can't get pretrained weights for {backbone.name}: "
            raise UserError(
                f"{problem}{str(error).removeprefix(problem)} "
                "Choose another --backbone, or give a checkpoint as --weights."
            ) from error
    else:
        warn(
            f"{backbone.name} has no published weights, so its features are random. Give --weights."
        )
    check_features(backbone)
    return backbone
