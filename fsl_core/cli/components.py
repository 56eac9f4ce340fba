"""The commands that list components, and that start a new one."""

import json
from typing import Annotated

from typer import Argument, Option, Typer

import fsl_core

app, new = Typer(), Typer(help="Start something of your own.", no_args_is_help=True)
app.add_typer(new, name="new")


@app.command("list")
def list_components(
    kind: Annotated[
        str | None, Argument(metavar="[KIND]", help="Such as methods, metrics or recipes.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """List components and recipes. With a KIND, their options are explained."""
    found = fsl_core.catalogue(kind)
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


@new.command()
def plugin(
    name: Annotated[str, Argument(metavar="NAME", help="Of the method, and the folder.")],
) -> None:
    """Write an installable package in ./NAME, with a method, a recipe and tests."""
    print((fsl_core.new_plugin(name) / "README.md").read_text("utf-8"), end="")
