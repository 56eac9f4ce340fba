import csv
import dataclasses
import io
import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fsl_core.cli.common import DeviceOption
from fsl_core.errors import UserError, counted

if TYPE_CHECKING:
    from fsl_core.model.predict import Prediction


def command(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model's or a run's folder.")],
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="Images, or folders to search to any depth."),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON Lines.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    top: Annotated[int, typer.Option(min=1, help="How many classes to give for an image.")] = 3,
    threshold: Annotated[
        float, typer.Option(min=0, max=1, help='Answer "unknown" below this probability.')
    ] = 0.0,
    device: DeviceOption = "auto",
) -> None:
    """Name the class of each image. If one is unreadable, the exit status is 2."""
    from fsl_core.console import error, warn
    from fsl_core.model.model import Model
    from fsl_core.model.predict import UNKNOWN

    if as_json and as_csv:
        raise UserError("--json and --csv can't go together. Choose one.")
    loaded, failures = Model.load(model, device=device), []

    def report(problem: UserError) -> None:
        failures.append(problem)
        error(str(problem))

    answers = loaded.predict(paths, top=top, threshold=threshold, on_error=report)
    if loaded.scaling.caveat:
        warn(loaded.scaling.caveat)
    if threshold and UNKNOWN in loaded.classes:
        warn(f'"{UNKNOWN}" is also a class here. Its probability tells the two apart.')
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file's name needn't be valid text
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    if as_json:
        for answer in answers:
            print(json.dumps(dataclasses.asdict(answer)))
    elif as_csv:
        _print_csv(answers, min(top, len(loaded.classes)))
    else:
        _print_table(answers, [*loaded.classes, UNKNOWN])
    if failures:
        raise UserError(f"{counted(len(failures), 'path')} could not be answered.")


def _print_csv(answers: Iterable["Prediction"], top: int) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    ranks = [f"top{rank + 1}_{part}" for rank in range(top) for part in ("label", "probability")]
    writer.writerow(["path", "label", "probability", *ranks])
    for answer in answers:
        guesses = [cell for each in answer.top for cell in (each.label, f"{each.probability:.6f}")]
        writer.writerow([answer.path, answer.label, f"{answer.probability:.6f}", *guesses])


def _print_table(answers: Iterable["Prediction"], labels: Sequence[str]) -> None:
    """A line at a time, so the columns are as wide as the longest label could need."""
    from rich.cells import cell_len, set_cell_size

    width = max(map(cell_len, labels))
    print(f"{'label':{width}}  probability  path  (other guesses)")
    for answer in answers:
        others = [f"{g.label} {g.probability:.1%}" for g in answer.top if g.label != answer.label]
        line = f"{set_cell_size(answer.label, width)}  {answer.probability:11.1%}  {answer.path}"
        print(f"{line}  ({', '.join(others)})" if others else line)
