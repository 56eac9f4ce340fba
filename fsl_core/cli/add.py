from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fsl_core.cli import common
from fsl_core.errors import UserError, counted

if TYPE_CHECKING:
    from fsl_core.model.model import Model


def command(
    model: common.ModelArgument,
    out: Annotated[Path, typer.Option(metavar="NEW", help="A new folder for the result.")],
    folder: Annotated[Path | None, typer.Argument(metavar="[DATA]", help=common.DATA_HELP)] = None,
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
    no_gallery: Annotated[
        bool,
        typer.Option("--no-gallery", help="Leave the training photos' features and names out."),
    ] = False,
    path_column: common.PathColumnOption = None,
    label_column: common.LabelColumnOption = None,
    images: common.ImagesOption = None,
    device: common.DeviceOption = "auto",
    trust_code: common.TrustOption = False,
) -> None:
    """Add classes from a few images each, add images to a class, or remove classes."""
    from fsl_core.console import warn
    from fsl_core.model.model import Model
    from fsl_core.model.photos import Manifest
    from fsl_core.model.storage import refuse_existing

    if folder is None and (replace or not (remove or no_gallery or favour is not None)):
        raise UserError("there is nothing to add. Give a folder of class folders.")
    refuse_existing(out)
    original = Model.load(model, device=device, trust_code=trust_code)
    before = original.remove_classes(remove) if remove else original
    if folder is None:
        after = before.add_features({}, favour)
    else:
        after = before.add_classes(
            Manifest(folder, path_column, label_column, images), replace=replace, favour=favour
        )
    lines = [] if replace else _describe(before, after)
    (after.without_gallery() if no_gallery else after).save(out)
    if after.calibration.caveat:
        warn(after.calibration.caveat)
    if len(after.classes) == 1:
        warn("the model has only one class, so use `fsl predict --reject` to turn others away.")
    common.say(*(f"Removed {name}" for name in remove or ()), *lines)
    common.say(f"The model, with {counted(len(after.classes), 'class')}, is in {out}")


def _describe(before: "Model", after: "Model") -> list[str]:
    from fsl_core.classifier.effects import old_accuracy, resemblances
    from fsl_core.console import warn
    from fsl_core.model.gallery import NO_GALLERY

    lines, similar = [], resemblances(before, after)
    for name, shots in after.shots.items():
        images = counted(len(shots) - len(before.shots.get(name, ())), "image")
        if name in similar:
            guesses = ", ".join(f"{each.label} ({each.probability:.0%})" for each in similar[name])
            lines.append(f"Added {name} from {images}. It resembles {guesses}")
        elif shots is not before.shots.get(name):
            lines.append(f"Gave {name} {images} more")
    if before.gallery and after.gallery and after.method is not before.method:
        had, seen = (
            set(zip(before.gallery.labels, before.gallery.hashes.tolist(), strict=True)),
            set(after.seen_classes),
        )
        has = zip(after.gallery.labels, after.gallery.hashes.tolist(), strict=True)
        gained = Counter(photo[0] for photo in has if photo not in had and photo[0] in seen)
        lines += [f"Gave {name} {counted(count, 'image')} more" for name, count in gained.items()]
        lines.append("Fitted again on the gallery. `fsl test` measures what that gained")
        if not similar:
            return lines
    elif set(after.kept_seen_classes) & {
        n for n in after.shots if after.shots[n] is not before.shots.get(n)
    }:
        warn(f"a known class only gains a second score, which can cost the others: {NO_GALLERY}")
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
