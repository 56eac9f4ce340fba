from pathlib import Path
from typing import Annotated, Any

import typer

from fsl_core.cli.common import OverridesArgument, SmokeOption
from fsl_core.cli.compare import print_comparison
from fsl_core.errors import RunError, UserError, counted


def command(
    source: Annotated[
        str, typer.Argument(metavar="SWEEP", help="A sweep file or a recipe, by path or by name.")
    ],
    overrides: OverridesArgument = None,
    grid: Annotated[
        list[str] | None,
        typer.Option(metavar="a.b=x,y", help="An option and the values to try. Repeatable."),
    ] = None,
    seeds: Annotated[str, typer.Option(metavar="0,1,2", help="The seeds of every run.")] = "",
    only: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A variant to run. Repeatable.")
    ] = None,
    jobs: Annotated[int, typer.Option(help="Runs at a time, each in its own process.")] = 1,
    stages: Annotated[
        Path | None, typer.Option(help="A folder of trained stages, to share with other sweeps.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The sweep's folder. By default, a new one in runs/.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on with the sweep in --out, or start it.")
    ] = False,
    smoke: SmokeOption = False,
) -> None:
    """Run a grid of methods, options and seeds, and compare them."""
    from fsl_core.runs.sweeps.execute import sweep

    axes: dict[str, list[Any]] = {}
    for axis in grid or ():
        name, _, text = axis.partition("=")
        if not text:
            raise UserError(f"--grid {axis}: write it as name=x,y, such as method=castle,protonet.")
        axes.setdefault(name.strip(), []).extend(_values(text, f"--grid {axis}"))
    numbers = _values(seeds, f"--seeds {seeds}")
    result = sweep(
        source,
        overrides or (),
        grid=axes,
        seeds=numbers,
        only=only or (),
        out=out,
        stages=stages,
        jobs=jobs,
        resume=resume,
        smoke=smoke,
    )
    if result.comparison:
        print_comparison(result.comparison)
        print(f"Results are in {result.folder}")
    if result.failed:
        causes = "".join(f"\n  {folder}: {cause}" for folder, cause in result.failed.items())
        raise RunError(
            f"{counted(len(result.failed), 'run')} failed. To try again, repeat the command with "
            f"--out {result.folder} --resume.{causes}"
        )


def _values(text: str, where: str) -> list[Any]:
    """YAML values between commas, with or without brackets round the lot."""
    from fsl_core.recipe.yaml_text import parse

    values: list[Any] = parse(f"[{text}]", lambda line: where)[0]
    return values[0] if len(values) == 1 and isinstance(values[0], list) else values
