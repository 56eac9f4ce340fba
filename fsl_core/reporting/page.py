"""report.html: one file with no script, which loads nothing."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fsl_core.files import atomic, write_text
from fsl_core.reporting.drawing import draw, draw_ranks
from fsl_core.reporting.figures import Figure, accuracies, figures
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
    opening = [accuracies(rows)] if len(rows) > 1 else []
    page = template("page.html.jinja").render(
        title=title,
        rows=rows,
        tables=tables,
        notes=notes,
        opening=[
            _save(folder, each, draw_ranks(each.panels, labels)) for each in opening if each.panels
        ],
        figures=[
            _save(folder, f, draw(f.panels, labels if f.by_row else [])) for f in figures(rows)
        ],
    )
    write_text(folder / "report.html", page)
    return folder / "report.html"


def write_plain_page(
    folder: Path,
    title: str,
    tables: Sequence[Table],
    notes: Sequence[str],
    plots: Sequence[Figure],
) -> None:
    """Write a report.html that is about no finished rows, as a search's is."""
    drawn = [_save(folder, each, draw(each.panels, [])) for each in plots if each.panels]
    page = template("page.html.jinja").render(
        title=title, tables=tables, notes=notes, opening=drawn
    )
    write_text(folder / "report.html", page)


def _save(folder: Path, figure: Figure, files: dict[str, bytes]) -> tuple[Figure, str]:
    """Write a figure's files, and return it with its SVG for a page."""
    for suffix, content in files.items():
        with atomic(folder / "figures" / f"{figure.name}.{suffix}") as partial:
            partial.write_bytes(content)
    return figure, "<svg" + files["svg"].decode().partition("<svg")[2]
