"""The commands that make a photo classifier, change it and measure it."""

import dataclasses
import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import fsl_core
from fsl_core.cli.common import (
    BackgroundOption,
    DeviceOption,
    JsonLinesOption,
    ModelArgument,
    NamesOption,
    SizeOption,
    SquareOption,
    TrustOption,
    ValueRangeOption,
    WeightsOption,
    print_columns,
    print_table,
    say,
)
from fsl_core.console import note, warn
from fsl_core.errors import UserError, counted
from fsl_core.files import refuse_existing

DATA_HELP = "Class or split folders, a CSV file, an archive, Parquet files, or a Hub name."
PathColumnOption = Annotated[
    str | None, Option(metavar="NAME", help="A table's column of files, ids or images.")
]
LabelColumnOption = Annotated[
    str | None, Option(metavar="NAME", help="A table's column of labels.")
]
ImagesOption = Annotated[
    Path | None, Option(metavar="DIR", help="The folder that a CSV file's paths start from.")
]
DataArgument = Annotated[Path, Argument(metavar="DATA", help=DATA_HELP)]
OptionalDataArgument = Annotated[Path | None, Argument(metavar="[DATA]", help=DATA_HELP)]
JsonOption = Annotated[bool, Option("--json", help="Print one JSON object.")]

app = Typer()


