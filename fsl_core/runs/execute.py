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
from fsl_core.privacy import without_credentials
from fsl_core.recipe.load import RecipeSource, read_recipe
from fsl_core.recipe.reading import Overrides, is_stored
from fsl_core.recipe.schema import Recipe
from fsl_core.reporting.records import CURVES_FORMAT
from fsl_core.reporting.reporter import Reporter
from fsl_core.runs.context import Run, open_run
from fsl_core.runs.folder import claimed, model_folder, resumed_recipe
from fsl_core.runs.measure import calibrated, measure, novel_shots
from fsl_core.runs.plan import check, plan_run
from fsl_core.runtime import isolated
from fsl_core.training.trainer import Trainer, starting_weights


@isolated()
def run(
    recipe: Recipe | RecipeSource,
    overrides: Overrides = (),
    *,
    out: Path | str | None = None,
    resume: bool = False,
    smoke: bool = False,
    shared_stages: Path | None = None,
    listeners: Iterable[object] = (),
    trust_code: bool = False,
) -> Run:
    """Train and evaluate a recipe.

    Args:
        recipe: A path, a built-in's name, a mapping, or what `load_recipe` returned.
        overrides: Settings to change, as `["a.b=1"]` or `{"a.b": 1}`.
        out: The run's folder. By default, a new one in `runs/`.
        resume: Go on with the run in `out`, or start it.
        smoke: Do only a few steps and tasks of every stage.
        shared_stages: A folder in which runs find the stages that others have trained.
        listeners: Objects with methods marked `@hookimpl`.
        trust_code: Run the plugin files of a stored run's recipe, though this user never has.

    Returns:
        The finished run, with its `folder`, `model` and `results`.
    """
    if resume and out is None:
        raise UserError("--resume needs --out, with the folder of the run to go on with.")
    if resume and out and is_stored(stored := Path(out, "recipe.yaml")) and stored.exists():
        recipe = resumed_recipe(read_recipe(recipe, overrides), Path(out), trust_code)
        plan = plan_run(recipe, smoke, resumed=True)
    else:
        plan = check(recipe, overrides, smoke=smoke, trust_code=trust_code)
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
            write_json(this.folder / "curves.json", {"stages": trainer.curves}, CURVES_FORMAT)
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
        cause = without_credentials(str(error))
        warn(f"{folder} wasn't recorded: {cause} `fsl log {folder}` records it later.")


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
