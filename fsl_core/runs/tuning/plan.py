"""A search for each row of a sweep, every one checked before any trial starts."""

from dataclasses import replace
from typing import Any

from fsl_core.components.options import flatten
from fsl_core.console import note
from fsl_core.errors import UserError
from fsl_core.recipe.schema import Recipe
from fsl_core.runs.plan import Listings, Plan
from fsl_core.runs.sweeps.grid import Point, as_text
from fsl_core.runs.sweeps.plan import plan_each
from fsl_core.runs.tuning.search import Search, choose_watched_metric, match_keys
from fsl_core.runs.tuning.space import Range, Space, read_space

MAX_TASKS = 1000
"""Trials meet the same tasks, so their differences need fewer than a published figure does."""
NEW_SHARE = 1 / 3
"""Of the base classes of class-incremental data, the share that play the new ones."""
WATCHES, WATCHED_TASKS = 4, 100


def plan_searches(
    points: dict[str, Point], given: Space, metric: str | None, seed: int | None, smoke: bool
) -> list[Search]:
    """Give each row its space and its validation protocol. A row may have nothing to tune.

    Args:
        points: The sweep's rows, by label.
        given: Replaces the spaces that the methods declare, unless it is empty.
        metric: What is to be optimised, if not the headline.
        seed: In place of the recipes' own.
        smoke: Whether each trial is cut to a few steps and tasks.

    Returns:
        The searches, with no trial yet.
    """
    listings = Listings()

    def plan(label: str) -> Search:
        overrides = as_text({} if seed is None else {"seed": seed})
        search = Search(label, points[label], {}, None, overrides, smoke, listings)
        search.for_trials += as_text(_move_to_validation(search.load({}), listings))
        plan = search.plan({})
        search.space = _choose_space(search, plan.recipe, given)
        if search.space:
            _check_metric(metric, plan)
            search.own = _find_own_values(search.space, plan.recipe, is_declared=not given)
            _watch_last_stage(search, plan, metric)
        return search

    searches = list(plan_each(points, plan).values())
    for name in (name for name in given if not any(name in each.space for each in searches)):
        searches[0].load({name: given[name].at(0)})  # which explains a misspelt name
        raise UserError(f"--space {name} has no effect: its stage has no steps, or is skipped.")
    if not any(each.space for each in searches):
        raise UserError(
            "there is nothing to tune: no method declares a search space that applies here. Give "
            "one, such as --space 'stages.pretrain.lr={low: 0.01, high: 1, log: true}'."
        )
    return searches


