"""`fsl cache`: showing and pruning the cache."""

from typing import Annotated

from typer import Context, Option, Typer

from fsl_core.cli.common import print_columns, say
from fsl_core.files import cache_root

app = Typer(help="Show or prune the cache.", rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def default(context: Context) -> None:
    if context.invoked_subcommand is None:
        show()


@app.command()
def show() -> None:
    """What the cache holds, and its limit."""
    from fsl_core.data.io import cache
    from fsl_core.migrations.cache import upgrade_cache

    upgrade_cache()
    entries, rows = cache.entries(), []
    for kind in (*cache.KINDS, "all"):
        sizes = [each.size for each in entries if kind in ("all", each.path.parent.name)]
        rows.append([kind, str(len(sizes)), f"{sum(sizes) / 1e6:,.1f}"])
    print_columns(["kind", "entries", "MB"], *rows)
    say(f"It is in {cache_root()}, and FSL_CACHE_GB limits it to {cache.limit() / 1e9:g} GB.")


@app.command()
def prune(
    keep: Annotated[
        float, Option(min=0, metavar="GB", help="Keep this much, of the most recently used.")
    ] = 0,
) -> None:
    """Delete what fsl keeps in the cache, but for what running jobs use. Runs make it again."""
    from fsl_core.data.io import cache
    from fsl_core.migrations.cache import upgrade_cache

    upgrade_cache()
    say(f"Freed {cache.prune(int(keep * 1e9)) / 1e6:,.1f} MB.")
    if (left := sum(entry.size for entry in cache.entries())) > keep * 1e9:
        say(f"{left / 1e6:,.1f} MB is left, which running jobs use or you may not delete.")
