"""Evaluating a finished run again, perhaps with another method: what `fsl eval` does."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from fsl_core.components.options import flatten
from fsl_core.data.decoded import Data
from fsl_core.errors import UserError, counted
from fsl_core.interfaces.method import PRETRAIN
from fsl_core.migrations import read_stored
from fsl_core.model.adapter import add_adapter
from fsl_core.model.handover import BACKBONE, find_lost_tensors
from fsl_core.model.model import Model
from fsl_core.recipe.load import load_recipe
from fsl_core.recipe.reading import Overrides, read_overrides
from fsl_core.recipe.schema import FIXED_BY_NOVEL_SHOTS, Recipe
from fsl_core.runs.calibrate import calibrate
from fsl_core.runs.context import Run, open_run
from fsl_core.runs.execute import calibrate_and_save, finish
from fsl_core.runs.folder import FREE_TO_CHANGE, lock, model_folder
from fsl_core.runs.plan import Plan
from fsl_core.runtime import isolated
from fsl_core.training.assembly import HEAD, Handover, assemble, list_untrained_parts
from fsl_core.weights import snapshot

OPEN_TO_EVALUATION = ("evaluate", "dataset", "method", "plugins", *FREE_TO_CHANGE)


@isolated()
def evaluate(
    source: Path | str,
    overrides: Overrides = (),
    *,
    out: Path | str | None = None,
    listeners: Iterable[object] = (),
    trust_code: bool = False,
) -> Run:
    """Evaluate a finished run again, with no training.

    Args:
        source: The run's folder.
        overrides: Settings to change. With `method=NAME`, a method that needs no training is put
            on the run's backbone, and saved.
        out: Where the results go. By default, a new folder in `runs/`.
        listeners: Objects with methods marked `@hookimpl`.
        trust_code: Run its plugin files, though this user has never run them.

    Returns:
        The evaluation, with its `folder` and `results`.
    """
    source = Path(source)
    if not ((source / "recipe.yaml").is_file() and (source / "model").is_dir()):
        raise UserError(f"{source} is not a trained run: it lacks recipe.yaml or model/.")
    stored = read_stored("run", source / "run.json")
    original = load_recipe(source / "recipe.yaml", trust_code=trust_code)
    plan = Plan(recipe := _override(original, overrides), stored["smoke"])
    models = [
        Model.load(model_folder(source, draw), plan.runtime, recipe.registry())
        for draw in range(recipe.model_count)
    ]
    if problems := plan.check_evaluation() + _find_model_problems(plan, models[0]):
        raise UserError(*problems)
    run = open_run(plan, out, False, f"{recipe.name}-eval")
    if run.data["train"].fingerprint != stored["data"]["train"]:
        _refuse_training_images(run, original, stored["data"]["train"])
    if recipe.method != models[0].architecture.method:
        run.add_caveats([f"The backbone is that of a {models[0].method.name} run."])
    is_renamed = recipe.method.component.tags.uses_names and (
        recipe.dataset.options.names_file != original.dataset.options.names_file
    )
    adopted = (_adopt(run, model, draw, is_renamed) for draw, model in enumerate(models))
    with lock(run.folder, recipe, run.facts(), False):
        finish(plan, run, adopted, listeners)
    return run


def _override(original: Recipe, overrides: Overrides) -> Recipe:
    """Change a trained run's recipe, and refuse what only training could change."""
    base, trained = original.plain(), original.method
    if "method" in read_overrides(overrides).values:
        # The stages go on naming the method that they trained, so the saved recipe stays true.
        for stage in base["stages"].values():
            stage["method"] = stage["method"] or trained.plain()
    recipe = load_recipe(base, overrides)
    before, now = flatten(base), flatten(recipe.plain())
    fixed = [f"evaluate.{name}" for name in FIXED_BY_NOVEL_SHOTS if recipe.trains_on_novel]
    # Training has used the options of a method that it trained.
    shaped = recipe.method.name == trained.name and any(
        stage.objective != PRETRAIN or PRETRAIN in trained.component.stages
        for stage in original.active_stages.values()
        if stage.method in (None, trained)
    )
    used = ["method", *["dataset.names_file"] * trained.component.tags.uses_names] * shaped
    problems = [
        f"{key} can't change without training again. Use `fsl run`."
        for key in now | before
        if before.get(key) != now.get(key)
        and (
            key.partition(".")[0] not in OPEN_TO_EVALUATION
            or f"{key}.".startswith(tuple(f"{each}." for each in (*fixed, *used)))
        )
    ]
    if fixed and recipe.evaluate.draws > original.evaluate.draws:
        problems.append(f"evaluate.draws can't exceed the {original.evaluate.draws} trained on.")
    if problems:
        raise UserError(*problems)
    return recipe if recipe.method == trained else recipe.changed(tuning_trials=0)


def _refuse_training_images(run: Run, original: Recipe, fingerprint: str) -> None:
    """Other settings of the data may deal the run's training images into the tested splits."""
    try:
        own = Data(original.dataset.build().splits(), original.preprocess, run.runtime)
    except UserError:
        own = None
    if own is None or own["train"].fingerprint != fingerprint:
        run.add_caveats(["The run's training images are gone, so this data may hold some."])
        return
    tested_before = np.concatenate([own[name].hashes for name in own if name != "train"])
    trained = np.setdiff1d(own["train"].hashes, tested_before)
    for name, images in run.tested.items():
        if name != "train" and (count := int(np.isin(images.hashes, trained).sum())):
            raise UserError(
                f"the split {name} now has {counted(count, 'image')} that the run trained on. "
                "Keep the run's own dataset settings, take those images out, or use `fsl run`."
            )


def _find_model_problems(plan: Plan, model: Model) -> list[str]:
    problems, method = [], plan.recipe.method
    tests_seen = method.component.tags.generalized and plan.splits.seen_test
    if tests_seen and model.seen_classes != plan.splits.train.classes:
        problems.append(
            "the data's seen classes are not those that the model was trained on. "
            "To test its unseen classes alone, add dataset.holdout=[0,0]."
        )
    if method != model.architecture.method:
        architecture = model.architecture.changed(method=method)
        if parts := list_untrained_parts(architecture, model.method.counts):
            problems.append(
                f"method: {method.name} needs training for its {', '.join(parts)}, so it can't go "
                "on a finished run. Use `fsl run`."
            )
        backbone = add_adapter(architecture.backbone.build(architecture.preprocess))
        plain = backbone.state_dict(prefix=BACKBONE)
        other = method.build(backbone, model.method.counts)
        if lost := find_lost_tensors(model.method, other, plain):
            problems.append(f"method: {lost} So it can't go on this run. Use `fsl run`.")
    return problems


def _adopt(run: Run, model: Model, draw: int, is_renamed: bool) -> Model:
    """Another method, or one with other names, gets the backbone and any seen weights that fit."""
    recipe, same_classes = run.recipe, model.seen_classes == run.data["train"].classes
    if recipe.method == model.architecture.method and not is_renamed:
        return calibrate(run, model, draw) if same_classes and not model.is_calibrated else model
    kept = (BACKBONE, HEAD) if same_classes else BACKBONE
    weights = {name: each for name, each in snapshot(model.method).items() if name.startswith(kept)}
    architecture = model.architecture.changed(method=recipe.method)
    data = run.draw_training_data(draw)
    model = assemble(architecture, Handover(weights), data, recipe.last_stage, recipe.seed)
    return calibrate_and_save(run, model, draw)
