"""The code in the pages on plugins, sweeps and the Python API runs as it is written."""

import importlib
import inspect
import json
import logging
import re
import runpy
from functools import partial
from pathlib import Path

import pytest

import fsl_core
from fsl_core import Model, Results
from fsl_core.components.registry import installed
from fsl_core.migrations import MIGRATIONS, current_format
from fsl_core.runs.sweeps.plan import plan_sweep
from fsl_core.version import VERSION

ROOT = Path(__file__).parents[2]


def text_of(page):
    return (ROOT / "docs" / page).read_text("utf-8")


def write_files(page):
    """Write each block of code whose first line is a comment with a file's name."""
    for name, code in re.findall(r"^```\w+\n# (\w+\.\w+)\n(.*?)^```", text_of(page), re.M | re.S):
        Path(name).write_text(code, "utf-8")


def test_the_quick_trial_runs_and_its_synthesizer_is_the_examples(fsl):
    write_files("plugins/writing.md")
    code, _, err = fsl("run", "trial.yaml", "tracker=none", "--smoke", "--out", "run")
    assert code == 0, err
    trial = fsl_core.load_recipe("trial.yaml")
    synthesizer = Model.load("run", registry=trial.registry()).method.synthesizer
    assert synthesizer.sharpness == 5 and synthesizer.gate.any()
    example = (ROOT / "examples/neighbours/src/fsl_neighbours/synthesizer.py").read_text("utf-8")
    assert example.partition("class ")[2] in text_of("plugins/writing.md")
    assert len(example.splitlines()) < 30


def test_every_other_kind_comes_from_outside_with_typed_options(fsl, photos):
    write_files("plugins/writing.md")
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
    write_files("research/sweeps.md")
    assert f"{len(plan_sweep('table.yaml')[1])} runs" in text_of("research/sweeps.md")


@pytest.mark.warns("No stage has trained this model")
@pytest.mark.slow
def test_the_python_examples_run(photos, monkeypatch, request):
    logger = logging.getLogger("fsl_core")
    monkeypatch.setattr(logger, "filters", [])
    request.addfinalizer(partial(logger.setLevel, logger.level))
    Path("photos").symlink_to(photos / "val")
    names = {}
    for code in re.findall(r"^```python\n(.*?)^```", text_of("research/python.md"), re.M | re.S):
        exec(code, names)
    assert "test/10w1s/hm" in names["wider"].results.metrics
    assert names["found"].metrics["test/5w5s/u_to_u"]["mean"] > 40
    assert len(names["losses"]) == 4 and names["report"].is_file()
    assert "class08" in Model.load("with-photos").classes
    assert len(names["sizes"].finished) == 2


def test_every_public_name_is_documented():
    pages = text_of("plugins/writing.md") + text_of("research/python.md")
    assert [
        name
        for name in (*fsl_core.__all__, *fsl_core.data.__all__)
        if not re.search(rf"`{name}\b", pages)
    ] == []


def test_the_reference_is_current():
    reference = runpy.run_path(ROOT / "docs/make_reference.py")["reference"]
    assert text_of("reference/options.md") == reference(), "Run `make reference`."


def test_the_page_of_public_names_has_no_others():
    tables = text_of("plugins/writing.md").partition("| For | Names |")[2]
    assert set(re.findall(r"`(\w+)`", tables)) <= {*fsl_core.__all__, *fsl_core.data.__all__}


def test_every_methods_paper_is_linked():
    methods = (entry.component for entry in installed().entries("method"))
    links = {link for each in methods for link in re.findall(r"https://\S+", each.__doc__ or "")}
    assert links == set(re.findall(r"\((https://\S+?)\)", text_of("reference/methods.md")))


def test_the_formats_are_those_that_are_written():
    listed = re.findall(r"^\| `(\w+)\.\w+` \| (\d) \|$", text_of("reference/formats.md"), re.M)
    assert dict(listed) == {kind: str(current_format(kind)) for kind in MIGRATIONS}


def test_the_citation_and_the_changelog_have_the_version():
    assert f"\nversion: {VERSION}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
    assert f"\n## {VERSION}\n" in (ROOT / "CHANGELOG.md").read_text("utf-8")


def test_pages_that_the_source_names_exist():
    folders = ("fsl_core", "plugins", "benchmarks", "recipes", "examples", "notebooks")
    files = (file for folder in folders for file in (ROOT / folder).rglob("*.*"))
    kinds = (".py", ".yaml", ".md", ".in", ".ipynb")
    texts = "".join(file.read_text("utf-8") for file in files if file.suffix in kinds)
    assert [n for n in re.findall(r"docs/[\w/-]+\.md", texts) if not (ROOT / n).exists()] == []


@pytest.mark.parametrize("module", ["fsl_core", "fsl_core.data"])
def test_every_public_class_and_function_has_a_docstring_for_the_api_reference(module):
    module = importlib.import_module(module)
    public = {name: getattr(module, name) for name in module.__all__}
    defined = {n: o for n, o in public.items() if inspect.isclass(o) or inspect.isroutine(o)}
    # A dataclass that has none is given its signature.
    assert not [n for n, o in defined.items() if (o.__doc__ or f"{n}(").startswith(f"{n}(")]
