"""Training and evaluating: what `fsl run` does."""

import shutil
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from fsl_core import distributed
from fsl_core.console import note, warn
from fsl_core.errors import UserError
from fsl_core.evaluation.results import Results
from fsl_core.files import write_json
from fsl_core.model.model import Model
from fsl_core.privacy import without_credentials
from fsl_core.recipe.load import RecipeSource, read_recipe
from fsl_core.recipe.reading import Overrides, is_stored
from fsl_core.recipe.schema import Recipe
from fsl_core.reporting.records import CURVES_FORMAT
from fsl_core.runs.calibrate import calibrate
from fsl_core.runs.context import Run, open_run
from fsl_core.runs.folder import load_resumed, lock, make_folder, model_folder
from fsl_core.runs.measure import measure
from fsl_core.runs.plan import Plan, check, plan_run
from fsl_core.runs.reporter import Reporter
from fsl_core.runtime import isolated
from fsl_core.training.assembly import load_starting_weights
from fsl_core.training.store import StageStore
from fsl_core.training.trainer import Trainer
from fsl_core.weights import Weights, digest_tensors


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
        shared_stages: A folder that keeps each stage's weights, for any run that needs them.
        listeners: Objects with methods marked `@hookimpl`.
        trust_code: Run the plugin files of a stored run's recipe, though this user never has.

    Returns:
        The finished run, with its `folder`, `model` and `results`.

    Example:
        >>> done = run("quickstart", ["tracker=none"], smoke=True)
        >>> "test/5w1s/hm" in done.results.metrics
        True
    """
    if resume and out is None:
        raise UserError("--resume needs --out, with the folder of the run to go on with.")
    if resume and out and is_stored(stored := Path(out, "recipe.yaml")) and stored.exists():
        recipe = load_resumed(read_recipe(recipe, overrides), Path(out), trust_code)
        plan = plan_run(recipe, smoke, resumed=True)
    else:
        plan = check(recipe, overrides, smoke=smoke, trust_code=trust_code)
    return execute(plan, out, resume, shared_stages, listeners)


@isolated()
def execute(
    plan: Plan,
    out: Path | str | None,
    resume: bool,
    shared_stages: Path | None,
    listeners: Iterable[object] = (),
) -> Run:
    """Carry a plan out: train, calibrate, evaluate, save and report. `run` has the arguments."""
    recipe = plan.recipe
    plan.runtime.seed(recipe.starting_seed)
    n_seen, later = len(plan.splits.train.classes), plan.splits.test_shots
    n_later, trains = len(later.classes) if later else 0, bool(recipe.active_stages)
    start = load_starting_weights(recipe.architecture, n_seen, n_later, trains)
    run = open_run(plan, out, resume)
    facts = run.facts() | {"backbone weights": digest_tensors(start)}
    with lock(run.folder, recipe, facts, resume):
        if distributed.from_leader((run.folder / "results.json").exists):
            return _reopen(run)
        trainer = _make_trainer(run, shared_stages)
        finish(plan, run, _train(run, trainer, start, saves=not plan.is_trial), listeners)
        if distributed.is_leader() and not shared_stages:
            trainer.store.discard(trainer.files)  # the model has the weights now
    return run


def finish(plan: Plan, run: Run, models: Iterable[Model], listeners: Iterable[object]) -> None:
    """Evaluate, save the results and report. `models` are made while the listeners listen."""
    reporters = [] if plan.is_trial else [Reporter(run)]
    tracked = plan.tracks_live or not run.recipe.tracker.component.records_folders()
    with run.listened_to([*reporters, *listeners], tracked):
        made = list(models)
        run.results = measure(run, made)
        if distributed.is_leader():
            run.results.save(run.folder)
            for reporter in reporters:
                reporter.write(made[0])


def calibrate_and_save(run: Run, model: Model, draw: int) -> Model:
    """Give a model its calibration and its folder, which it keeps even if the evaluation fails."""
    model = replace(calibrate(run, model, draw), plugins=tuple(run.recipe.plugins))
    if distributed.is_leader():
        shutil.rmtree(model_folder(run.folder, draw), ignore_errors=True)
        model.save(model_folder(run.folder, draw))
    return model


def _make_trainer(run: Run, shared_stages: Path | None) -> Trainer:
    recipe, own = run.recipe, run.folder / "checkpoints"
    if shared_stages:
        make_folder(Path(shared_stages))
    return Trainer(
        recipe.architecture,
        recipe.active_stages,
        recipe.evaluate,
        recipe.seed,
        store=StageStore(Path(shared_stages or own), is_shared=bool(shared_stages)),
        own_checkpoints=own,
        settings=recipe.identify_stages(),
        checkpoint_seconds=recipe.checkpoint_seconds,
        emit=run.emit,
    )


def _train(run: Run, trainer: Trainer, start: Weights, saves: bool) -> Iterator[Model]:
    for draw in range(run.recipe.model_count):
        model = trainer.train(start, run.draw_training_data(draw), draw)
        if distributed.is_leader():
            write_json(run.folder / "curves.json", {"stages": trainer.curves}, CURVES_FORMAT)
        if saves:
            model = calibrate_and_save(run, model, draw)
        elif any(each.uses_calibration for each in run.recipe.evaluations()):
            model = calibrate(run, model, draw)
        yield model


def record(recipe: Recipe, folder: Path) -> None:
    """Give the recipe's tracker all that a finished run or sweep holds."""
    try:
        if recipe.tracker.component.records_folders():
            recipe.tracker.build().record(folder)
    except Exception as error:
        cause = without_credentials(str(error))
        warn(f"{folder} wasn't recorded: {cause} `fsl log {folder}` records it later.")


def _reopen(run: Run) -> Run:
    note(f"{run.folder} is already finished.")
    if distributed.is_leader():
        run.model = Model.load(run.folder, run.runtime, run.recipe.registry())
        run.results = Results.load(run.folder)
        # It may have been killed between its results and these.
        if not (run.folder / "report.html").exists():
            Reporter(run).write_page()
        record(run.recipe, run.folder)
    return run
