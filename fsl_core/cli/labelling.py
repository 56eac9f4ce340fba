"""The commands for photos that have no labels yet."""

import contextlib
import dataclasses
import json
import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

import fsl_core
from fsl_core.cli.common import (
    BackboneOption,
    BackgroundOption,
    DeviceOption,
    JsonLinesOption,
    NamesOption,
    SizeOption,
    SquareOption,
    TrustOption,
    ValueRangeOption,
    WeightsOption,
    say,
)
from fsl_core.console import note
from fsl_core.errors import UserError

FolderArgument = Annotated[
    Path, Argument(metavar="FOLDER", help="Unlabelled photos, in it or at any depth below it.")
]
ModelOption = Annotated[
    Path | None, Option("--model", metavar="MODEL", help="A model that the labels are to improve.")
]

app = Typer()


@app.command()
def suggest(
    folder: FolderArgument,
    model: ModelOption = None,
    names: NamesOption = None,
    count: Annotated[int, Option(min=1, metavar="N", help="How many photos to name.")] = 20,
    as_json: JsonLinesOption = False,
    backbone: BackboneOption = None,
    size: SizeOption = None,
    weights: WeightsOption = None,
    square: SquareOption = None,
    background: BackgroundOption = None,
    value_range: ValueRangeOption = None,
    device: DeviceOption = "auto",
    trust_code: TrustOption = False,
) -> None:
    """Say which photos to label next, the most useful first."""
    _require_folder(folder)
    found = fsl_core.suggest(
        folder,
        fsl_core.Model.load(model, device=device, trust_code=trust_code) if model else None,
        names=names,
        count=count,
        backbone=backbone,
        size=size,
        weights=weights,
        square=square,
        background=background,
        value_range=value_range,
        device=device,
    )
    if not found:
        note(f"the model has learned from every photo in {folder}")
    for each in found:
        if as_json:
            print(json.dumps(dataclasses.asdict(each)))
        elif each.guess is None:
            say(each.path)
        else:
            say(f"{each.path}  ({each.reason}: {each.guess} {each.probability:.0%})")


@app.command()
def label(
    folder: FolderArgument,
    out: Annotated[
        Path, Option(metavar="DIR", help="The folder for labels.csv. Give it again to go on.")
    ],
    model: ModelOption = None,
    names: NamesOption = None,
    port: Annotated[
        int | None, Option(min=0, max=65535, help="By default 8642, or else any free one.")
    ] = None,
    backbone: BackboneOption = None,
    size: SizeOption = None,
    weights: WeightsOption = None,
    square: SquareOption = None,
    background: BackgroundOption = None,
    value_range: ValueRangeOption = None,
    device: DeviceOption = "auto",
    trust_code: TrustOption = False,
) -> None:
    """Label photos on a page in your browser, with a model that learns as you go."""
    from fsl_core.labelling import server
    from fsl_core.labelling.label_file import LabelFile
    from fsl_core.labelling.session import Session

    _require_folder(folder)
    pixels = {"square": square, "background": background, "value_range": value_range}
    options = {"names": names, "backbone": backbone, "size": size, "weights": weights, **pixels}
    loaded = fsl_core.Model.load(model, device=device, trust_code=trust_code) if model else None
    with server.listen(port) as listener, contextlib.closing(LabelFile(out)) as file:
        session = Session.open(folder, file, loaded, device, **options)
        command = _write_next_command(file.path, model, options)
        address = "http://{}:{}/".format(*listener.getsockname())
        print(f"Open {address} to label the photos. Ctrl-C stops.", flush=True)
        server.attach(server.make_app(session, command), listener).serve_forever()
        if any(row["label"] for row in file.read().values()):
            say(f"The labels are in {file.path}. For a model:", f"  {command}")


def _require_folder(folder: Path) -> None:
    if not folder.is_dir():
        cause = "it is a file" if folder.exists() else "there is no such folder"
        raise UserError(f"can't read the folder {folder}: {cause}.")


def _write_next_command(manifest: Path, model: Path | None, options: dict[str, Any]) -> str:
    """Write the command that makes the page's model from its labels."""
    words = ["fsl", "fit", manifest, "--out", "model"]
    if model:
        words = ["fsl", "add", model, manifest, "--out", "larger"]
    for name, value in options.items():
        if value is not None:
            words += [f"--{name.replace('_', '-')}", *(value if name == "value_range" else [value])]
    return shlex.join(map(str, words))
