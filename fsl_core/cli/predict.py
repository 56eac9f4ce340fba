import csv
import dataclasses
import io
import json
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from fsl_core.cli.common import DeviceOption, ModelArgument, TrustOption, say
from fsl_core.errors import UserError, counted, printable

if TYPE_CHECKING:
    from fsl_core.model.predict import Prediction


def command(
    model: ModelArgument,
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
    reject: Annotated[
        float,
        typer.Option(
            min=0,
            max=1,
            metavar="SHARE",
            help='Answer "unknown" for unfamiliar images, giving up this share of known ones.',
        ),
    ] = 0.0,
    explain: Annotated[
        int, typer.Option(min=0, metavar="N", help="Name the N nearest training photos.")
    ] = 0,
    device: DeviceOption = "auto",
    trust_code: TrustOption = False,
) -> None:
    """Name the class of each image. If one is unreadable, the exit status is 2."""
    if as_json and as_csv:
        raise UserError("--json and --csv can't go together. Choose one.")
    from fsl_core.console import error, warn
    from fsl_core.model.model import Model
    from fsl_core.model.predict import UNKNOWN

    loaded, failures = Model.load(model, device=device, trust_code=trust_code), []

    def report(problem: UserError) -> None:
        failures.append(problem)
        error(str(problem))

    answers = loaded.predict(
        paths, top=top, threshold=threshold, reject=reject, explain=explain, on_error=report
    )
    if loaded.calibration.caveat:
        warn(loaded.calibration.caveat)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    nearest, more = min(explain, len(loaded.gallery or ())), ["familiarity", "rejected"]
    if as_json:
        keys = ["path", "label", "probability", "top", *more, *["nearest"] * bool(explain)]
        for answer in map(dataclasses.asdict, answers):
            print(json.dumps({key: answer[key] for key in keys}))
    elif as_csv:
        _print_csv(answers, min(top, len(loaded.classes)), more, nearest)
    else:
        _print_table(answers, [*loaded.classes, UNKNOWN])
    if failures:
        raise UserError(f"{counted(len(failures), 'path')} could not be answered.")


def _print_csv(answers: Iterable["Prediction"], top: int, more: list[str], nearest: int) -> None:
    from fsl_core.reporting.formats import csv_cell

    writer = csv.writer(sys.stdout, lineterminator="\n")
    ranks = [f"top{rank + 1}_{part}" for rank in range(top) for part in ("label", "probability")]
    near = [f"nearest{rank + 1}_{part}" for rank in range(nearest) for part in ("name", "label")]
    writer.writerow(["path", "label", "probability", *ranks, *more, *near])
    for answer in answers:
        cells = [answer.path, answer.label, answer.probability]
        cells += [cell for each in answer.top for cell in (each.label, each.probability)]
        cells += [getattr(answer, name) for name in more]
        cells += [cell for each in answer.nearest for cell in (each.name, each.label)]
        writer.writerow(f"{c:.6f}" if isinstance(c, float) else csv_cell(c) for c in cells)


def _print_table(answers: Iterable["Prediction"], labels: Sequence[str]) -> None:
    """A line at a time, so the columns are as wide as the longest label could need."""
    from rich.cells import cell_len, set_cell_size

    width = max(cell_len(printable(label)) for label in labels)
    print(f"{'label':{width}}  probability  path  (other guesses)")
    for answer in answers:
        others = answer.top if answer.rejected else answer.top[1:]
        guesses = ", ".join(f"{each.label} {each.probability:.1%}" for each in others)
        label = set_cell_size(printable(answer.label), width)
        parts = [
            label,
            f"{answer.probability:11.1%}",
            answer.path,
            *[f"({guesses})"] * bool(others),
        ]
        if answer.familiarity is not None:
            parts.append(f"familiarity {answer.familiarity:.0%}")
        say("  ".join(parts + [f"[rejected: {answer.rejected}]"] * bool(answer.rejected)))
        say(
            *(
                f"    like {each.name} ({each.label}, {each.similarity:.2f})"
                for each in answer.nearest
            )
        )
