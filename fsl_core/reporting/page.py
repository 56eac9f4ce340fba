"""report.html: one file with no script, which loads nothing."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fsl_core.files import write_text
from fsl_core.reporting.drawing import draw
from fsl_core.reporting.figures import figures
from fsl_core.reporting.formats import Table, template
from fsl_core.reporting.records import Record
from fsl_core.reporting.rows import Row
from fsl_core.reporting.table import results_grid


def write_run_page(folder: Path) -> Path:
    """The report of the finished run in `folder`."""
    record = Record.load(folder)
    table, row = results_grid(record.results), Row(record.about["method"], [record])
    untitled = replace(table, title="")
    return write_page(folder, table.title, [row], [untitled], record.about["caveats"])


def write_page(
    folder: Path, title: str, rows: Sequence[Row], tables: Sequence[Table], notes: Sequence[str]
) -> Path:
    """Write report.html, and each of its figures alone in figures/."""
    labels = [row.marked_label for row in rows]
    drawn = [(each, draw(each.panels, labels if each.by_row else [])) for each in figures(rows)]
    for figure, svg in drawn:
        write_text(folder / "figures" / f"{figure.name}.svg", svg)
    page = template("page.html.jinja").render(
        title=title, rows=rows, tables=tables, notes=notes, figures=drawn
    )
    write_text(folder / "report.html", page)
    return folder / "report.html"
