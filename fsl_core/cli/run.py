from pathlib import Path
from typing import Annotated

import typer

from fsl_core.cli.common import (
    OverridesArgument,
    RecipeArgument,
    SmokeOption,
    TrustOption,
    print_results,
)


def command(
    recipe: RecipeArgument,
    overrides: OverridesArgument = None,
    out: Annotated[
        Path | None, typer.Option(help="The run's folder. By default, a new one in runs/.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on with the run in --out, or start it.")
    ] = False,
    smoke: SmokeOption = False,
    trust_code: TrustOption = False,
) -> None:
    """Train and evaluate a recipe."""
    from fsl_core.runs.execute import run

    print_results(
        run(recipe, overrides or (), out=out, resume=resume, smoke=smoke, trust_code=trust_code)
    )
