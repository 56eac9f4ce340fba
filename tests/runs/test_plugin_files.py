"""A run that was made with a local plugin, and is then sent to someone else."""

import json
import shutil
from pathlib import Path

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
def sent(tiny_recipe):
    Path("home/parts").mkdir(parents=True)
    Path("home/mine.py").write_text(PLUGIN)
    Path("home/parts/naming.py").write_text('NAME = "mine"')
    Path("home/secret.py").touch()
    run(tiny_recipe, ["plugins=home/mine.py", "method=mine"], out="home/run")
    Path("home/run").rename("sent")
    shutil.rmtree("home")
    Path("executed").unlink()


@pytest.mark.parametrize("command", ["log", "compare"])
def test_reading_a_run_executes_nothing(fsl, sent, command):
    assert fsl(command, "sent").code == 0 and not Path("executed").exists()


@pytest.mark.parametrize("command", ["eval", "check", "predict", "add", "export"])
def test_using_it_names_each_file_first(fsl, sent, photos, command):
    arguments = {
        "eval": ["sent"],
        "check": ["sent/recipe.yaml"],
        "predict": ["sent", photos / "val"],
        "add": ["sent", photos / "val", "--out", "new"],
        "export": ["sent", "--out", "m.onnx"],
    }
    result = fsl(command, *arguments[command])
    assert result.code == 0 and Path("executed").exists()
    assert result.err.startswith("running the plugin") and "imports parts/naming.py" in result.err
    if command == "add":
        shutil.rmtree("sent")
        assert Model.load("new").method.name == "mine"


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
    Path("sent/model/model.json").write_text(json.dumps(content | {"format": 1}))
    shutil.rmtree("sent/model/plugins")
    assert Model.load("sent").method.name == "mine"
