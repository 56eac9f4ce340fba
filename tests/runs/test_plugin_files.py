"""A run that was made with a local plugin, and is then sent to someone else."""

import json
import py_compile
import shutil
from importlib.util import cache_from_source
from pathlib import Path
from uuid import uuid4

import pytest

from fsl_core import Model, UserError, run

PLUGIN = """
from pathlib import Path
from fsl_core import hookimpl
from fsl_plugins.methods.protonet import ProtoNet
from parts.naming import NAME

Path("executed").touch()

class Mine(ProtoNet):
    name = NAME

@hookimpl
def fsl_components():
    return [Mine]
"""


@pytest.fixture
def sent(tiny_recipe, monkeypatch):
    Path("home/parts").mkdir(parents=True)
    Path("home/mine.py").write_text(f"{PLUGIN}# {uuid4()}")  # or it would be imported already
    Path("home/parts/naming.py").write_text('NAME = "mine"')
    Path("home/secret.py").touch()
    run(tiny_recipe, ["plugins=home/mine.py", "method=mine"], out="home/run")
    Path("home/run").rename("sent")
    shutil.rmtree("home")
    Path("executed").unlink()
    monkeypatch.setenv("XDG_DATA_HOME", str(Path("another user").absolute()))


@pytest.mark.parametrize("command", ["log", "compare"])
def test_reading_a_run_executes_nothing(fsl, sent, command):
    assert fsl(command, "sent").code == 0 and not Path("executed").exists()


@pytest.mark.parametrize(
    "arguments",
    [
        "eval sent",
        "check sent/recipe.yaml",
        "run sent/recipe.yaml",
        "predict sent photos/val",
        "test sent photos/train",
        "add sent photos/val --out new",
        pytest.param("export sent --out m.onnx", marks=pytest.mark.slow),
    ],
)
@pytest.mark.warns("has no gallery")
def test_its_code_runs_only_once_it_is_trusted(fsl, sent, photos, arguments):
    arguments = arguments.replace("photos", str(photos)).split()
    refused = fsl(*arguments)
    assert refused.code == 2 and not Path("executed").exists()
    assert all(word in refused.err for word in ("mine.py", "naming.py", "--trust-code"))
    fsl(*arguments, "--trust-code")
    assert Path("executed").exists()
    assert Model.load("sent").method.name == "mine"
    if "add" in arguments:
        shutil.rmtree("sent")
        assert Model.load("new").method.name == "mine"


def test_trust_ends_with_a_change_to_an_imported_file(sent):
    Model.load("sent", trust_code=True)
    Path("sent/model/plugins/parts/naming.py").write_text('NAME = "mine"; open("changed", "w")')
    with pytest.raises(UserError, match="naming"):
        Model.load("sent")
    assert not Path("changed").exists()


def test_a_file_that_was_not_checked_is_not_run_beside_trusted_ones(sent):
    Model.load("sent", trust_code=True)
    marking = Path("marking.py")
    marking.write_text('NAME = "mine"; open("changed", "w")')
    stored = Path(shutil.copytree("sent/model", "other"), "plugins/parts/naming.py")
    unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
    py_compile.compile(marking, cache_from_source(stored), invalidation_mode=unchecked)
    assert Model.load("other").method.name == "mine" and not Path("changed").exists()


def test_a_recipe_that_a_stored_one_extends_is_not_trusted_either(fsl, sent):
    Path("sent/recipe.yaml").rename("sent/base.yaml")
    Path("sent/recipe.yaml").write_text("{format: 2, extends: base.yaml}")
    assert "--trust-code" in fsl("eval", "sent").err and not Path("executed").exists()


def test_ones_own_run_needs_no_flag_even_after_the_cache_is_gone(fsl, tiny_recipe, monkeypatch):
    Path("mine.py").write_text(PLUGIN.replace("from parts.naming import NAME", 'NAME = "mine"'))
    run(tiny_recipe, ["plugins=mine.py", "method=mine"], out="own")
    monkeypatch.setenv("FSL_CACHE", str(Path("new cache").absolute()))
    assert fsl("eval", "own").code == 0


def test_it_names_no_path_of_its_plugins_and_takes_only_what_they_import(sent):
    assert "home" not in Path("sent/recipe.yaml").read_text().partition("dataset")[0]
    assert not list(Path("sent").rglob("secret.py"))
    content = json.loads(Path("sent/model/model.json").read_text())
    assert content["plugins"] == ["plugins/mine.py"]
    Path("sent/model/model.json").write_text(
        json.dumps(content | {"plugins": ["../plugins/mine.py"]})
    )
    with pytest.raises(UserError, match="outside its folder"):
        Model.load("sent")


def test_a_released_runs_model_finds_its_plugin_through_the_recipe(sent):
    content = json.loads(Path("sent/model/model.json").read_text())
    del content["plugins"], content["class_count"]
    content["scaling"] = content.pop("calibration")
    Path("sent/model/model.json").write_text(json.dumps(content | {"format": 1}))
    shutil.rmtree("sent/model/plugins")
    assert Model.load("sent", trust_code=True).method.name == "mine"
