"""The commands that run recipes one at a time, and that track their results."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import fsl_core
from fsl_core.cli.common import (
    OverridesArgument,
    SmokeOption,
    StagesOption,
    TrustOption,
    print_table,
    say,
)
from fsl_core.console import note, warn

RecipeArgument = Annotated[
    str, Argument(metavar="RECIPE", help="A YAML file, or a built-in recipe's name.")
]

app = Typer()


@app.command()
def check(
    recipe: RecipeArgument,
    overrides: OverridesArgument = None,
    smoke: SmokeOption = False,
    trust_code: TrustOption = False,
) -> None:
    """Validate a recipe and its data, and print the recipe with every setting."""
    plan = fsl_core.check(recipe, overrides or (), smoke=smoke, trust_code=trust_code)
    for name, split in plan.splits.named().items():
        note(f"{name}: {len(split.classes)} classes, {len(split)} images")
    for caveat in plan.caveats:
        warn(caveat)
    print(plan.recipe.to_yaml(), end="")


@app.command()
def run(
    recipe: RecipeArgument,
    overrides: OverridesArgument = None,
    out: Annotated[
        Path | None, Option(help="The run's folder. By default, a new one in runs/.")
    ] = None,
    resume: Annotated[
        bool, Option("--resume", help="Go on with the run in --out, or start it.")
    ] = False,
    stages: StagesOption = None,
    smoke: SmokeOption = False,
    trust_code: TrustOption = False,
) -> None:
    """Train and evaluate a recipe."""
    done = fsl_core.run(
        recipe,
        overrides or (),
        out=out,
        resume=resume,
        smoke=smoke,
        shared_stages=stages,
        trust_code=trust_code,
    )
    _print_results(done)


@app.command("eval")
def evaluate(
    run: Annotated[Path, Argument(metavar="RUN", help="A run's folder.")],
    overrides: OverridesArgument = None,
    out: Annotated[
        Path | None, Option(help="Where the results go. By default, a new folder in runs/.")
    ] = None,
    save_scores: Annotated[
        Path | None,
        Option(metavar="FILE.npz", help="Save the scores of the first way and shot count."),
    ] = None,
    trust_code: TrustOption = False,
) -> None:
    """Evaluate a run again, with no training. method=NAME puts another on its backbone."""
    from fsl_core.evaluation.score_file import ScoreFile

    listeners = [ScoreFile(save_scores)] if save_scores else []
    _print_results(
        fsl_core.evaluate(run, overrides or (), out=out, listeners=listeners, trust_code=trust_code)
    )


@app.command()
def log(
    run: Annotated[Path, Argument(metavar="RUN", help="A run's folder, or a sweep's.")],
    overrides: OverridesArgument = None,
) -> None:
    """Record a finished run or sweep in MLflow, after tracking failed or was off."""
    fsl_core.log(run, overrides or ())


@app.command()
def ui(
    port: Annotated[int, Option(min=1, max=65535, help="The port on 127.0.0.1.")] = 5000,
    browser: Annotated[bool, Option(help="Open a browser on it.")] = True,
    tracker: Annotated[str | None, Option(help="Another tracker than MLflow.")] = None,
) -> None:
    """Open MLflow's user interface on the store that runs are logged to."""
    fsl_core.ui(port, browser=browser, tracker=tracker)


def _print_results(run: "fsl_core.Run") -> None:
    from fsl_core import distributed
    from fsl_core.reporting.table import for_terminal, results_grid

    if distributed.is_leader():
        assert run.results is not None
        print_table(for_terminal(results_grid(run.results)))
        say(f"Results are in {run.folder}")