def _move_to_validation(recipe: Recipe, listings: Listings) -> dict[str, Any]:
    """List the settings under which a recipe is tested on validation classes alone."""
    evaluate, changes = recipe.evaluate, dict[str, Any]()
    dataset = recipe.dataset
    if vars(dataset.options).get("train_on_val"):
        changes["dataset.train_on_val"], dataset = False, dataset.changed(train_on_val=False)
    splits = Plan(recipe).with_tested_classes(listings(dataset))
    if splits.val is None and splits.test_shots and "val_classes" in vars(recipe.dataset.options):
        ways, base = evaluate.ways[0], len(splits.train.classes)
        count = max(int(NEW_SHARE * base) // ways * ways or int(NEW_SHARE * base), 1)
        changes["dataset.val_classes"] = count
        splits = listings(recipe.dataset.changed(val_classes=count))
    if splits.val is None:
        raise UserError(
            "the data has no validation classes, and settings must not be chosen on test classes. "
            "Give it a val split, or for your own photos, set dataset.resplit=true."
        )
    on_val = {
        "split": "val",
        "ways": list(dict.fromkeys(min(n, len(splits.val.classes)) for n in evaluate.ways)),
        "tasks": min(evaluate.tasks, MAX_TASKS),
        "draws": 1 if recipe.trains_on_novel else evaluate.draws,  # each would train a model
    }
    settings, method = evaluate.changed(**on_val), recipe.method.component
    possible = [e for e in evaluate.evaluations if not e.build(settings).problems(method, splits)]
    on_val["evaluations"] = [each.plain() for each in possible or evaluate.evaluations]
    return changes | {"evaluate": on_val}


def _choose_space(search: Search, recipe: Recipe, given: Space) -> Space:
    """Take the part of `given` that bears on a recipe, or else its method's, and try its ends."""
    space = {name: values for name, values in given.items() if _has_effect(name, recipe)}
    axes = {name.strip() for axis in search.point.places for name in axis.split(",")}
    if both := axes.intersection(given):
        raise UserError(f"{min(both)} is both an axis of the grid and a --space. Drop one.")
    if not given:
        declared = _read_declared(recipe).items()
        space = {name: values for name, values in declared if name not in search.point.fixed}
    current = flatten(recipe.plain())
    for name, values in space.items():
        if isinstance(values, Range) and type(current.get(name)) is int:
            whole = {name: values.plain() | {"integer": True}}
            space[name] = values = read_space(whole, "--space")[name]
        for value in values.extremes:
            (search.plan if given else search.load)({name: value})
    # A declared factor on a part's rate is void where the options leave that part out.
    for name in [name for name in space if ".lr_scale." in name and not given]:
        try:
            search.plan({name: space[name].at(0)})
        except UserError:
            del space[name]
    return space


def _has_effect(name: str, recipe: Recipe) -> bool:
    section, part, option, *_ = [*name.split("."), "", ""]
    if section == "stages":
        return part in (recipe.stages if option in ("steps", "") else recipe.active_stages)
    return section != "method" or part in ("", "name", *vars(recipe.method.options))


def _read_declared(recipe: Recipe) -> Space:
    """Read a method's space, whose `stages.meta` stands for each stage with that objective."""
    method, space = recipe.method, {}
    origin = f"the search_space of {method.name}"
    for name, values in read_space(method.component.search_space, origin).items():
        if not name.startswith("stages."):
            space[name] = values
        for own, stage in recipe.active_stages.items():
            option = name.removeprefix(f"stages.{stage.objective}.")
            if option != name and stage.method_to_train(method) == method:
                space[f"stages.{own}.{option}"] = values
    return space


def _find_own_values(space: Space, recipe: Recipe, is_declared: bool) -> dict[str, Any] | None:
    """A recipe's own values are tried first, so that no search ends worse than it began.

    A user's space may rule them out.
    """
    current = flatten(recipe.plain())
    own = {name: current[name] for name in space if name in current}
    is_allowed = all(name in own and own[name] in values for name, values in space.items())
    return own if is_declared or is_allowed else None


def _list_keys(plan: Plan) -> list[list[str] | None]:
    """List each evaluation's keys, or None where it can't tell them before it runs."""
    method = plan.recipe.method.component
    return [each.list_keys(method, plan.tested) for each in plan.recipe.evaluations()]


def _check_metric(metric: str | None, plan: Plan) -> None:
    if metric and None not in (listed := _list_keys(plan)):
        match_keys(metric, [key for keys in listed for key in keys or ()])


def _watch_last_stage(search: Search, plan: Plan, objective: str | None) -> None:
    """Validate a tuned stage as it trains, even if the recipe doesn't, to stop bad trials."""
    recipe = plan.recipe
    if not (stage := recipe.last_stage) or stage.select or stage.steps < WATCHES:
        return
    name = list(recipe.active_stages)[-1]
    trains_method = stage.method_to_train(recipe.method) == recipe.method
    tuned = (f"stages.{name}.", *(["method"] if trains_method else []))
    # A validation takes its classes for unknown ones, which these are not.
    if recipe.trains_on_novel or not any(each.startswith(tuned) for each in search.space):
        return
    metric = choose_watched_metric(objective.split(",") if objective else [_guess_headline(plan)])
    if metric not in (each.name for each in recipe.registry().components("metric")):
        return
    select = {"every": -(-stage.steps // WATCHES), "tasks": WATCHED_TASKS, "keep": "last"}
    watching = as_text({f"stages.{name}.select": select | {"metric": metric}})
    try:
        replace(search, for_trials=[*search.for_trials, *watching]).plan({})
    except UserError:
        note(f'"{search.label}" can\'t be validated as it trains, so no trial is stopped early.')
    else:
        search.for_trials += watching


def _guess_headline(plan: Plan) -> str:
    """Name the metric that a run will most likely lead with. A wrong guess stops no trial."""
    keys = (key for keys in _list_keys(plan) for key in keys or ())
    return "hm_calibrated" if any(key.endswith("/hm_calibrated") for key in keys) else "u_to_u"
