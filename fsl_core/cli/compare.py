import shutil
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fsl_core.cli.common import print_table, say

if TYPE_CHECKING:
    from fsl_core.reporting.comparison import Comparison

MOST_ACROSS = 6
Format = StrEnum("Format", "terminal markdown csv latex json")


def command(
    runs: Annotated[
        list[str], typer.Argument(metavar="RUN...", help="Run folders, or sweep folders.")
    ],
    style: Annotated[Format, typer.Option("--format", help="How to print.")] = Format.terminal,
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
    metric: Annotated[
        list[str] | None,
        typer.Option(help="A metric such as hm, or a pattern such as 'test/5w1s/*'. Repeatable."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="Where report.html goes. By default, a folder in runs/.")
    ] = None,
) -> None:
    """Compare runs with the first, task by task."""
    from fsl_core.console import note, warn
    from fsl_core.errors import UserError, printable
    from fsl_core.files import digest
    from fsl_core.reporting.comparison import compare

    comparison, style = compare(*runs, metrics=metric or ()), Format.json if as_json else style
    try:
        report = comparison.save(out or Path("runs", f"comparison-{digest(runs)[:8]}"))
        note(f"The report is {report}")
    except UserError as error:
        if out:
            raise
        warn(f"{error} Choose a folder with --out.")
    if style is Format.terminal:
        print_comparison(comparison)
    else:
        print(printable(getattr(comparison, style)(), keep="\t\r\n"), end="")
    for text in comparison.notes if style in (Format.csv, Format.json) else ():
        warn(text)


def print_comparison(comparison: "Comparison") -> None:
    """With as many metrics side by side as the terminal has room for."""
    from fsl_core.reporting.table import for_terminal, width_of

    room = shutil.get_terminal_size().columns
    for across in range(MOST_ACROSS, 0, -1):
        tables = [for_terminal(table) for table in comparison.tables(across)]
        if max(map(width_of, tables)) <= room:
            break
    for table in tables:
        print_table(table)
    say(*comparison.footnotes)
