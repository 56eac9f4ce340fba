"""The table that ends a run."""

from rich import box
from rich.table import Table
from rich.text import Text

from fsl_core.evaluation.results import Results


def results_table(results: Results) -> Table:
    """A row for each metric, and a column for each setting."""
    cells = {
        tuple(key.rsplit("/", 1)): f"{value['mean']:.2f} ± {value['ci95']:.2f}"
        for key, value in results.metrics.items()
    }
    settings = list(dict.fromkeys(setting for setting, _ in cells))
    about = results.provenance
    marks = {"trained_on_novel": ", trained on the novel shots", "smoke": ", smoke run"}
    title = f"{about['method']} on {about['data']['name']}"
    title += "".join(mark for fact, mark in marks.items() if about[fact])
    table = Table("%, with 95% interval", title=Text(title), box=box.SIMPLE_HEAD)
    for setting in settings:
        table.add_column(setting, justify="right", no_wrap=True)
    for metric in dict.fromkeys(metric for _, metric in cells):
        table.add_row(Text(metric), *(cells.get((setting, metric), "") for setting in settings))
    return table
