"""A recipe's evaluations, run on its models."""

import time
from collections.abc import Iterator, Sequence

from fsl_core.errors import UserError
from fsl_core.evaluation.bench import Bench
from fsl_core.evaluation.evaluation import Evaluation
from fsl_core.evaluation.measurement import Description, Measurement, Values, label_of
from fsl_core.evaluation.results import Results
from fsl_core.model.model import Model
from fsl_core.privacy import shareable
from fsl_core.runs.context import Run
from fsl_core.runs.provenance import model_caveats, provenance
from fsl_core.training.freezing import make_encoder


def measure(run: Run, models: Sequence[Model]) -> Results:
    """Run every evaluation at every draw. There is one model, or one for each draw."""
    settings, run.model = run.recipe.evaluate, models[0]
    draws: list[dict[str, Values]] = [{} for _ in range(settings.draws)]
    descriptions: dict[str, Description] = {}
    biases: dict[str, float] = {}
    for draw, values in enumerate(draws):
        if is_new := draw < len(models):
            encoder = make_encoder(run.recipe.last_stage, models[draw].method, run.runtime)
            bench = Bench(models[draw], encoder, run.tested, settings, emit=run.emit)
        bench.draw = draw
        for evaluation in run.recipe.evaluations():
            for found in _run_checked(evaluation, bench) if is_new or evaluation.uses_draws else ():
                description = found.describe(shareable(evaluation.pairing(bench)))
                if description.key in values:
                    raise UserError(
                        f"the evaluation {evaluation.name} measures {description.key} again. "
                        "Give it another setting or metric name."
                    )
                values[description.key], descriptions[description.key] = found.values, description
                if found.bias is not None:
                    biases[label_of(found.setting)] = found.bias
    if not descriptions:
        raise UserError("the evaluations measured nothing. `run` must yield Measurements.")
    run.add_caveats(model_caveats(models[0], settings.shots))
    about = provenance(run, models[0], time.monotonic() - run.started) | {"calibration": biases}
    return Results.of(draws, about, descriptions)


def _run_checked(evaluation: Evaluation, bench: Bench) -> Iterator[Measurement]:
    for found in evaluation.run(bench) or ():
        if not isinstance(found, Measurement) or found.values.ndim != 1 or not found.values.size:
            raise UserError(
                f"the evaluation {evaluation.name} must yield Measurements, each with a number or "
                "a flat list of numbers as its values."
            )
        yield found
