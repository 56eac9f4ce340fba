"""Arguments and output that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from fsl_core.errors import printable

if TYPE_CHECKING:
    from rich.table import Table

    from fsl_core.runs.context import Run

RecipeArgument = Annotated[
    str, typer.Argument(metavar="RECIPE", help="A YAML file, or a built-in recipe's name.")
]
OverridesArgument = Annotated[
    list[str] | None,
    typer.Argument(metavar="[a.b=value]...", help="Settings to change. Each value is YAML."),
]
SmokeOption = Annotated[
    bool, typer.Option("--smoke", help="Do only a few steps and tasks of every stage.")
]
DeviceOption = Annotated[
    Literal["auto", "cpu", "cuda", "mps"],
    typer.Option(help="auto is a CUDA GPU if one works. mps, for Apple's GPUs, is untested."),
]
ModelArgument = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A model's or a run's folder.")
]
TrustOption = Annotated[
    bool,
    typer.Option("--trust-code", help="Run its plugin files, though you have never run them."),
]
DATA_HELP = "Class folders, split folders, a CSV file, or an archive of any of these."
PathColumnOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="A CSV file's column of files or ids.")
]
LabelColumnOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="A CSV file's column of labels.")
]
ImagesOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The folder that a CSV file's paths start from.")
]


def say(*lines: str) -> None:
    """Print text that may hold a user's names."""
    for line in lines:
        print(printable(line))


def print_table(table: "Table") -> None:
    """At its natural width, so that no figure is ever cut short."""
    from rich.console import Console

    Console(width=10_000, highlight=False).print(table)


def print_results(run: "Run") -> None:
    from fsl_core import distributed
    from fsl_core.reporting.table import results_table

    if not distributed.is_leader():
        return
    assert run.results is not None
    print_table(results_table(run.results))
    say(f"Results are in {run.folder}")
