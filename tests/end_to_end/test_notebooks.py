"""The notebooks, in a real kernel and in a small form."""

import os
from pathlib import Path

import pytest

nbformat, nbclient = pytest.importorskip("nbformat"), pytest.importorskip("nbclient")

FOLDER = Path(__file__).parents[2] / "notebooks"
SMALL = {
    "new_method": ("STEPS, TASKS, TRIALS = 10, 20, 2", "paired task by task"),
    "your_photos": ("BACKBONE, ROUND, TESTED = 'resnet18.a1_in1k', 8, 8", "int8 changed"),
}


def pictures(notebook):
    shown = (each.get("data", {}) for cell in notebook.cells for each in cell.get("outputs", ()))
    return sum(any(kind.startswith("image/") for kind in data) for data in shown)


@pytest.fixture(scope="module")
def execute(tmp_path_factory):
    """Runs cells in one kernel, which saves importing torch again, but with no variables left."""
    folder = tmp_path_factory.mktemp("notebooks")
    client = nbclient.NotebookClient(nbformat.v4.new_notebook(), kernel_name="python3")
    online = {name: value for name, value in os.environ.items() if name != "FSL_OFFLINE"}

    def run_cells(cells):
        client.nb.cells = [nbformat.v4.new_code_cell("%reset -f"), *cells]
        for index, cell in enumerate(client.nb.cells):
            client.execute_cell(cell, index)

    with client.setup_kernel(cwd=folder, env=online):
        yield run_cells


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem)
@pytest.mark.slow
def test_a_notebook_runs_and_draws_the_pictures_that_it_is_stored_with(path, execute):
    notebook, (settings, said) = nbformat.read(path, 4), SMALL[path.stem]
    stored = pictures(notebook)
    (parameters,) = (
        cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ())
    )
    parameters.source += f"\n{settings}"
    try:
        execute(notebook.cells)
    except nbclient.exceptions.CellExecutionError as error:
        if "can't get pretrained weights" not in str(error):
            raise
        pytest.skip("the Hugging Face Hub can't be reached")
    assert pictures(notebook) == stored > 2
    assert said in str([cell.get("outputs") for cell in notebook.cells])
