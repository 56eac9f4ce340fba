from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fsl_core.cli.common import DeviceOption, print_table

if TYPE_CHECKING:
    from fsl_core.fitting.fit import Fit


def command(
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="A folder of images for each class.")
    ],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="A new folder for the model.")],
    backbone: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A pretrained timm model, such as resnet18.a1_in1k."),
    ] = None,
    size: Annotated[int | None, typer.Option(help="The side of its input, in pixels.")] = None,
    weights: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Its checkpoint, in place of a download.")
    ] = None,
    device: DeviceOption = "auto",
) -> None:
    """Make a classifier from a folder of class folders, with no recipe and no GPU."""
    from fsl_core.console import warn
    from fsl_core.fitting.fit import fit
    from fsl_core.model.storage import refuse_existing

    refuse_existing(out)
    found = fit(folder, backbone=backbone, size=size, weights=weights, device=device)
    found.model.save(out)
    if found.model.scaling.caveat:
        warn(found.model.scaling.caveat)
    _print_fit(found)
    print(f"The model is in {out}")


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
    if model.added_classes:
        print(f"Added afterwards, for having few images: {', '.join(model.added_classes)}")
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
