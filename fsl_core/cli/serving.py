"""The commands that put a model to work."""

import io
import itertools
import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

import fsl_core
from fsl_core.cli.common import DeviceOption, JsonLinesOption, ModelArgument, TrustOption, say
from fsl_core.console import error, note, warn
from fsl_core.errors import UserError, counted
from fsl_core.files import refuse_existing

OUTPUT_HELP = "Give the ONNX file that output too."
MAX_CHANGES_NAMED = 10

app = Typer()


@app.command()
def predict(
    model: ModelArgument,
    paths: Annotated[
        list[str], Argument(metavar="PATH...", help="Images, or folders to search to any depth.")
    ],
    as_json: JsonLinesOption = False,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV.")] = False,
    top: Annotated[int, Option(min=1, help="How many classes to give for an image.")] = 3,
    threshold: Annotated[
        float, Option(min=0, max=1, help='Answer "unknown" below this probability.')
    ] = 0.0,
    reject: Annotated[
        float,
        Option(
            min=0,
            max=1,
            metavar="SHARE",
            help='Answer "unknown" for unfamiliar images, giving up this share of known ones.',
        ),
    ] = 0.0,
    explain: Annotated[
        int, Option(min=0, metavar="N", help="Name the N nearest training photos.")
    ] = 0,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="A new folder for a page of the pictures, by class."),
    ] = None,
    copy_to: Annotated[
        Path | None,
        Option(metavar="DIR", help="A new folder for copies of the images, in class folders."),
    ] = None,
    device: DeviceOption = "auto",
    trust_code: TrustOption = False,
) -> None:
    """Name the class of each image. If one is unreadable, the exit status is 2."""
    from fsl_core.reporting import predictions, sorted_photos

    if as_json and as_csv:
        raise UserError("--json and --csv can't go together. Choose one.")
    for folder in filter(None, (out, copy_to)):
        refuse_existing(folder)
    loaded, failures = fsl_core.Model.load(model, device=device, trust_code=trust_code), []

    def report(problem: UserError) -> None:
        failures.append(problem)
        error(str(problem))

    answers = loaded.predict(
        paths, top=top, threshold=threshold, reject=reject, explain=explain, on_error=report
    )
    answers, kept = itertools.tee(answers) if out or copy_to else (answers, iter(()))
    if loaded.calibration.caveat:
        warn(loaded.calibration.caveat)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    if as_json:
        lines = predictions.format_json(answers, bool(explain))
    elif as_csv:
        lines = predictions.format_csv(answers, loaded, top, explain)
    else:
        lines = predictions.format_table(answers, loaded)
    for line in lines:
        print(line)
    groups = sorted_photos.group_by_answer(kept)
    if copy_to and groups:  # first, since the page may go into the same folder
        sorted_photos.copy_photos(groups, copy_to)
        note(f"The copies are in {copy_to}")
    if out and groups:
        note(f"The page is {sorted_photos.write_page(groups, loaded, out)}")
    if failures:
        raise UserError(f"{counted(len(failures), 'path')} could not be answered.")


@app.command()
def export(
    model: ModelArgument,
    out: Annotated[Path, Option(metavar="PATH", help="A new ONNX file, or MLflow folder.")],
    kind: Annotated[Literal["onnx", "mlflow"], Option("--format", help="What to write.")] = "onnx",
    embedding: Annotated[bool, Option("--embedding", help=OUTPUT_HELP)] = False,
    familiarity: Annotated[bool, Option("--familiarity", help=OUTPUT_HELP)] = False,
    int8: Annotated[
        bool, Option("--int8", help="8-bit weights, for a quarter of the size. Needs --photos.")
    ] = False,
    photos: Annotated[
        Path | None, Option(metavar="FOLDER", help="Photos on which to count changed answers.")
    ] = None,
    trust_code: TrustOption = False,
) -> None:
    """Write a model that runs without fsl or torch."""
    if embedding and kind != "onnx":
        raise UserError("--embedding is for --format onnx.")
    loaded = fsl_core.Model.load(model, device="cpu", trust_code=trust_code)
    if kind == "onnx":
        found = fsl_core.export_onnx(
            loaded, out, embedding=embedding, familiarity=familiarity, int8=int8, photos=photos
        )
    else:
        found = fsl_core.export_mlflow(loaded, out, int8=int8, photos=photos)
    if found:
        say(
            f"Answers changed: {len(found.changed)} of {found.images} "
            f"({len(found.changed) / found.images:.1%}). "
            f"No probability moved by more than {100 * found.largest_difference:.1f} points.",
            *(f"  {path}" for path in found.changed[:MAX_CHANGES_NAMED]),
        )
        if len(found.changed) > MAX_CHANGES_NAMED:
            say(f"  and {len(found.changed) - MAX_CHANGES_NAMED} more")
    say(f"The {kind} model is in {out}")
