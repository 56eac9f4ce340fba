import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from fsl_core.cli import common
from fsl_core.cli.common import print_table, say

if TYPE_CHECKING:
    from fsl_core.classifier.fit import Fit


def command(
    folder: Annotated[Path, typer.Argument(metavar="DATA", help=common.DATA_HELP)],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="A new folder for the model.")],
    val: Annotated[
        Path | None,
        typer.Option(
            metavar="DATA", help="Photos to measure on. By default, DATA's own val split."
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    backbone: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="A timm or Hugging Face model, such as resnet18.a1_in1k."
        ),
    ] = None,
    size: Annotated[int | None, typer.Option(help="The side of its input, in pixels.")] = None,
    weights: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Its checkpoint, in place of a download.")
    ] = None,
    square: Annotated[
        Literal["crop", "stretch", "pad"] | None,
        typer.Option(help="How an oblong image is made square."),
    ] = None,
    background: Annotated[
        str | None, typer.Option(metavar="COLOUR", help="Behind transparency, and in the padding.")
    ] = None,
    value_range: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="BLACK WHITE", help="For images of over 8 bits a value."),
    ] = None,
    gallery: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Keep features of at most so many photos, or none."),
    ] = None,
    path_column: common.PathColumnOption = None,
    label_column: common.LabelColumnOption = None,
    images: common.ImagesOption = None,
    device: common.DeviceOption = "auto",
) -> None:
    """Make a classifier from labelled photos, with no recipe and no GPU."""
    from fsl_core.classifier.fit import fit
    from fsl_core.console import warn
    from fsl_core.model.gallery import MOST_PHOTOS
    from fsl_core.model.photos import Manifest
    from fsl_core.model.storage import refuse_existing

    refuse_existing(out)
    found = fit(
        Manifest(folder, path_column, label_column, images),
        val=val and Manifest(val, path_column, label_column, images),
        backbone=backbone,
        size=size,
        weights=weights,
        square=square,
        background=background,
        value_range=value_range,
        gallery=MOST_PHOTOS if gallery is None else gallery,
        device=device,
    )
    found.model.save(out)
    if found.model.calibration.caveat:
        warn(found.model.calibration.caveat)
    if as_json:
        print(json.dumps(_plain(found) | {"model": str(out)}, indent=2))
    else:
        _print_fit(found)
        say(f"The model is in {out}")


def _plain(found: "Fit") -> dict[str, Any]:
    architecture = found.model.architecture
    return {
        "accuracy": found.accuracy,
        "accuracy_range": found.accuracy_range,
        "basis": found.basis,
        "forecasts": [
            vars(each) | {"harmonic_mean": each.harmonic_mean} for each in found.forecasts
        ],
        "classes": found.model.classes,
        "backbone": architecture.backbone.name,
        "method": architecture.method.plain(),
    }


def _print_fit(found: "Fit") -> None:
    from rich.table import Table

    from fsl_core.errors import counted

    model = found.model
    method = model.architecture.method
    options = method.options.model_dump(exclude_defaults=True)
    changed = [f"{name}={value}" for name, value in options.items() if value is not None]
    print(f"Backbone: {model.architecture.backbone.name}")
    print(" ".join(["Method:", method.name, *changed]))
    print(f"Held-out accuracy: {found.accuracy:.1f}% among {len(model.seen_classes)} classes")
    low, high = found.accuracy_range
    print(f"Expect {low:.0f}% to {high:.0f}% on new photos, going by {found.basis}")
    if model.added_classes:
        say(f"Added afterwards, for having few images: {', '.join(model.added_classes)}")
    if not found.forecasts:
        return
    print(f"What to expect, from adding {counted(found.forecasts[0].ways, 'held-out class')}:")
    table = Table(box=None)
    for heading in ("images each", "new classes", "old classes lose", "harmonic mean"):
        table.add_column(heading, justify="right")
    for each in found.forecasts:
        loss = f"{each.old_before - each.old:.1f} points"
        table.add_row(str(each.shots), f"{each.new:.1f}%", loss, f"{each.harmonic_mean:.1f}%")
    print_table(table)
