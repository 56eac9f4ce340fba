"""From files and overrides to a valid recipe, or to every mistake in it."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError, create_model

from fsl_core import renamed
from fsl_core.components.options import absolute
from fsl_core.components.registry import installed
from fsl_core.components.trust import copy_if_trusted
from fsl_core.errors import UserError, suggest
from fsl_core.interfaces.method import META, PRETRAIN
from fsl_core.migrations.plugins import upgrade_source
from fsl_core.migrations.recipes import list_frozen
from fsl_core.recipe.defaults import with_defaults
from fsl_core.recipe.library import find_recipe
from fsl_core.recipe.objects import by_name
from fsl_core.recipe.reading import Overrides, read_overrides, read_with_bases, with_bases
from fsl_core.recipe.schema import Recipe
from fsl_core.recipe.settings import Key, Settings, dotted

RecipeSource = str | Path | Mapping[str, Any]
NEEDED = ("dataset", "backbone", "method")
"""The sections that have no default."""


def load_recipe(
    recipe: RecipeSource, overrides: Overrides = (), *, trust_code: bool = False
) -> Recipe:
    """Read and validate a recipe.

    Args:
        recipe: A path, a built-in's name, or a mapping. In a mapping, a component may be its
            class, and the backbone and data set Python objects.
        overrides: Settings to change, as `["a.b=1"]` or `{"a.b": 1}`.
        trust_code: Run the plugin files of a stored run's recipe, though this user never has.

    Returns:
        The recipe, with every default filled in.

    Example:
        >>> load_recipe("quickstart", ["evaluate.shots=2"]).evaluate.shots
        [2]
    """
    return validate(read_recipe(recipe, overrides), trust_code)


def read_recipe(recipe: Recipe | RecipeSource, overrides: Overrides = ()) -> Settings:
    """Gather what a recipe, its bases and the overrides say, with no default filled in."""
    if isinstance(recipe, Recipe):
        if overrides:
            raise UserError("overrides go with a recipe's path or name: give them to load_recipe.")
        return recipe.as_given()
    if isinstance(recipe, Mapping):
        base, name = with_bases(Settings(by_name(recipe)), Path()), "recipe"
    else:
        base, name = read_with_bases(path := find_recipe(recipe)), path.stem
    given = read_overrides(overrides).over(base)
    given.values["name"] = given.values.get("name") or name
    return given


def load_sections(values: Mapping[str, Any], overrides: Overrides = ()) -> Recipe:
    """Validate some sections of a recipe, for a command that needs no others.

    Args:
        values: The sections. `preprocess` is always among those that are returned.
        overrides: Settings to change, which may bring further sections.

    Returns:
        A recipe in which only those sections may be read.
    """
    given = read_overrides(overrides).over(Settings({"preprocess": {}} | by_name(values)))
    return validate(given, sections=given.values)


def validate(given: Settings, trust_code: bool = False, sections: Collection[str] = ()) -> Recipe:
    """Fill in the defaults and check every setting. This runs the recipe's plugin files."""
    plugins = given.values.get("plugins") or []
    names = [str(name) for name in (plugins if isinstance(plugins, list) else [plugins])]
    try:
        foreign = [name for name in names if name in given.foreign_plugins]
        copies = copy_if_trusted([absolute(Path(n)) for n in foreign], trust_code, upgrade_source)
        files = [dict(zip(foreign, copies, strict=True)).get(n, absolute(Path(n))) for n in names]
        registry = installed().with_files(files)
    except UserError as error:
        raise UserError(f"{given.origin(('plugins',))}: {error}") from error.__cause__
    for dataset in list_frozen(given.values, registry):
        registry = registry.with_component(dataset)
    values = given.values | {"plugins": list(map(str, files))}
    unused: dict[str, Any] = {n: (Any, None) for n in NEEDED if sections and n not in sections}
    schema = create_model("Recipe", __base__=Recipe, **unused) if unused else Recipe
    try:
        recipe = schema.model_validate(with_defaults(values, registry), context=registry)
        recipe.remember_given(replace(given, values=values))
        mistakes = [] if unused else list(_conflicts(recipe))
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
        nearest = suggest(key[-1], known, name[: -len(key[-1])])
        return key, f"{name} is not an option. {renamed.SETTINGS.get((key[0], key[-1]), nearest)}"
    if kind == "missing":
        return key, f"{name} is missing."
    if kind == "unknown_name":
        return (*key, "name"), message
    if kind == "value_error":
        return key, f"{name} {message.removeprefix('Value error, ')}"
    if kind in ("model_type", "dict_type"):
        message = "Input should be a mapping of options"
    found = "empty" if error["input"] is None else f"{error['input']!r:.60}"
    reason = (message[0].lower() + message[1:]).replace("input", "it", 1)
    return key, f"{name} is {found}, but {reason}."


def _conflicts(recipe: Recipe) -> Iterator[tuple[Key, str]]:
    """Settings that are each valid, but not together."""
    for name, stage in recipe.stages.items():
        method = stage.method_to_train(recipe.method).component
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
    metrics = [metric.name for metric in recipe.evaluate.metrics]
    for name in {name: None for name in metrics if metrics.count(name) > 1}:
        yield (
            ("evaluate", "metrics"),
            f"evaluate.metrics has {name} twice, but a result is known by its metric's name. "
            "Remove one, or make it a subclass with another `name`.",
        )
    evaluations = (choice.component for choice in recipe.evaluate.evaluations)
    if recipe.trains_on_novel and not any(each.uses_fixed_shots for each in evaluations):
        yield (
            ("evaluate", "evaluations"),
            "a stage trains on novel shots, but none of these has any. Set its novel to false.",
        )
