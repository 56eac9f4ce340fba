"""Training and evaluating: what `fsl run` and `fsl eval` do."""

import shutil
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from fsl_core import distributed
from fsl_core.console import note, warn
from fsl_core.data.images import Data
from fsl_core.errors import UserError
from fsl_core.evaluation.evaluator import Evaluator
from fsl_core.evaluation.protocol import Evaluate
from fsl_core.evaluation.results import Results, Values
from fsl_core.files import read_json, write_json
from fsl_core.fitting.calibrate import calibrate
from fsl_core.model.encoder import Encoder
from fsl_core.model.model import Model
from fsl_core.model.trunk import Trunk
from fsl_core.model.weights import digest_tensors
from fsl_core.plugins.options import flatten
from fsl_core.recipe.load import load_recipe
from fsl_core.recipe.reading import Overrides
from fsl_core.recipe.schema import Recipe
from fsl_core.runs.context import Run
from fsl_core.runs.folder import (
    FREE_TO_CHANGE,
    RUN_FORMAT,
    check_usable,
    claimed,
    new_folder,
    with_stored_crop,
)
from fsl_core.runs.plan import Plan, check, evaluation_problems, plan_evaluation
from fsl_core.runs.provenance import data_caveats, model_caveats, provenance
from fsl_core.training.freezing import frozen_trunk
from fsl_core.training.trainer import Trainer, starting_weights

OPEN_TO_EVALUATION = ("evaluate", "dataset", "plugins", *FREE_TO_CHANGE)
FIXED_BY_NOVEL_SHOTS = ("evaluate.split", "evaluate.shots", "evaluate.seed")


