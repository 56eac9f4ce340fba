"""A result knows its code, and no stage is served to code that didn't train it."""

import json
from pathlib import Path

import pytest

from fsl_core import UserError, hookimpl, load_recipe, register, run
from fsl_core.components.code import identify_code
from fsl_plugins.methods.protonet import ProtoNet

PLUGIN = """
from fsl_core import hookimpl
from fsl_plugins.methods.protonet import ProtoNet
from factors import SCALE

class Mine(ProtoNet):
    name = "mine"
    def score(self, state, query):
        return SCALE * super().score(state, query)

@hookimpl
def fsl_components():
    return [Mine]
"""
MINE = ["plugins=mine.py", "method=mine", "evaluate.calibration_tasks=0"]


class Trained(list):
    @hookimpl
    def fsl_stage_start(self, stage):
        self.append(stage)


@pytest.mark.parametrize("edited", ["mine.py", "factors.py"])
def test_an_edit_trains_its_stages_again_and_no_others(tiny_recipe, edited):
    def train(**more):
        trained = Trained()
        done = run(tiny_recipe, MINE, shared_stages=Path("stages"), listeners=[trained], **more)
        return trained, done.results.provenance["code"]

    Path("mine.py").write_text(PLUGIN)
    Path("factors.py").write_text("SCALE = 1\n")
    (first, code), again = train(out="first"), train()
    assert first == ["pretrain", "meta"] and again == ([], code)
    assert code["backbone conv4"] == "revision 1"
    Path(edited).write_text(Path(edited).read_text() + "SCALE = 20\n")
    trained, new_code = train()
    assert trained == ["meta"]
    assert {name for name in code if code[name] != new_code[name]} == {"method mine"}
    with pytest.raises(UserError, match="the code of the method mine has changed"):
        train(out="first", resume=True)


def test_a_built_ins_new_revision_trains_again(tiny_recipe, monkeypatch):
    overrides, trained = ["method=protonet", "evaluate.calibration_tasks=0"], Trained()
    run(tiny_recipe, overrides, shared_stages=Path("stages"))
    monkeypatch.setattr(ProtoNet, "revision", 2)
    run(tiny_recipe, overrides, shared_stages=Path("stages"), listeners=[trained])
    assert trained == ["meta"]


def test_a_class_from_a_notebook_is_known_by_its_definition(tiny_recipe):
    def identify(scale):
        cell = {"__name__": "notebook", "ProtoNet": ProtoNet}
        exec(f"def scale(): return {scale}", cell)
        exec("class InCell(ProtoNet):\n  def score(self, *given): return scale()", cell)
        register(cell["InCell"])
        return identify_code(load_recipe(tiny_recipe, ["method=in_cell"]).method)

    assert identify(1) == identify(1) != identify(2)


def test_results_hold_no_path_and_record_the_version(fsl, tiny_run, photos):
    text = (tiny_run.folder / "results.json").read_text()
    assert str(photos.parent) not in text
    assert json.loads(text)["provenance"]["versions"]["fsl-core"] == fsl("--version").out.strip()
