"""The table that ends a run, and tables in a terminal."""

from rich import box
from rich.table import Table as RichTable
from rich.text import Text

from fsl_core.errors import printable
from fsl_core.evaluation.results import Results, with_interval
from fsl_core.reporting.formats import Bold, Table
from fsl_core.reporting.records import marks_of

MAX_COLUMNS = 8
"""With more settings, as in a run of sessions, the main figures are listed instead."""


def results_grid(results: Results) -> Table:
    """A row for each metric, and a column for each setting."""
    described = ((results.descriptions[key], value) for key, value in results.metrics.items())
    cells = {(each.group, each.name): with_interval(value) for each, value in described}
    settings = list(dict.fromkeys(setting for setting, _ in cells))
    rows = [
        [metric, *(cells.get((setting, metric), "") for setting in settings)]
        for metric in dict.fromkeys(metric for _, metric in cells)
    ]
    if len(settings) > MAX_COLUMNS:
        shown = [results.descriptions[key] for key in results.metrics]
        shown = [each for each in shown if each.headline or (each.plotted and not each.calibrated)]
        rows = [[each.key, cells[each.group, each.name]] for each in shown]
        settings = ["results.json has more"]
    about = results.provenance
    title = ", ".join([f"{about['method']} on {about['data']['name']}", *marks_of(about).values()])
    title += ", smoke run" if about["smoke"] else ""
    return Table(title, ["%, with 95% interval", *settings], rows)


def for_terminal(table: Table) -> RichTable:
    shown = RichTable(title=_text(table.title), box=box.SIMPLE_HEAD)
    for place, name in enumerate(table.header):
        shown.add_column(_text(name), justify="right" if place else "left", no_wrap=True)
    for row in table.rows:
        shown.add_row(*map(_text, row))
    return shown


def _text(cell: str) -> Text:
    return Text(printable(cell, keep="\n"), "bold" if isinstance(cell, Bold) else "")
