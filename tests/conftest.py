import gc
import logging
import os
import re
from pathlib import Path

import pytest

from fsl_core.cli import main
from fsl_core.reporting import drawing
from support import Result, write_classes

USUAL_WARNINGS = (
    "This is a smoke run|--smoke lowered|This is the demo data set",
    "is skipped: ",
    "isn't comparable with inductive methods|The method reads the classes' names",
    "has no published weights",
)
"""They follow from the tiny settings that most tests use."""


class Warnings(logging.Handler):
    def __init__(self):
        super().__init__(logging.WARNING)
        self.messages = []

    def emit(self, record):
        if record.levelno == logging.WARNING:
            self.messages.append(record.getMessage())


def pytest_configure(config):
    config.addinivalue_line("markers", "warns(*patterns): fsl's warnings that a test may give")
    config.addinivalue_line("markers", "draws: its reports need their real figures")
    config.addinivalue_line("markers", "slow: `make test-slow` runs it, and `make test` doesn't")
    for rule in ("error", "ignore::ResourceWarning"):
        config.addinivalue_line("filterwarnings", rule)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "real_data" in item.fixturenames:
            item.add_marker("slow")
    gc.freeze()  # or each full collection walks all that torch and MLflow have imported


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    item.warnings = Warnings()
    logging.getLogger("fsl_core").addHandler(item.warnings)
    try:
        return (yield)
    finally:
        logging.getLogger("fsl_core").removeHandler(item.warnings)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """A broken calibration or report is only a warning, so one that no mark expects fails."""
    result = yield
    marked = (pattern for mark in item.iter_markers("warns") for pattern in mark.args)
    expected = re.compile("|".join([*USUAL_WARNINGS, *marked]))
    if others := [each for each in item.warnings.messages if not expected.search(each)]:
        pytest.fail("unexpected warning: " + "\n".join(dict.fromkeys(others)), pytrace=False)
    return result


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FSL_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("trust")))
        patch.setenv("FSL_OFFLINE", "1")
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        yield


@pytest.fixture(scope="session", autouse=True)
def every_figure_format():
    """Hundreds of runs would each take a second longer. Gives the formats that are left out."""
    formats = drawing.FORMATS
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(drawing, "FORMATS", {"svg": formats["svg"]})
        yield formats


@pytest.fixture(autouse=True)
def undrawn(request, monkeypatch):
    """Reports are written as ever, but with empty figures: matplotlib takes most of a tiny run."""
    for name in () if request.node.get_closest_marker("draws") else ("draw", "draw_ranks"):
        monkeypatch.setattr(f"fsl_core.reporting.page.{name}", lambda *_: {"svg": b"<svg/>"})


@pytest.fixture(autouse=True)
def empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def fsl(capsys):
    """Runs the command in this process, which saves importing torch each time."""

    def call(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Result(stop.value.code or 0, *capsys.readouterr())

    return call


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """Class folders under train (8 classes), val (4) and test (5), with 12 images each."""
    root = tmp_path_factory.mktemp("photos")
    for split, classes in {"train": range(8), "val": range(8, 12), "test": range(12, 17)}.items():
        write_classes(root / split, {f"class{label:02d}": 12 for label in classes})
    return root


@pytest.fixture(scope="session")
def stand_in(tmp_path_factory):
    """For the built-in recipes' data sets."""
    root = tmp_path_factory.mktemp("stand_in")
    for split in ("train", "val", "test"):
        write_classes(root / split, {f"{split}{label}": 8 for label in range(6)})
    return root


@pytest.fixture(scope="session")
def tiny_recipe(tmp_path_factory, photos):
    """CASTLE on `photos`, in about a second, with no tracking."""
    path = tmp_path_factory.mktemp("recipe") / "tiny.yaml"
    path.write_text(f"""
dataset: {{name: image_folder, root: {photos}, holdout: [2, 2]}}
preprocess: {{size: 16}}
backbone: {{name: conv4, width: 8, pools: 3}}
method: {{name: castle}}
stages:
  pretrain:
    steps: 6
    sampler: {{size: 16}}
    augment: {{flip: true}}
    select: {{every: 3, tasks: 10}}
  meta: {{steps: 6, sampler: {{ways: 6, queries: 2}}, select: {{every: 3, tasks: 10}}}}
evaluate: {{ways: [3], shots: [1], queries: 4, tasks: 20, calibration_tasks: 20}}
tracker: none
precision: float32
""")
    return path


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory, tiny_recipe, private_cache):
    """A finished run of `tiny_recipe`. Don't write into it."""
    from fsl_core import run

    return run(tiny_recipe, out=tmp_path_factory.mktemp("runs") / "tiny")


@pytest.fixture
def words(monkeypatch):
    """Installs the backbone `words`, which has a text side, for one test."""
    from fsl_core.components.registry import installed
    from words import Words

    monkeypatch.setattr(installed(), "_entries", list(installed()._entries))
    installed().put(Words)


@pytest.fixture
def real_data():
    """The folder of a real data set in FSL_DATA, or a skip."""

    def find(name):
        folder = Path(os.environ.get("FSL_DATA", "data"), name)
        if not folder.is_dir():
            pytest.skip(f"{name}/ is not in FSL_DATA")
        return folder

    return find


@pytest.fixture
def shared_data():
    folder = Path(os.environ.get("FSL_SHARED", "shared"), "data")
    if not folder.is_dir():
        pytest.skip("FSL_SHARED doesn't name the folder of shared test data")
    return folder
