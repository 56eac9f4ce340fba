"""report.html: one file with no script, which loads nothing."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import jinja2

from fsl_core.files import write_text
from fsl_core.reporting.drawing import draw
from fsl_core.reporting.figures import figures
from fsl_core.reporting.formats import Table
from fsl_core.reporting.records import Record
from fsl_core.reporting.rows import Row


def write_run_page(folder: Path) -> Path:
    """The report of the finished run in `folder`."""
    record = Record.load(folder)
    about, metrics = record.about, record.results.metrics
    cells = {key: f"{value['mean']:.2f} ± {value['ci95']:.2f}" for key, value in metrics.items()}
    settings = list(dict.fromkeys(key.rpartition("/")[0] for key in cells))
    names = dict.fromkeys(key.rpartition("/")[2] for key in cells)
    grid = [[name, *(cells.get(f"{each}/{name}", "") for each in settings)] for name in names]
    table = Table("Percent, ± the 95% interval", ["metric", *settings], grid)
    title = f"{about['method']} on {about['data']['name']}"
    return write_page(folder, title, [Row(about["method"], [record])], [table], about["caveats"])


def write_page(
    folder: Path, title: str, rows: Sequence[Row], tables: Sequence[Table], notes: Sequence[str]
) -> Path:
    """Write report.html, and each of its figures alone in figures/."""
    labels = [row.marked_label for row in rows]
    drawn = [(each, draw(each.panels, labels if each.by_row else [])) for each in figures(rows)]
    for figure, svg in drawn:
        write_text(folder / "figures" / f"{figure.name}.svg", svg)
    page = _template().render(title=title, rows=rows, tables=tables, notes=notes, figures=drawn)
    write_text(folder / "report.html", page)
    return folder / "report.html"


@cache
def _template() -> jinja2.Template:
    source = Path(__file__).with_name("page.html.jinja").read_text("utf-8")
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return environment.from_string(source)
