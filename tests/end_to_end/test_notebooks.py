"""The notebooks, in a real kernel and in a small form."""

from pathlib import Path

import pytest

nbformat, nbclient = pytest.importorskip("nbformat"), pytest.importorskip("nbclient")

FOLDER = Path(__file__).parents[2] / "notebooks"
SMALL = {
    "new_method": ("STEPS, TASKS = 20, 20", "paired task by task"),
    "your_photos": ("BACKBONE = 'resnet18.a1_in1k'", "Old classes"),
}


def pictures(notebook):
    shown = (each.get("data", {}) for cell in notebook.cells for each in cell.get("outputs", ()))
    return sum(any(kind.startswith("image/") for kind in data) for data in shown)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_and_draws_the_pictures_that_it_is_stored_with(path, monkeypatch):
    if path.stem == "your_photos":
        monkeypatch.delenv("FSL_OFFLINE")
    notebook, (settings, said) = nbformat.read(path, 4), SMALL[path.stem]
    stored = pictures(notebook)
    (parameters,) = (
        cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ())
    )
    parameters.source += f"\n{settings}"
    try:
        nbclient.execute(notebook, timeout=None, kernel_name="python3")
    except nbclient.exceptions.CellExecutionError as error:
        if "can't get pretrained weights" not in str(error):
            raise
        pytest.skip("the Hugging Face Hub can't be reached")
    assert pictures(notebook) == stored > 2
    assert said in str([cell.get("outputs") for cell in notebook.cells])
