import json
from pathlib import Path
from typing import Annotated

import typer

from fsl_core.cli import common


def command(
    model: common.ModelArgument,
    data: Annotated[Path, typer.Argument(metavar="DATA", help=common.DATA_HELP)],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder for a page with pictures.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    path_column: common.PathColumnOption = None,
    label_column: common.LabelColumnOption = None,
    images: common.ImagesOption = None,
    device: common.DeviceOption = "auto",
    trust_code: common.TrustOption = False,
) -> None:
    """Measure a model on labelled photos. Classes that it lacks count as unknowns."""
    from fsl_core.classifier.assessment import assess
    from fsl_core.console import note
    from fsl_core.model.model import Model
    from fsl_core.model.photos import Manifest
    from fsl_core.model.storage import refuse_existing
    from fsl_core.reporting.assessment import summary, tables, write_assessment
    from fsl_core.reporting.table import for_terminal

    if out:
        refuse_existing(out)
    loaded = Model.load(model, device=device, trust_code=trust_code)
    found = assess(loaded, Manifest(data, path_column, label_column, images))
    if as_json:
        print(json.dumps(found.plain(), indent=2))
    else:
        for table in tables(found):
            common.print_table(for_terminal(table))
        common.say(*summary(found))
    if out:
        note(f"The page is {write_assessment(found, loaded.architecture.preprocess, out)}")
