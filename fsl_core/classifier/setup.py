"""The backbone of `fsl fit`, from recipes/base/fit.yaml."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from fsl_core.classifier.fit_features import make_model
from fsl_core.components.registry import installed
from fsl_core.console import warn
from fsl_core.data.preprocess import OWN_PHOTOS
from fsl_core.errors import UserError
from fsl_core.evaluation.probes import check_features
from fsl_core.features.encoder import Encoder
from fsl_core.interfaces.backbone import TEXT_BACKBONE, Backbone
from fsl_core.model.gallery import Gallery
from fsl_core.model.photos import PathLike
from fsl_core.model.published_weights import load_backbone_weights
from fsl_core.recipe.library import BUILTIN
from fsl_core.recipe.load import load_sections
from fsl_core.recipe.reading import read_settings_file
from fsl_core.recipe.schema import Recipe
from fsl_core.runtime import Device, Runtime

SETTINGS = BUILTIN / "base" / "fit.yaml"


@dataclass(frozen=True)
class Setup:
    """A loaded backbone, and where it computes."""

    backbone: Backbone
    runtime: Runtime

    @property
    def encoder(self) -> Encoder:
        """The encoder of any model that is fitted on the backbone."""
        return make_model(self.backbone, self.runtime, Gallery()).encoder

    @classmethod
    def of(
        cls,
        name: str | None = None,
        size: int | None = None,
        weights: PathLike | None = None,
        device: Device = "auto",
        **preprocess: Any,
    ) -> Self:
        """Load a backbone by name. Those of `preprocess` that aren't None go over its own."""
        settings = read_settings_file(SETTINGS).values
        name = name or settings["backbone"]
        own = settings["backbones"].get(name, {})
        options = own.get("options", {}) | {"name": name, "weights": weights and Path(weights)}
        if "pretrained" in installed().find("backbone", name).Options.model_fields:
            options["pretrained"] = True
        given = {k: v for k, v in (preprocess | {"size": size}).items() if v is not None}
        chosen = OWN_PHOTOS | settings["preprocess"] | own.get("preprocess", {}) | given
        try:
            recipe = load_sections({"backbone": options, "preprocess": chosen})
        except UserError as error:  # they are options of `fit`, whose user has written no recipe
            problems = (each.removeprefix("the recipe: ") for each in error.problems)
            raise UserError(*(each.removeprefix("preprocess.") for each in problems)) from None
        runtime = Runtime.choose(device, alone=True)
        runtime.seed(0)
        return cls(runtime.place(_load_backbone(recipe)).eval(), runtime)


def list_backbones(given: str | Sequence[str] | None, needs_text: bool) -> list[str]:
    """List the backbones that a user asks for: one, several, `auto`, or the default."""
    usual = read_settings_file(SETTINGS).values["backbone"]
    if given is None:
        return [TEXT_BACKBONE if needs_text else usual]
    names: list[str] = []
    for each in map(str, [given] if isinstance(given, str | Path) else given):
        parts = [each] if Path(each).exists() else [part.strip() for part in each.split(",")]
        names += [
            n for part in parts for n in ([usual, TEXT_BACKBONE] if part == "auto" else [part])
        ]
    if not (names and all(names)):
        raise UserError("a backbone's name is empty. Give one, several, or auto.")
    return list(dict.fromkeys(names))


def require_text(backbones: Sequence[Backbone]) -> None:
    """Refuse names, unless one of the backbones has a text side."""
    if not any(each.has_text for each in backbones):
        raise UserError(
            f"the backbone {backbones[0].name} has no text side, so it can't read class names. "
            f"Use --backbone {TEXT_BACKBONE}, or leave --names out."
        )


def _load_backbone(recipe: Recipe) -> Backbone:
    backbone = recipe.backbone.build(recipe.preprocess)
    name, options = backbone.name, backbone.options
    if not (options.weights or backbone.is_pretrained(options)):
        warn(f"{name} has no published weights, so its features are random. Give --weights.")
    try:
        load_backbone_weights(backbone)
    except UserError as error:
        if options.weights:
            raise
        problem = f"can't get pretrained weights for {name}: "
        raise UserError(
            f"{problem}{str(error).removeprefix(problem)} "
            "Choose another --backbone, or give a checkpoint as --weights."
        ) from error
    check_features(backbone)
    return backbone
