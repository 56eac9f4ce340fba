"""From files and overrides to a valid recipe, or to every mistake in it."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from fsl_core.errors import UserError, suggest
from fsl_core.evaluation.evaluation import Evaluation
from fsl_core.methods.method import META, PRETRAIN
from fsl_core.model.model import Architecture
from fsl_core.plugins.options import absolute
from fsl_core.plugins.registry import installed
from fsl_core.recipe.defaults import with_defaults
from fsl_core.recipe.library import find_recipe
from fsl_core.recipe.objects import by_name
from fsl_core.recipe.reading import Overrides, read_overrides, read_with_bases, with_bases
from fsl_core.recipe.schema import Recipe
from fsl_core.recipe.settings import Key, Settings, dotted
from fsl_core.training.trainer import trainee

RecipeSource = str | Path | Mapping[str, Any]


def load_recipe(recipe: RecipeSource, overrides: Overrides = ()) -> Recipe:
    """Read and validate a recipe, given by path, by a built-in's name, or as a mapping.

    In a mapping, a component may be its class, and the backbone and data set Python objects.
    """
    if isinstance(recipe, Mapping):
        base, name = with_bases(Settings(by_name(recipe)), Path()), "recipe"
    else:
        base, name = read_with_bases(path := find_recipe(recipe)), path.stem
    given = read_overrides(overrides).over(base)
    given.values["name"] = given.values.get("name") or name
    return validate(given)


def load_architecture(
    method: Any, backbone: Any, preprocess: dict[str, Any], plain_pixels: bool
) -> tuple[Architecture, dict[str, Any]]:
    """Those three sections alone, and all of `preprocess` that was given or that they supply."""
    values = by_name({"method": method, "backbone": backbone, "preprocess": preprocess})
    values = {
        key: each for key, each in with_defaults(values, installed()).items() if key in values
    }
    weakest = {"mean": 0, "std": 1} if plain_pixels else {}
    try:
        sections = values | {"preprocess": weakest | values["preprocess"]}
        return Architecture.model_validate(sections), values["preprocess"]
    except ValidationError as error:
        raise UserError(*(explain_mistake(item)[1] for item in error.errors())) from None


def validate(given: Settings) -> Recipe:
    plugins = given.values.get("plugins") or []
    files = [Path(str(file)) for file in (plugins if isinstance(plugins, list) else [plugins])]
    try:
        registry = installed().with_files(map(absolute, files))
    except UserError as error:
        raise UserError(f"{given.origin(('plugins',))}: {error}") from error.__cause__
    try:
        recipe = Recipe.model_validate(with_defaults(given.values, registry), context=registry)
        mistakes = list(_conflicts(recipe))
    except ValidationError as error:
        mistakes = [explain_mistake(item) for item in error.errors()]
    if problems := given.problems + [f"{given.origin(key)}: {text}" for key, text in mistakes]:
        raise UserError(*problems)
    return recipe


def explain_mistake(error: Any) -> tuple[Key, str]:
    key, kind, message = tuple(p for p in error["loc"] if p != "[key]"), error["type"], error["msg"]
    name = dotted(key)
    if kind == "extra_forbidden":
        known = error["ctx"]["known"] + (["extends"] if len(key) == 1 else [])
        return key, f"{name} is not an option. {suggest(key[-1], known, name[: -len(key[-1])])}"
    if kind == "missing":
        return key, f"{name} is missing."
    if kind == "unknown_name":
        return (*key, "name"), message
    if kind == "value_error":
        return key, f"{name} {message.removeprefix('Value error, ')}"
    if kind in ("model_type", "dict_type"):
        message = "Input should be a mapping of options"
    found = "empty" if error["input"] is None else f"{error['input']!r:.60}"
    return key, f"{name} is {found}, but {message[0].lower()}{message[1:]}.".replace(
        "input", "it", 1
    )


def _conflicts(recipe: Recipe) -> Iterator[tuple[Key, str]]:
    """Settings that are each valid, but not together."""
    for name, stage in recipe.stages.items():
        method = trainee(stage, recipe.method).component
        # A method without meta-training skips that stage, so one recipe serves every method.
        if stage.objective not in (*method.stages, META) and stage.steps:
            hint = suggest(stage.objective, {PRETRAIN, *method.stages})
            yield ("stages", name), f'{method.name} has no objective "{stage.objective}". {hint}'
        if stage.novel and stage.objective == PRETRAIN:
            yield ("stages", name, "novel"), "pre-training is on seen classes alone."
        if stage.views and not (stage.augment or stage.augmentations):
            yield ("stages", name, "views"), "views are augmented images. Set the stage's augment."
        if stage.views and stage.cache is False:
            yield ("stages", name, "views"), "views are cached, but the stage's cache is false."
    offers = (type(each).training_shots for each in recipe.evaluations())
    if recipe.trains_on_novel and all(offer is Evaluation.training_shots for offer in offers):
        yield (
            ("evaluate", "evaluations"),
            "a stage trains on novel shots, but none of these has any. Set its novel to false.",
        )
