from pathlib import Path
from typing import Annotated

import typer

from fsl_core.cli.common import OverridesArgument, TrustOption, print_results


def command(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.")],
    overrides: OverridesArgument = None,
    out: Annotated[
        Path | None, typer.Option(help="Where the results go. By default, a new folder in runs/.")
    ] = None,
    save_scores: Annotated[
        Path | None,
        typer.Option(metavar="FILE.npz", help="Save the scores of the first way and shot count."),
    ] = None,
    trust_code: TrustOption = False,
) -> None:
    """Evaluate a run again, with no training. method=NAME puts another on its backbone."""
    from fsl_core.evaluation.score_file import ScoreFile
    from fsl_core.runs.evaluate import evaluate

    listeners = [ScoreFile(save_scores)] if save_scores else []
    print_results(
        evaluate(run, overrides or (), out=out, listeners=listeners, trust_code=trust_code)
    )
