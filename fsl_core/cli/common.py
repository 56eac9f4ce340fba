"""Arguments and output that several kinds of command share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from rich.console import Console
from rich.table import Column, Table
from typer import Argument, Option

from fsl_core.errors import printable

OverridesArgument = Annotated[
    list[str] | None,
    Argument(metavar="[a.b=value]...", help="Settings to change. Each value is YAML."),
]
DeviceOption = Annotated[
    Literal["auto", "cpu", "cuda", "mps"],
    Option(help="auto is a CUDA GPU if one works. mps, for Apple's GPUs, is untested."),
]
ModelArgument = Annotated[Path, Argument(metavar="MODEL", help="A model's or a run's folder.")]
JsonLinesOption = Annotated[bool, Option("--json", help="Print JSON Lines.")]
SmokeOption = Annotated[
    bool, Option("--smoke", help="Do only a few steps and tasks of every stage.")
]
StagesOption = Annotated[
    Path | None, Option(help="A folder that keeps trained stages, to share with other commands.")
]
BackboneOption = Annotated[
    str | None,
    Option(metavar="NAME", help="A timm or Hugging Face model, such as resnet18.a1_in1k."),
]
NamesOption = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="Classes by name, with or without photos: a line each, `name` or `name: description`.",
    ),
]
SizeOption = Annotated[int | None, Option(help="The side of its input, in pixels.")]
WeightsOption = Annotated[
    Path | None, Option(metavar="FILE", help="Its checkpoint, in place of a download.")
]
SquareOption = Annotated[
    Literal["crop", "stretch", "pad"] | None, Option(help="How an oblong image is made square.")
]
BackgroundOption = Annotated[
    str | None, Option(metavar="COLOUR", help="Behind transparency, and in the padding.")
]
ValueRangeOption = Annotated[
    tuple[float, float] | None,
    Option(metavar="BLACK WHITE", help="For images of over 8 bits a value."),
]
TrustOption = Annotated[
    bool, Option("--trust-code", help="Run its plugin files, though you have never run them.")
]


def say(*lines: str) -> None:
    """Print text that may hold a user's names."""
    for line in lines:
        print(printable(line))


def print_table(table: Table) -> None:
    """Print a table at its natural width, so that no figure is ever cut short."""
    make_console().print(table)


def print_columns(header: Sequence[str], *rows: Sequence[str]) -> None:
    """Print a table with no rules. Its figures, and their headings, are set to the right."""
    table = Table(*(Column(name, justify="right") for name in header), box=None)
    table.columns[0].justify = "right" if all(row[0].isdigit() for row in rows) else "left"
    for row in rows:
        table.add_row(*row)
    print_table(table)


def make_console() -> Console:
    """Make a console on standard output that no table is too wide for."""
    return Console(width=10_000, highlight=False)
