from typing import Annotated

import typer


def command(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port on 127.0.0.1.")] = 5000,
    browser: Annotated[bool, typer.Option(help="Open a browser on it.")] = True,
    tracker: Annotated[str | None, typer.Option(help="Another tracker than MLflow.")] = None,
) -> None:
    """Open MLflow's user interface on the store that runs are logged to."""
    from fsl_core.runs.tracking import ui

    ui(port, browser=browser, tracker=tracker)
