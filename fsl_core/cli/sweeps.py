"""The commands that make many runs, and that compare them."""

import shlex
import shutil
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

import fsl_core
from fsl_core.cli.common import (
    OverridesArgument,
    SmokeOption,
    StagesOption,
    make_console,
    print_table,
    say,
)
from fsl_core.console import note, warn
from fsl_core.errors import RunError, UserError, counted, printable

MAX_ACROSS = 6
Format = StrEnum("Format", "terminal markdown csv latex json")
SweepArgument = Annotated[
    str, Argument(metavar="SWEEP", help="A sweep file or a recipe, by path or by name.")
]
GridOption = Annotated[
    list[str] | None, Option(metavar="a.b=x,y", help="An option and a row's values. Repeatable.")
]
OnlyOption = Annotated[
    list[str] | None, Option(metavar="NAME", help="A variant or a row to run. Repeatable.")
]
JobsOption = Annotated[int | None, Option(help="Runs at a time, each in its own process.")]
LauncherOption = Annotated[
    str | None, Option(metavar="NAME", help="local or slurm. Set its options as launcher.a=value.")
]
OutOption = Annotated[Path | None, Option(help="Its folder. By default, a new one in runs/.")]
ResumeOption = Annotated[
    bool, Option("--resume", help="Go on with the work in --out, or start it.")
]
DryRunOption = Annotated[
    bool, Option("--dry-run", help="Only list the runs, their shared stages, and what is done.")
]

app = Typer()


@app.command()
def sweep(
    source: SweepArgument,
    overrides: OverridesArgument = None,
    grid: GridOption = None,
    seeds: Annotated[str, Option(metavar="0,1,2", help="The seeds of every run.")] = "",
    only: OnlyOption = None,
    jobs: JobsOption = None,
    launcher: LauncherOption = None,
    stages: StagesOption = None,
    out: OutOption = None,
    resume: ResumeOption = False,
    smoke: SmokeOption = False,
    dry_run: DryRunOption = False,
) -> None:
    """Run a grid of methods, options and seeds, and compare them."""
    result = fsl_core.sweep(
        source,
        overrides or (),
        grid=_parse_grid(grid or []),
        seeds=_parse_values(seeds, f"--seeds {seeds}"),
        only=only or (),
        out=out,
        stages=stages,
        jobs=jobs,
        launcher=launcher and _parse(launcher, f"--launcher {launcher}"),
        resume=resume,
        smoke=smoke,
        dry_run=dry_run,
    )
    say(*result.work)
    if result.comparison:
        _print_comparison(result.comparison)
        say(f"Results are in {result.folder}")
    _raise_failures(result.failed, "run", result.folder)


@app.command()
def tune(
    source: SweepArgument,
    overrides: OverridesArgument = None,
    space: Annotated[
        list[str] | None,
        Option(
            metavar="a.b=SPACE",
            help="A setting to tune, in place of those that the methods declare: a list of "
            "choices, or {low: 1e-4, high: 0.1, log: true}. Repeatable.",
        ),
    ] = None,
    metric: Annotated[
        str | None,
        Option(metavar="KEY", help="Such as hm, val/5w1s/hm or hm,acc. By default, the headline."),
    ] = None,
    trials: Annotated[int, Option(help="Trials for each row.")] = 20,
    grid: GridOption = None,
    only: OnlyOption = None,
    jobs: JobsOption = None,
    launcher: LauncherOption = None,
    stages: StagesOption = None,
    out: OutOption = None,
    resume: ResumeOption = False,
    smoke: SmokeOption = False,
    dry_run: DryRunOption = False,
) -> None:
    """Choose every row's settings on validation classes, and write them as a sweep."""
    from fsl_core.reporting.table import for_terminal

    result = fsl_core.tune(
        source,
        overrides or (),
        space=_parse_space(space or []),
        metric=metric,
        trials=trials,
        grid=_parse_grid(grid or []),
        only=only or (),
        out=out,
        stages=stages,
        jobs=jobs,
        launcher=launcher and _parse(launcher, f"--launcher {launcher}"),
        resume=resume,
        smoke=smoke,
        dry_run=dry_run,
    )
    say(*result.work)
    for table in result.tables:
        print_table(for_terminal(table))
    if not dry_run:
        shared = ["--stages", str(stages or result.folder / "stages")]
        command = shlex.join(["fsl", "sweep", str(result.tuned), "--seeds", "0,1,2", *shared])
        say(f"The report is {result.folder / 'report.html'}", f"To test the winners: {command}")
    _raise_failures(result.failed, "trial", result.folder)


@app.command()
def compare(
    runs: Annotated[list[str], Argument(metavar="RUN...", help="Run folders, or sweep folders.")],
    style: Annotated[Format, Option("--format", help="How to print.")] = Format.terminal,
    as_json: Annotated[bool, Option("--json", help="The same as --format json.")] = False,
    differences: Annotated[
        bool, Option("--diff", help="In LaTeX too, give each row's difference from the baseline.")
    ] = False,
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
        text = (
            comparison.latex(differences) if style is Format.latex else getattr(comparison, style)()
        )
        print(printable(text, keep="\t\r\n"), end="")
    for text in comparison.notes if style in (Format.csv, Format.json) else ():
        warn(text)


def _parse(text: str, where: str) -> Any:
    from fsl_core.recipe.yaml_text import parse

    value, given = parse(text, lambda line: where)
    if given.problems:
        raise UserError(*given.problems)
    return value


def _parse_values(text: str, where: str) -> list[Any]:
    """Parse YAML values between commas, with or without brackets round the lot."""
    values: list[Any] = _parse(f"[{text}]", where)
    return values[0] if len(values) == 1 and isinstance(values[0], list) else values


def _parse_grid(grid: list[str]) -> dict[str, list[Any]]:
    axes: dict[str, list[Any]] = {}
    for axis in grid:
        name, _, text = axis.partition("=")
        if not text:
            raise UserError(f"--grid {axis}: write it as name=x,y, such as method=castle,protonet.")
        axes.setdefault(name.strip(), []).extend(_parse_values(text, f"--grid {axis}"))
    return axes


def _parse_space(given: list[str]) -> dict[str, Any]:
    space = {}
    for each in given:
        name, _, text = (part.strip() for part in each.partition("="))
        if not text or name in space:
            raise UserError(f"--space {each}: write each setting once, as name=[x,y] or a range.")
        values = _parse_values(text, f"--space {each}")
        is_range = len(values) == 1 and isinstance(values[0], dict) and text.startswith("{")
        space[name] = values[0] if is_range else values
    return space


def _raise_failures(failed: Mapping[Path, str], noun: str, folder: Path) -> None:
    if failed:
        causes = "".join(f"\n  {run}: {cause}" for run, cause in failed.items())
        raise RunError(
            f"{counted(len(failed), noun)} failed. To try again, repeat the command with "
            f"--out {folder} --resume.{causes}"
        )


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
