"""`fsl data`: preparing and auditing data."""

from collections.abc import Mapping
from pathlib import Path
from statistics import median_low
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

import fsl_core
from fsl_core.cli.common import OverridesArgument, print_columns, say
from fsl_core.console import warn
from fsl_core.errors import counted
from fsl_core.files import cache_root

if TYPE_CHECKING:
    from fsl_core.data.images import Images
    from fsl_core.data.quality.audit import Duplicate

MAX_CLASSES_SHOWN, MAX_DUPLICATES_SHOWN = 30, 10

app = Typer(help="Prepare and audit data.", no_args_is_help=True, rich_markup_mode=None)

SourceArgument = Annotated[
    str,
    Argument(
        metavar="SOURCE", help="A recipe, a data set's name, a folder, a manifest or an archive."
    ),
]


@app.command()
def prepare(source: SourceArgument, overrides: OverridesArgument = None) -> None:
    """Decode the images on all cores, once, so that runs start at once."""
    from fsl_core.runs.context import data_caveats

    data = fsl_core.prepare(source, overrides or ())
    for caveat in data_caveats(data):
        warn(caveat)
    _print_splits(data)
    stores = {id(store): store.pixels for images in data.values() for store in images.stores}
    size, side = sum(p.nbytes for p in stores.values()), next(iter(stores.values())).shape[1]
    print(f"Stored at {side}×{side} in {cache_root() / 'stores'}: {size / 1e6:,.1f} MB")


@app.command()
def audit(
    source: SourceArgument,
    overrides: OverridesArgument = None,
    out: Annotated[
        Path | None, Option(help="Where the files go. By default, runs/audit-SOURCE.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print audit.json.")] = False,
) -> None:
    """Count the classes, draw a contact sheet, and find exact and near duplicates."""
    from fsl_core.data.quality.leaks import shared_class_warnings

    found, folder = fsl_core.audit(source, overrides or (), out)
    for warning in shared_class_warnings(found.data):
        warn(warning)
    if as_json:
        print((folder / "audit.json").read_text(encoding="utf-8"), end="")
        return
    _print_splits(found.data)
    for name, images in found.data.items():
        if len(images.classes) <= MAX_CLASSES_SHOWN and not name.startswith("seen_"):
            counts = zip(images.classes, images.counts, strict=True)
            say(f"{name}: {', '.join(f'{label} ({count})' for label, count in counts)}")
    _print_duplicates("Exact duplicates", "group", found.exact)
    _print_duplicates("Near duplicates", "pair", found.near)
    print(f"\nSee contact_sheet.png, duplicates.png and, for all of it, audit.json in {folder}")


def _print_splits(data: Mapping[str, "Images"]) -> None:
    rows = []
    for name, images in data.items():
        counts = images.counts.tolist()
        values = len(counts), len(images), min(counts), median_low(counts), max(counts)
        rows.append([name, *(f"{value:,}" for value in values)])
    print_columns(["split", "classes", "images", "smallest class", "median", "largest"], *rows)


def _print_duplicates(title: str, unit: str, duplicates: list["Duplicate"]) -> None:
    splits = sum(duplicate.across_splits for duplicate in duplicates)
    classes = sum(duplicate.across_classes for duplicate in duplicates)
    total = counted(len(duplicates), unit)
    print(f"\n{title}: {total}, {splits} across splits, {classes} across classes")
    for duplicate in duplicates[:MAX_DUPLICATES_SHOWN]:
        sign = " = " if duplicate.similarity is None else " ~ "
        more = f" and {len(duplicate.images) - 3} more" if len(duplicate.images) > 3 else ""
        say(f"  {sign.join(f'{i.name} ({i.split})' for i in duplicate.images[:3])}{more}")
    if len(duplicates) > MAX_DUPLICATES_SHOWN:
        print(f"  and {len(duplicates) - MAX_DUPLICATES_SHOWN} more")