@app.command()
def fit(
    out: Annotated[Path, Option(metavar="MODEL", help="A new folder for the model.")],
    folder: OptionalDataArgument = None,
    names: NamesOption = None,
    no_names: Annotated[
        bool, Option("--no-names", help="Don't read the labels as names, though the backbone can.")
    ] = False,
    val: Annotated[
        Path | None,
        Option(metavar="DATA", help="Photos to measure on. By default, DATA's own val split."),
    ] = None,
    as_json: JsonOption = False,
    backbone: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="A timm or Hugging Face model, such as resnet18.a1_in1k. Repeat it to have the "
            "best chosen by folds. auto chooses between DINOv2-small and SigLIP.",
        ),
    ] = None,
    size: SizeOption = None,
    weights: WeightsOption = None,
    square: SquareOption = None,
    background: BackgroundOption = None,
    value_range: ValueRangeOption = None,
    gallery: Annotated[
        int | None,
        Option(min=0, metavar="N", help="Keep features of at most so many photos, not of all."),
    ] = None,
    path_column: PathColumnOption = None,
    label_column: LabelColumnOption = None,
    images: ImagesOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Make a classifier from labelled photos, class names or both, with no recipe and no GPU."""
    from fsl_core.reporting.fitting import describe_fit, fit_to_plain, forecast_rows

    if names and no_names:
        raise UserError("--names and --no-names contradict each other. Give one.")
    refuse_existing(out)
    found = fsl_core.fit(
        folder and fsl_core.Manifest(folder, path_column, label_column, images),
        names=False if no_names else names,
        val=val and fsl_core.Manifest(val, path_column, label_column, images),
        backbone=backbone or None,
        size=size,
        weights=weights,
        square=square,
        background=background,
        value_range=value_range,
        gallery=gallery,
        device=device,
    )
    found.model.save(out)
    if found.model.calibration.caveat:
        warn(found.model.calibration.caveat)
    if as_json:
        print(json.dumps(fit_to_plain(found) | {"model": str(out)}, indent=2))
        return
    say(*describe_fit(found))
    if found.forecasts:
        print_columns(*forecast_rows(found))
    say(f"The model is in {out}")


@app.command()
def add(
    model: ModelArgument,
    out: Annotated[Path, Option(metavar="NEW", help="A new folder for the result.")],
    folder: OptionalDataArgument = None,
    names: NamesOption = None,
    replace: Annotated[bool, Option("--replace", help="Keep only the new classes.")] = False,
    remove: Annotated[
        list[str] | None,
        Option(metavar="CLASS", help="Take this class out first. May be repeated."),
    ] = None,
    favour: Annotated[
        float | None,
        Option(
            help="How many times as common as an old class an added one is taken to be. "
            "By default all classes are equally common."
        ),
    ] = None,
    no_gallery: Annotated[
        bool, Option("--no-gallery", help="Leave the training photos' features and names out.")
    ] = False,
    path_column: PathColumnOption = None,
    label_column: LabelColumnOption = None,
    images: ImagesOption = None,
    device: DeviceOption = "auto",
    trust_code: TrustOption = False,
) -> None:
    """Add classes by name or from a few images each, add images to a class, or remove classes."""
    from fsl_core.reporting.fitting import describe_change, describe_forecast, describe_names

    if not (folder or names) and (replace or not (remove or no_gallery or favour is not None)):
        raise UserError("there is nothing to add. Give a folder of class folders, or --names.")
    refuse_existing(out)
    original = fsl_core.Model.load(model, device=device, trust_code=trust_code)
    before = original.remove_classes(remove) if remove else original
    if not (folder or names):
        after = before.add_features({}, favour)
    else:
        photos = folder and fsl_core.Manifest(folder, path_column, label_column, images)
        after = before.add_classes(photos, names=names, replace=replace, favour=favour)
    lines = [] if replace else describe_change(before, after)
    if after.forecast:
        lines += describe_forecast(after.forecast)
        lines += describe_names(after)
        if after.forecast.caveat:
            warn(after.forecast.caveat)
    (after.without_gallery() if no_gallery else after).save(out)
    if after.calibration.caveat:
        warn(after.calibration.caveat)
    if len(after.classes) == 1:
        warn("the model has only one class, so use `fsl predict --reject` to turn others away.")
    say(*(f"Removed {name}" for name in remove or ()), *lines)
    say(f"The model, with {counted(len(after.classes), 'class')}, is in {out}")


@app.command()
def test(
    model: ModelArgument,
    data: DataArgument,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="A new folder for a page with pictures.")
    ] = None,
    as_json: JsonOption = False,
    path_column: PathColumnOption = None,
    label_column: LabelColumnOption = None,
    images: ImagesOption = None,
    device: DeviceOption = "auto",
    trust_code: TrustOption = False,
) -> None:
    """Measure a model on labelled photos. Classes that it lacks count as unknowns."""
    from fsl_core.reporting.assessment import summary, tables, write_assessment
    from fsl_core.reporting.table import for_terminal

    if out:
        refuse_existing(out)
    loaded = fsl_core.Model.load(model, device=device, trust_code=trust_code)
    found = fsl_core.assess(loaded, fsl_core.Manifest(data, path_column, label_column, images))
    if as_json:
        print(json.dumps(found.plain(), indent=2))
    else:
        for table in tables(found):
            print_table(for_terminal(table))
        say(*summary(found))
    if out:
        note(f"The page is {write_assessment(found, loaded.architecture.preprocess, out)}")


@app.command()
def suspects(
    model: ModelArgument,
    top: Annotated[int, Option(min=1, help="How many to list.")] = 20,
    as_json: JsonLinesOption = False,
    trust_code: TrustOption = False,
) -> None:
    """List the training photos that are most likely mislabelled."""
    from fsl_core.reporting.formats import Table
    from fsl_core.reporting.table import for_terminal

    found = fsl_core.suspects(fsl_core.Model.load(model, trust_code=trust_code))
    if as_json:
        say(*(json.dumps(dataclasses.asdict(each)) for each in found[:top]))
        return
    rows = [
        [e.name, e.label, f"{e.probability:.1%}", e.looks_like, f"{e.looks_like_probability:.1%}"]
        for e in found[:top]
    ]
    header = ["photo", "label", "probability", "looks like", "probability"]
    if rows:
        print_table(for_terminal(Table("", header, rows)))
    say(f"While held out, {counted(len(found), 'photo')} got another label.")
