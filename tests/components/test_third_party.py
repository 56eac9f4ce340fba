"""Plugins from outside: the template, and installed ones that are at fault."""

import json
import sys
import tomllib
from pathlib import Path

import pytest

from fsl_core import Results
from fsl_core.components.registry import installed

METRIC = """
from fsl_core import Metric, hookimpl

class Mine(Metric):
    name = "{name}"
    def measure(self, scored): ...

@hookimpl
def fsl_components():
    return [Mine]
"""
SOUND = METRIC.format(name="mine")


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Does what pip does: puts a module, and metadata with its entry point, on the path."""
    site, modules = tmp_path / "site", []

    def install(distribution, module, source=None):
        metadata = site / f"{distribution.replace('-', '_')}-1.dist-info"
        metadata.mkdir(parents=True)
        (metadata / "METADATA").write_text(f"Name: {distribution}\nVersion: 1\n")
        (metadata / "entry_points.txt").write_text(f"[fsl]\nplugin = {module}\n")
        if source is not None:
            (site / f"{module}.py").write_text(source)
        modules.append(module)
        monkeypatch.syspath_prepend(site)
        installed.cache_clear()

    yield install
    installed.cache_clear()
    for module in modules:
        sys.modules.pop(module, None)


@pytest.mark.slow
def test_a_new_plugin_is_listed_and_runs(fsl, install, monkeypatch):
    code, out, _ = fsl("new", "plugin", "My-idea")
    assert code == 0 and "pip install -e './My-idea[test]'" in out
    project = tomllib.loads(Path("My-idea/pyproject.toml").read_text())["project"]
    monkeypatch.syspath_prepend(Path("My-idea/src").resolve())
    install(project["name"], *project["entry-points"]["fsl"].values())
    listed = {each["name"]: each for each in json.loads(fsl("list", "--json").out)["methods"]}
    assert listed["My-idea"]["provider"] == "fsl-my-idea"
    assert listed["My-idea"]["options"][0]["name"] == "scale"
    recipe = "My-idea/recipes/My-idea.yaml"
    assert fsl("run", recipe, "tracker=none", "--smoke", "--out", "run").code == 0
    assert "test/20w1s/hm" in Results.load("run").metrics

    namespace = {}
    exec(Path("My-idea/tests/test_fsl_my_idea.py").read_text(), namespace)
    namespace["TestMyIdeaMethod"]().test_shapes()  # .ci/run installs one, and runs them all


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("../up", "can't name a plugin"),
        ("2fast", "can't name a plugin"),
        ("castle", 'fsl-core already has a method "castle"'),
        ("core", "fsl_core is already installed"),
        ("taken", "taken already exists"),
    ],
)
def test_a_name_that_cannot_work_is_refused(fsl, name, message):
    Path("taken").mkdir()
    Path("taken/notes.txt").touch()
    code, _, err = fsl("new", "plugin", name)
    assert code == 2 and message in err
    assert sorted(Path().rglob("*")) == [Path("taken"), Path("taken/notes.txt")]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import absent_library", "absent_library"),
        ("def (", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        (SOUND.replace("@hookimpl", ""), "Mark its fsl_components with @hookimpl"),
        (SOUND.replace("fsl_components", "fsl_component"), "Did you mean fsl_components?"),
        (SOUND.replace("def measure", "def measures"), "Mine must define measure"),
        (SOUND.replace("name =", "label ="), "Mine has no `name`"),
        (SOUND.replace("Metric", "Component"), "is not a component class"),
        (SOUND.replace("    name", "    class Options: ...\n    name"), "Options must subclass"),
    ],
)
@pytest.mark.warns("left out the broken plugin")
def test_a_broken_plugin_is_named_and_the_others_work(fsl, install, tiny_recipe, source, cause):
    install("a-broken-one", "a_broken_one", source)
    install("sound", "sound", METRIC.format(name="sound_metric"))
    code, out, err = fsl("list", "metrics")
    assert code == 0 and "sound_metric (sound)" in out and "hm (fsl-core)" in out
    assert err.count("warning") == 1 and "a-broken-one" in err and cause in err
    Path("local.py").write_text(source)
    code, _, err = fsl("check", tiny_recipe, "plugins=local.py")
    assert code == 2 and "local.py is broken" in err and cause in err


def test_two_providers_of_one_name_are_both_named(fsl, install, tiny_recipe):
    install("rival", "rival", METRIC.format(name="ausuc"))
    listed = fsl("list", "metrics").out
    assert "ausuc (rival)" in listed and "ausuc (fsl-core)" in listed
    code, _, err = fsl("check", tiny_recipe)
    assert code == 2 and "fsl-core and rival" in err
    assert fsl("check", tiny_recipe, "evaluate.metrics=hm").code == 0


def test_a_file_named_twice_is_loaded_once(fsl, tiny_recipe):
    Path("mine.py").write_text(SOUND)
    assert (
        fsl("check", tiny_recipe, "plugins=[mine.py, mine.py]", "evaluate.metrics=mine").code == 0
    )
