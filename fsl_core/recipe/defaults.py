"""The settings that a recipe's components supply where it is silent."""

from statistics import fmean
from typing import Any

import numpy as np
from pydantic import ValidationError

from fsl_core.components.options import Options
from fsl_core.components.registry import Registry
from fsl_core.data.preprocess import OWN_PHOTOS
from fsl_core.errors import UserError
from fsl_core.interfaces.method import META, PRETRAIN, Method
from fsl_core.interfaces.pretraining import Pretraining
from fsl_core.recipe.settings import merge_sections

SUPPLIERS = ("dataset", "backbone", "method")
"""Where they disagree, the later wins."""


def with_defaults(values: dict[str, Any], registry: Registry) -> dict[str, Any]:
    """`values` may be invalid. Validation comes next, and reports what is wrong with them."""
    metrics = [each.name for each in registry.components("metric") if each.standard]
    defaults: dict[str, Any] = {"preprocess": {}, "evaluate": {"metrics": metrics}}
    for kind in SUPPLIERS:
        if component := _component(kind, values.get(kind), registry):
            options = _options(component.Options, values[kind], registry)
            defaults = merge_sections(defaults, component.recipe_defaults(options))
    if (dataset := _component("dataset", values.get("dataset"), registry)) and dataset.own_photos:
        defaults["preprocess"] = defaults["preprocess"] | OWN_PHOTOS
    if isinstance(given := values.get("preprocess"), dict) and given.get("channels") == 1:
        supplied = defaults["preprocess"]
        coloured = [key for key in ("mean", "std") if np.size(supplied.get(key)) > 1]
        defaults["preprocess"] = supplied | {key: [fmean(supplied[key])] for key in coloured}
    stages = values.get("stages")
    if isinstance(stages, dict):
        method = _component("method", values.get("method"), registry) or Method
        defaults["stages"] = {
            name: _stage_defaults(name, stage, method, registry)
            for name, stage in stages.items()
            if isinstance(stage, dict)
        }
    return merge_sections(defaults, values)


def _stage_defaults(
    name: str, stage: dict[str, Any], method: type[Method], registry: Registry
) -> dict[str, Any]:
    objective = str(stage.get("objective", name))
    method = _component("method", stage.get("method"), registry) or method
    common = Pretraining.stages[PRETRAIN] if objective == PRETRAIN else Method.stages[META]
    own = method.stages.get(objective, {})
    if objective == META and method.tags.trains_on_novel:
        own = {"novel": True} | own
    return {"objective": objective, "sampler": common["sampler"], **own}


def _component(kind: str, value: Any, registry: Registry) -> Any:
    try:
        return registry.find(kind, str(value.get("name") if isinstance(value, dict) else value))
    except UserError:
        return None


def _options(options: type[Options], value: Any, registry: Registry) -> Options:
    given = {k: v for k, v in value.items() if k != "name"} if isinstance(value, dict) else {}
    try:
        return options.model_validate(given, context=registry)
    except ValidationError:
        return options.model_construct()
