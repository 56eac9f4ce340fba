"""The code in the pages on plugins, sweeps and the Python API runs as it is written."""

import importlib
import inspect
import json
import re
from pathlib import Path

import pytest
from fsl_core.reporting.reference import reference

import fsl_core
from fsl_core import Model, Results
from fsl_core.runs.sweeps.plan import plan_sweep

ROOT = Path(__file__).parents[2]


def text_of(page):
    return (ROOT / "docs" / page).read_text("utf-8")


def write_files(page):
    """Write each block of code whose first line is a comment with a file's name."""
    for name, code in re.findall(r"^```\w+\n# (\w+\.\w+)\n(.*?)^```", text_of(page), re.M | re.S):
        Path(name).write_text(code, "utf-8")


def test_the_quick_trial_runs_and_its_synthesizer_is_the_examples(fsl):
    write_files("plugins.md")
    code, _, err = fsl("run", "trial.yaml", "tracker=none", "--smoke", "--out", "run")
    assert code == 0, err
    trial = fsl_core.load_recipe("trial.yaml")
    synthesizer = Model.load("run", registry=trial.registry()).method.synthesizer
    assert synthesizer.sharpness == 5 and synthesizer.gate.any()
    example = (ROOT / "examples/neighbours/src/fsl_neighbours/synthesizer.py").read_text("utf-8")
    assert example.partition("class ")[2] in text_of("plugins.md")
    assert len(example.splitlines()) < 30


def test_every_other_kind_comes_from_outside_with_typed_options(fsl, photos):
    write_files("plugins.md")
    Path("photos").symlink_to(photos)
    code, out, err = fsl("run", "kinds.yaml", "--out", "run")
    assert code == 0, err
    metrics = Results.load("run").metrics
    assert "pretrain finished" in out and metrics["test/3w1s/top_k"]["mean"] > 100 * 2 / 11
    assert json.loads(Path("results.jsonl").read_text()) == metrics
    wrong = ["backbone.width", "dataset.pattern", "stages.pretrain.sampler.images", "tracker.file"]
    code, _, err = fsl("check", "kinds.yaml", *(f"{name}=[]" for name in wrong))
    assert code == 2 and all(f"{name} is []" in err for name in wrong)


def test_the_sweep_file_has_the_runs_that_the_page_says():
    write_files("sweeps.md")
    assert f"{len(plan_sweep('table.yaml')[1])} runs" in text_of("sweeps.md")


def test_the_python_examples_run(photos):
    Path("photos").symlink_to(photos / "val")
    names = {}
    for code in re.findall(r"^```python\n(.*?)^```", text_of("python.md"), re.M | re.S):
        exec(code, names)
    assert "test/10w1s/hm" in names["wider"].results.metrics
    assert names["found"].metrics["test/5w5s/u_to_u"]["mean"] > 40
    assert len(names["losses"]) == 4 and names["report"].is_file()
    assert "class08" in Model.load("with-photos").classes
    assert len(names["sizes"].finished) == 2


def test_every_public_name_is_documented():
    pages = text_of("plugins.md") + text_of("python.md")
    assert [
        name
        for name in (*fsl_core.__all__, *fsl_core.data.__all__)
        if not re.search(rf"`{name}\b", pages)
    ] == []


def test_the_reference_is_current():
    assert text_of("reference.md") == reference(), "Run `make reference`."


@pytest.mark.parametrize("module", ["fsl_core", "fsl_core.data"])
def test_every_public_class_and_function_has_a_docstring_for_the_api_reference(module):
    module = importlib.import_module(module)
    public = {name: getattr(module, name) for name in module.__all__}
    defined = {n: o for n, o in public.items() if inspect.isclass(o) or inspect.isroutine(o)}
    # A dataclass that has none is given its signature.
    assert not [n for n, o in defined.items() if (o.__doc__ or f"{n}(").startswith(f"{n}(")]
