import dataclasses
import json
from typing import Annotated

import typer

from fsl_core.cli.common import ModelArgument, TrustOption, print_table, say
from fsl_core.errors import counted


def command(
    model: ModelArgument,
    top: Annotated[int, typer.Option(min=1, help="How many to list.")] = 20,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON Lines.")] = False,
    trust_code: TrustOption = False,
) -> None:
    """List the training photos that are most likely mislabelled."""
    from fsl_core.classifier.suspects import suspects
    from fsl_core.model.model import Model
    from fsl_core.reporting.formats import Table
    from fsl_core.reporting.table import for_terminal

    found = suspects(Model.load(model, trust_code=trust_code))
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
