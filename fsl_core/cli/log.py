from pathlib import Path
from typing import Annotated

import typer

from fsl_core.cli.common import OverridesArgument


def command(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder, or a sweep's.")],
    overrides: OverridesArgument = None,
) -> None:
    """Record a finished run or sweep in MLflow, after tracking failed or was off."""
    from fsl_core.runs.tracking import log

    log(run, overrides or ())
