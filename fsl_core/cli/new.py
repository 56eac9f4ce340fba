from typing import Annotated

import typer

command = typer.Typer(help="Start something of your own.", no_args_is_help=True)


@command.command()
def plugin(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Of the method, and the folder.")],
) -> None:
    """Write an installable package in ./NAME, with a method, a recipe and tests."""
    from fsl_core.components.scaffold import new_plugin

    print((new_plugin(name) / "README.md").read_text("utf-8"), end="")
