"""A recipe's evaluations, run on its models."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

from fsl_core.data.images import Images
from fsl_core.errors import UserError
from fsl_core.evaluation.bench import Bench
from fsl_core.evaluation.evaluation import Evaluation
from fsl_core.evaluation.measurement import Description, Measurement, Values
from fsl_core.evaluation.results import Results
from fsl_core.fitting.calibrate import calibrate
from fsl_core.model.encoder import Encoder
from fsl_core.model.model import Model
from fsl_core.model.scaling import Scaling
from fsl_core.privacy import shareable
from fsl_core.recipe.schema import Recipe
from fsl_core.runs.context import Run
from fsl_core.runs.provenance import model_caveats, provenance
from fsl_core.training.freezing import frozen_trunk


def measure(run: Run, models: Sequence[Model]) -> Results:
    """Every evaluation at every draw. There is one model, or one for each draw."""
    settings, run.model = run.recipe.evaluate, models[0]
    draws: list[dict[str, Values]] = []
    descriptions: dict[str, Description] = {}
    for draw in range(settings.draws):
        if is_new := draw < len(models):
            model = models[draw]
            model.calibration = {}
            # A saved model is calibrated and a new one isn't, but their figures must agree.
            plain = replace(model, scaling=Scaling())
            bench = Bench(plain, encoder_for(run.recipe, model), run.tested, settings, 0, run.emit)
            bench.calibrate = cache(partial(calibrated, run, model, draw))
        bench.draw, values = draw, {}
        for evaluation in run.recipe.evaluations():
            for description, found in (
                _described(evaluation, bench) if is_new or evaluation.uses_draws else ()
            ):
                if description.key in values:
                    raise UserError(
                        f"the evaluation {evaluation.name} measures {description.key} again. "
                        "Give it another setting or metric name."
                    )
                values[description.key], descriptions[description.key] = found, description
        draws.append(values)
    if not descriptions:
        raise UserError("the evaluations measured nothing. `run` must yield Measurements.")
    run.add_caveats(model_caveats(models[0], settings.shots))
    about = provenance(run, models[0], time.monotonic() - run.started)
    return Results.of(draws, about, descriptions)


def calibrated(run: Run, model: Model, draw: int) -> Model:
    encoder, shots = encoder_for(run.recipe, model), novel_shots(run, draw)
    return calibrate(model, encoder, run.tested, run.recipe.evaluate, shots)


def encoder_for(recipe: Recipe, model: Model) -> Encoder:
    trunk = frozen_trunk(recipe.last_stage, model.method, model.runtime)
    return Encoder(model.method, model.runtime, cache=True, trunk=trunk)


def novel_shots(run: Run, draw: int) -> Images | None:
    """The images of tested classes that the recipe's stages train on, if they do."""
    if not run.recipe.trains_on_novel:
        return None
    offers = (each.training_shots(run.tested, draw) for each in run.recipe.evaluations())
    return next(shots for shots in offers if shots is not None)


def _described(evaluation: Evaluation, bench: Bench) -> Iterator[tuple[Description, Values]]:
    for found in evaluation.run(bench) or ():
        if not isinstance(found, Measurement) or found.values.ndim != 1 or not found.values.size:
            raise UserError(
                f"the evaluation {evaluation.name} must yield Measurements, each with a number or "
                "a flat list of numbers as its values."
            )
        yield found.describe(shareable(evaluation.pairing(bench))), found.values
