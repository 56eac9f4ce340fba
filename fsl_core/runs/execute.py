"""Training and evaluating: what `fsl run` does."""

import shutil
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from fsl_core import distributed
from fsl_core.console import note, warn
from fsl_core.errors import UserError
from fsl_core.evaluation.results import Results
from fsl_core.files import write_json
from fsl_core.model.model import Model
from fsl_core.model.weights import Weights, digest_tensors
from fsl_core.recipe.load import RecipeSource
from fsl_core.recipe.reading import Overrides
from fsl_core.recipe.schema import Recipe
from fsl_core.reporting.reporter import Reporter
from fsl_core.runs.context import Run, open_run
from fsl_core.runs.folder import RUN_FORMAT, as_stored, claimed, model_folder
from fsl_core.runs.measure import calibrated, measure, novel_shots
from fsl_core.runs.plan import Plan, as_recipe, check
from fsl_core.training.trainer import Trainer, starting_weights


def run(
    recipe: Recipe | RecipeSource,
    overrides: Overrides = (),
    *,
    out: Path | str | None = None,
    resume: bool = False,
    smoke: bool = False,
    shared_stages: Path | None = None,
    listeners: Iterable[object] = (),
) -> Run:
    """Train and evaluate a recipe, into `out` or a new folder in `runs/`.

    Runs with one `shared_stages` folder train identical stages once. `listeners` are objects
    with methods marked `@hookimpl`.
    """
    if resume and out is None:
        raise UserError("--resume needs --out, with the folder of the run to go on with.")
    if resume and out:
        plan = _resumed_plan(as_recipe(recipe, overrides), Path(out), smoke)
    else:
        plan = check(recipe, overrides, smoke=smoke)
    plan.runtime.seed(plan.recipe.seed)
    start = starting_weights(plan.recipe.architecture, len(plan.splits.train.classes))
    this = open_run(plan, out, resume)
    facts = this.facts() | {"backbone weights": digest_tensors(start)}
    with claimed(this.folder, this.recipe, facts, resume):
        if distributed.from_leader((this.folder / "results.json").exists):
            return _finished(this)
        reporter = Reporter(this.tested, this.recipe.evaluate.split)
        with this.listened_to([reporter, *listeners]):
            models = _train(this, start, shared_stages)
            results = measure(this, models)
            save(this, models, results)
            reporter.write(this.folder, models[0])
    return this


def _resumed_plan(recipe: Recipe, folder: Path, smoke: bool) -> Plan:
    """Old defaults are needed to read the data, and again over what the data then decides."""
    stored = as_stored(recipe, folder)
    plan = check(stored, smoke=smoke)
    planned, plan.recipe = plan.recipe, as_stored(plan.recipe, folder)
    if stored != recipe or planned != plan.recipe:
        note(f"{folder} began before a default changed, and keeps the old one.")
    return plan


def _train(this: Run, start: Weights, shared_stages: Path | None) -> list[Model]:
    """One model, or one for each draw of the shots that it is trained on.

    Each is saved at once, so that `fsl eval` has it even if this evaluation fails.
    """
    recipe, checkpoints, models = this.recipe, this.folder / "checkpoints", []
    trainer = Trainer(
        recipe.architecture,
        recipe.stages,
        recipe.evaluate,
        this.data,
        recipe.seed,
        checkpoints=checkpoints,
        finished=shared_stages or checkpoints,
        checkpoint_seconds=recipe.checkpoint_seconds,
        emit=this.emit,
    )
    for draw in range(recipe.evaluate.draws if recipe.trains_on_novel else 1):
        models.append(trainer.train(start, draw, novel_shots(this, draw)))
        if distributed.is_leader():
            write_json(this.folder / "curves.json", {"stages": trainer.curves}, RUN_FORMAT)
        _save_model(this, models[draw], draw)
    return models


def save(this: Run, models: list[Model], results: Results) -> None:
    """The models, calibrated for `fsl add`, and then the results, which mark the run finished."""
    for draw, model in enumerate(models):
        model = _calibrated(this, model, draw)
        _save_model(this, model, draw)
        this.model = this.model if draw else replace(model, plugins=tuple(this.recipe.plugins))
    this.results = results
    if distributed.is_leader():
        results.save(this.folder)


def _calibrated(this: Run, model: Model, draw: int) -> Model:
    note("calibrating the model for `fsl add`")  # with thousands of classes, this can take minutes
    try:
        return calibrated(this, model, draw)
    except Exception as error:  # a plugin may fail on uneven tasks, which mustn't cost the results
        warn(f"the model is not calibrated for `fsl add`: {type(error).__name__}: {error}")
        return model


def _save_model(this: Run, model: Model, draw: int) -> None:
    if distributed.is_leader():
        shutil.rmtree(model_folder(this.folder, draw), ignore_errors=True)
        replace(model, plugins=tuple(this.recipe.plugins)).save(model_folder(this.folder, draw))


def record(recipe: Recipe, folder: Path) -> None:
    """Give the recipe's tracker all that a finished run or sweep holds."""
    try:
        if recipe.tracker.component.records_folders():
            recipe.tracker.build().record(folder)
    except Exception as error:
        warn(f"{folder} wasn't recorded: {error} `fsl log {folder}` records it later.")


def _finished(this: Run) -> Run:
    note(f"{this.folder} is already finished.")
    if distributed.is_leader():
        this.model = Model.load(this.folder, this.runtime, this.recipe.registry())
        this.results = Results.load(this.folder)
        # It may have been killed between its results and these.
        if not (this.folder / "report.html").exists():
            Reporter(this.tested, this.recipe.evaluate.split).write_page(this.folder)
        record(this.recipe, this.folder)
    return this
