"""The commands that run recipes and sweeps, and that compare and track their results."""

import shutil
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

import fsl_core
from fsl_core.cli.common import OverridesArgument, TrustOption, make_console, print_table, say
from fsl_core.console import note, warn
from fsl_core.errors import RunError, UserError, counted, printable

MAX_ACROSS = 6
Format = StrEnum("Format", "terminal markdown csv latex json")
RecipeArgument = Annotated[
    str, Argument(metavar="RECIPE", help="A YAML file, or a built-in recipe's name.")
]
SmokeOption = Annotated[
    bool, Option("--smoke", help="Do only a few steps and tasks of every stage.")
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
    smoke: SmokeOption = False,
    trust_code: TrustOption = False,
) -> None:
    """Train and evaluate a recipe."""
    done = fsl_core.run(
        recipe, overrides or (), out=out, resume=resume, smoke=smoke, trust_code=trust_code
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
def sweep(
    source: Annotated[
        str, Argument(metavar="SWEEP", help="A sweep file or a recipe, by path or by name.")
    ],
    overrides: OverridesArgument = None,
    grid: Annotated[
        list[str] | None,
        Option(metavar="a.b=x,y", help="An option and the values to try. Repeatable."),
    ] = None,
    seeds: Annotated[str, Option(metavar="0,1,2", help="The seeds of every run.")] = "",
    only: Annotated[
        list[str] | None, Option(metavar="NAME", help="A variant to run. Repeatable.")
    ] = None,
    jobs: Annotated[int, Option(help="Runs at a time, each in its own process.")] = 1,
    stages: Annotated[
        Path | None, Option(help="A folder of trained stages, to share with other sweeps.")
    ] = None,
    out: Annotated[
        Path | None, Option(help="The sweep's folder. By default, a new one in runs/.")
    ] = None,
    resume: Annotated[
        bool, Option("--resume", help="Go on with the sweep in --out, or start it.")
    ] = False,
    smoke: SmokeOption = False,
) -> None:
    """Run a grid of methods, options and seeds, and compare them."""
    axes: dict[str, list[Any]] = {}
    for axis in grid or ():
        name, _, text = axis.partition("=")
        if not text:
            raise UserError(f"--grid {axis}: write it as name=x,y, such as method=castle,protonet.")
        axes.setdefault(name.strip(), []).extend(_parse_values(text, f"--grid {axis}"))
    result = fsl_core.sweep(
        source,
        overrides or (),
        grid=axes,
        seeds=_parse_values(seeds, f"--seeds {seeds}"),
        only=only or (),
        out=out,
        stages=stages,
        jobs=jobs,
        resume=resume,
        smoke=smoke,
    )
    if result.comparison:
        _print_comparison(result.comparison)
        print(f"Results are in {result.folder}")
    if result.failed:
        causes = "".join(f"\n  {folder}: {cause}" for folder, cause in result.failed.items())
        raise RunError(
            f"{counted(len(result.failed), 'run')} failed. To try again, repeat the command with "
            f"--out {result.folder} --resume.{causes}"
        )


@app.command()
def compare(
    runs: Annotated[list[str], Argument(metavar="RUN...", help="Run folders, or sweep folders.")],
    style: Annotated[Format, Option("--format", help="How to print.")] = Format.terminal,
    as_json: Annotated[bool, Option("--json", help="The same as --format json.")] = False,
    metric: Annotated[
        list[str] | None,
        Option(help="A metric such as hm, or a pattern such as 'test/5w1s/*'. Repeatable."),
    ] = None,
    out: Annotated[
        Path | None, Option(help="Where report.html goes. By default, a folder in runs/.")
    ] = None,
) -> None:
    """Compare runs with the first, task by task."""
    comparison = fsl_core.compare(*runs, metrics=metric or ())
    style = Format.json if as_json else style
    try:
        report = comparison.save(out or Path("runs", f"comparison-{fsl_core.digest(runs)[:8]}"))
        note(f"The report is {report}")
    except UserError as error:
        if out:
            raise
        warn(f"{error} Choose a folder with --out.")
    if style is Format.terminal:
        _print_comparison(comparison)
    else:
        print(printable(getattr(comparison, style)(), keep="\t\r\n"), end="")
    for text in comparison.notes if style in (Format.csv, Format.json) else ():
        warn(text)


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


def _parse_values(text: str, where: str) -> list[Any]:
    """Parse YAML values between commas, with or without brackets round the lot."""
    from fsl_core.recipe.yaml_text import parse

    values: list[Any] = parse(f"[{text}]", lambda line: where)[0]
    return values[0] if len(values) == 1 and isinstance(values[0], list) else values


def _print_results(run: "fsl_core.Run") -> None:
    from fsl_core import distributed
    from fsl_core.reporting.table import for_terminal, results_grid

    if distributed.is_leader():
        assert run.results is not None
        print_table(for_terminal(results_grid(run.results)))
        say(f"Results are in {run.folder}")


def _print_comparison(comparison: "fsl_core.Comparison") -> None:
    """Print as many metrics side by side as the terminal has room for."""
    from fsl_core.reporting.table import for_terminal

    room = shutil.get_terminal_size().columns
    for across in range(MAX_ACROSS, 0, -1):
        tables = [for_terminal(table) for table in comparison.tables(across)]
        if max(make_console().measure(table).maximum for table in tables) <= room:
            break
    for table in tables:
        print_table(table)
    say(*comparison.footnotes)
