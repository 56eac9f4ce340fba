from typing import Annotated

import typer

from fsl_core.cli.common import print_table, say

command = typer.Typer(help="Show or prune the cache.", rich_markup_mode=None)


@command.callback(invoke_without_command=True)
def default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        show()


@command.command()
def show() -> None:
    """What the cache holds, and its limit."""
    from rich.table import Column, Table

    from fsl_core.data.io import cache
    from fsl_core.files import cache_root
    from fsl_core.migrations.cache import upgrade_cache

    upgrade_cache()
    entries = cache.entries()
    table = Table("kind", *(Column(name, justify="right") for name in ("entries", "MB")), box=None)
    for kind in (*cache.KINDS, "all"):
        sizes = [each.size for each in entries if kind in ("all", each.path.parent.name)]
        table.add_row(kind, str(len(sizes)), f"{sum(sizes) / 1e6:,.1f}")
    print_table(table)
    say(f"It is in {cache_root()}, and FSL_CACHE_GB limits it to {cache.limit() / 1e9:g} GB.")


@command.command()
def prune(
    keep: Annotated[
        float, typer.Option(min=0, metavar="GB", help="Keep this much, of the most recently used.")
    ] = 0,
) -> None:
    """Delete what fsl keeps in the cache, but for what running jobs use. Runs make it again."""
    from fsl_core.data.io import cache
    from fsl_core.migrations.cache import upgrade_cache

    upgrade_cache()
    say(f"Freed {cache.prune(int(keep * 1e9)) / 1e6:,.1f} MB.")
    if (left := sum(entry.size for entry in cache.entries())) > keep * 1e9:
        say(f"{left / 1e6:,.1f} MB is left, which running jobs use or you may not delete.")
