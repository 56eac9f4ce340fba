from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fsl_core.cli.common import DeviceOption
from fsl_core.errors import UserError, counted

if TYPE_CHECKING:
    from fsl_core.model.model import Model


def command(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model's or a run's folder.")],
    out: Annotated[Path, typer.Option(metavar="NEW", help="A new folder for the result.")],
    folder: Annotated[
        Path | None, typer.Argument(metavar="[FOLDER]", help="A folder of images for each class.")
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Keep only the new classes.")] = False,
    remove: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASS", help="Take this class out first. May be repeated."),
    ] = None,
    favour: Annotated[
        float | None,
        typer.Option(
            help="How many times as common as an old class an added one is taken to be. "
            "Lower spares the old classes. By default the two groups are balanced."
        ),
    ] = None,
    device: DeviceOption = "auto",
) -> None:
    """Add classes from a few images each, add images to a class, or remove classes."""
    from fsl_core.console import warn
    from fsl_core.model.model import Model
    from fsl_core.model.storage import refuse_existing

    if folder is None and (replace or not (remove or favour is not None)):
        raise UserError("there is nothing to add. Give a FOLDER of class folders.")
    refuse_existing(out)
    original = Model.load(model, device=device)
    before = original.remove_classes(remove) if remove else original
    if folder is None:
        after = before.add_features({}, favour)
    else:
        after = before.add_classes(folder, replace=replace, favour=favour)
    lines = [] if replace else _describe(before, after)
    after.save(out)
    if after.scaling.caveat:
        warn(after.scaling.caveat)
    for line in [*(f"Removed {name}" for name in remove or ()), *lines]:
        print(line)
    print(f"The model, with {counted(len(after.classes), 'class')}, is in {out}")


def _describe(before: "Model", after: "Model") -> list[str]:
    from fsl_core.model.effects import old_accuracy, resemblances

    lines, similar = [], resemblances(before, after)
    for name, shots in after.shots.items():
        images = counted(len(shots) - len(before.shots.get(name, ())), "image")
        if name in similar:
            guesses = ", ".join(f"{each.label} ({each.probability:.0%})" for each in similar[name])
            lines.append(f"Added {name} from {images}. It resembles {guesses}")
        elif shots is not before.shots.get(name):
            lines.append(f"Gave {name} {images} more")
    if not (lines or after.favour != before.favour):
        return []
    if not (old := old_accuracy(before, after)):
        return [
            *lines,
            "What the old classes lose is unknown: the model has no spare images of them.",
        ]
    lines.append(
        f"Old classes: {old.before:.1f}% before, {old.after:.1f}% after, "
        f"a loss of {old.before - old.after:.1f} points on {counted(old.images, 'image')}"
    )
    if old.losers:
        losers = ", ".join(f"{name} ({loss:.0f})" for name, loss in old.losers.items())
        lines.append(f"Most points are lost by {losers}")
    return lines