def run(
    recipe: Recipe | str | Path,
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
    plan = check(recipe, overrides, smoke=smoke)
    if resume and out and (stored := with_stored_crop(plan.recipe, Path(out))) != plan.recipe:
        note(f"{out} began with preprocess.square=crop, and keeps it.")
        plan.recipe = stored
    recipe = plan.recipe
    plan.runtime.seed(recipe.seed)
    start = starting_weights(recipe.architecture, len(plan.splits.train.classes))
    this = _open(plan, out, resume, str(recipe.name))
    facts = _facts(this, plan) | {"backbone weights": digest_tensors(start)}
    with claimed(this.folder, recipe, facts, resume):
        if distributed.from_leader((this.folder / "results.json").exists):
            note(f"{this.folder} is already finished.")
            if distributed.is_leader():
                this.model = Model.load(this.folder, plan.runtime, recipe.registry())
                this.results = Results.load(this.folder)
            return this
        trainer = Trainer(
            recipe.architecture,
            recipe.stages,
            recipe.evaluate,
            this.data,
            recipe.seed,
            checkpoints=this.folder / "checkpoints",
            finished=shared_stages or this.folder / "checkpoints",
            checkpoint_seconds=recipe.checkpoint_seconds,
            emit=this.emit,
        )

        def keep(model: Model, draw: int) -> None:
            if distributed.is_leader():
                write_json(this.folder / "curves.json", {"stages": trainer.curves}, RUN_FORMAT)
                shutil.rmtree(_model_folder(this.folder, draw), ignore_errors=True)
                model.save(_model_folder(this.folder, draw))

        with this.listened_to(listeners):
            _evaluate_draws(this, lambda draw: trainer.train(start, draw), keep)
    return this


def evaluate(
    source: Path | str,
    overrides: Overrides = (),
    *,
    out: Path | str | None = None,
    listeners: Iterable[object] = (),
) -> Run:
    """Evaluate a finished run again, into `out` or a new folder in `runs/`."""
    source = Path(source)
    if not ((source / "recipe.yaml").is_file() and (source / "model").is_dir()):
        raise UserError(f"{source} is not a trained run: it lacks recipe.yaml or model/.")
    plan = plan_evaluation(_evaluation_recipe(source, overrides))
    plan.smoke = read_json(source / "run.json", RUN_FORMAT)["smoke"]
    recipe = plan.recipe

    def load(draw: int) -> Model:
        model = Model.load(_model_folder(source, draw), plan.runtime, recipe.registry())
        model.calibration = {}
        return model

    model, problems = load(0), evaluation_problems(plan)
    tests_seen = model.method.is_generalized() and plan.splits.seen_test
    if tests_seen and model.seen_classes != plan.splits.train.classes:
        problems.append(
            "the data's seen classes are not those that the model was trained on. "
            "To test its unseen classes alone, add dataset.holdout=[0,0]."
        )
    if problems:
        raise UserError(*problems)
    this = _open(plan, out, False, f"{recipe.name}-eval")
    trained_on = read_json(source / "run.json", RUN_FORMAT)["data"]
    if any(trained_on.get(name) != images.fingerprint for name, images in this.data.items()):
        _add_caveats(
            this, ["The data differs from the run's own, and may hold its training images."]
        )
    with claimed(this.folder, recipe, _facts(this, plan), False), this.listened_to(listeners):
        _evaluate_draws(this, load)
    return this


def _evaluation_recipe(source: Path, overrides: Overrides) -> Recipe:
    original = load_recipe(source / "recipe.yaml")
    recipe = load_recipe(source / "recipe.yaml", overrides)
    before, now = flatten(original.plain()), flatten(recipe.plain())
    fixed = FIXED_BY_NOVEL_SHOTS if recipe.trains_on_novel else ()
    problems = [
        f"{key} can't change without training again. Use `fsl run`."
        for key in now | before
        if before.get(key) != now.get(key)
        and (key.partition(".")[0] not in OPEN_TO_EVALUATION or key in fixed)
    ]
    if fixed and recipe.evaluate.draws > original.evaluate.draws:
        problems.append(f"evaluate.draws can't exceed the {original.evaluate.draws} trained on.")
    if problems:
        raise UserError(*problems)
    return recipe


def _open(plan: Plan, out: Path | str | None, resume: bool, name: str) -> Run:
    """Decode the data, and only then make a folder, so that bad images leave none behind."""
    if out is not None and distributed.is_leader():
        check_usable(Path(out), resume)
    data = Data(plan.splits, plan.recipe.preprocess, plan.runtime)
    folder = distributed.from_leader(lambda: new_folder(name)) if out is None else Path(out)
    this = Run(folder, plan.recipe, data, plan.smoke)
    device = plan.runtime.describe()
    note(f"{this.folder}: {plan.recipe.method.name} on {device['type']}, {device['precision']}")
    _add_caveats(this, plan.caveats + data_caveats(data))
    return this


def _facts(this: Run, plan: Plan) -> dict[str, object]:
    return {
        "smoke": plan.smoke,
        "precision": plan.runtime.describe()["precision"],
        "data": {name: images.fingerprint for name, images in this.data.items()},
    }


def _evaluate_draws(
    this: Run, model_for: Callable[[int], Model], keep: Callable[[Model, int], None] | None = None
) -> None:
    """Evaluate each draw of the fixed shots. Only a model trained on them differs between draws.

    A newly trained model goes to `keep` at once, and again when it is calibrated.
    """
    started, settings = time.monotonic(), this.recipe.evaluate
    data = this.data.without_held_out(this.recipe.held_out)
    this.model = model = model_for(0)
    _add_caveats(this, model_caveats(model, settings.shots))
    draws: list[dict[str, Values]] = []
    for draw in range(settings.draws):
        values = {}
        if draw == 0 or model.novel_classes:
            model = model_for(draw) if draw else model
            if keep:
                keep(model, draw)
            trunk = frozen_trunk(this.recipe.last_stage, model.method, model.runtime)
            encoder = Encoder(model.method, model.runtime, cache=True, trunk=trunk)
            evaluator = Evaluator(encoder, data, settings, this.emit)
            values = evaluator.episodic(draw)
            model.calibration = evaluator.biases
            if keep:
                model = _calibrated(model, data, settings, draw, trunk)
                keep(model, draw)
                this.model = this.model if draw else model
        draws.append(values | evaluator.all_classes(draw))
    this.results = Results.of(draws, provenance(this, this.model, time.monotonic() - started))
    if distributed.is_leader():
        this.results.save(this.folder)


def _calibrated(
    model: Model, data: Data, settings: Evaluate, draw: int, trunk: Trunk | None
) -> Model:
    try:
        return calibrate(model, data, settings, draw, trunk)
    except Exception as error:  # a plugin may fail on uneven tasks, which mustn't cost the results
        warn(f"the model is not calibrated for `fsl add`: {type(error).__name__}: {error}")
        return model


def _add_caveats(this: Run, caveats: list[str]) -> None:
    this.caveats += caveats
    for caveat in caveats:
        warn(caveat)


def _model_folder(run_folder: Path, draw: int) -> Path:
    return run_folder / (f"model_draw{draw + 1}" if draw else "model")
