import json
from typing import Annotated

import typer


def command(
    kind: Annotated[
        str | None, typer.Argument(metavar="[KIND]", help="Such as methods, metrics or recipes.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """List components and recipes. With a KIND, their options are explained."""
    from fsl_core.recipe.catalogue import catalogue

    found = catalogue(kind)
    if as_json:
        print(json.dumps(found, indent=2))
        return
    for plural, items in found.items():
        print(f"{plural}:")
        for item in items:
            print(f"  {item['name']} ({item['provider']}): {item['summary']}")
            if item.get("cite"):
                print(f"      cite: {item['cite']}")
            options = item.get("options", [])
            if options and not kind:
                print(f"      options: {', '.join(option['name'] for option in options)}")
            for option in options if kind else ():
                default = "" if option["required"] else f" = {json.dumps(option['default'])}"
                print(f"      {option['name']}{default}: {option['description']}")
