"""What a release offers and stores. With that release installed, this file records it:

python tests/pinning.py tests/release/format1
"""

import inspect
import json
import re
import shutil
import sys
import tempfile
from contextlib import chdir, suppress
from pathlib import Path

import typer

import fsl_core
from fsl_core import hookimpl, ops, testing
from fsl_core.cli import app
from fsl_core.files import digest
from fsl_core.plugins import hooks
from fsl_core.plugins.options import flatten
from support import write_classes

HERE = "/HERE"
"""Stands for the working directory in stored files."""
RECIPE = """
dataset: {name: image_folder, root: photos, holdout: [2, 2]}
preprocess: {size: 16}
backbone: {name: conv4, width: 4, pools: 3}
method: {name: castle, synthesizer: {size: 4}}
stages:
  pretrain: {steps: 6, sampler: {size: 16}, augment: {flip: true}, select: {every: 3, tasks: 10}}
  meta: {steps: 6, sampler: {ways: 6, queries: 2}, select: {every: 3, tasks: 10}}
evaluate: {ways: [3], shots: [1], queries: 4, tasks: 20, calibration_tasks: 20}
tracker: none
precision: float32
"""
RUNS = {
    "castle": ["evaluate={shots: [1, 2], ways: [2, 3], seen_from_shots: 3}"],
    "gcr": [
        "method={name: gcr, width: 8, hallucinations: 0, later_steps: 2}",
        "evaluate={all_classes: true, later_classes: true, draws: 2}",
    ],
    "frozen": ["method=protonet", "stages.meta.freeze=backbone.net.blocks.0", "evaluate.split=val"],
    "maml": ["method={name: maml, inner_steps: 1, test_steps: 1}", "evaluate.tasks=5"],
    "scaffold": ["plugins=[scaffold.py]", "method=scaffold"],
}
"""Between them they have every protocol."""
KEPT = ("*.json", "*.yaml", "*.npz", "*.safetensors", "*.pt")


def write_inputs():
    for split, classes in {"train": range(8), "val": range(8, 12), "test": range(12, 17)}.items():
        write_classes(Path("photos", split), {f"class{label:02d}": 12 for label in classes})
    Path("tiny.yaml").write_text(RECIPE)


def interface():
    """A line for each thing that a program may rely on."""
    public = {name: getattr(fsl_core, name) for name in fsl_core.__all__}
    public |= {f"ops.{n}": f for n, f in vars(ops).items() if _is_ours(f)}
    public |= {f"hooks.{n}": f for n, f in vars(hooks).items() if n.startswith("fsl_")}
    public["testing.MethodContract"] = testing.MethodContract
    lines = [line for name, value in public.items() for line in _described(name, value)]
    for kind, entries in fsl_core.catalogue().items():
        for entry in (each for each in entries if each["provider"] == "fsl-core"):
            lines.append(f"{kind} {entry['name']}")
            lines += [f"{kind} {entry['name']} {o['name']}" for o in entry.get("options", ())]
    lines += [f"setting {name}" for name in flatten(fsl_core.load_recipe("quickstart").plain())]
    return sorted({*lines, *_commands("fsl", typer.main.get_command(app))})


def _is_ours(value):
    return str(getattr(value, "__module__", "")).startswith("fsl_core")


def _described(name, value):
    yield name
    if inspect.isclass(value) and _is_ours(value):
        for base in filter(_is_ours, value.__mro__):
            for member in {*vars(base), *vars(base).get("__annotations__", ())}:
                if not member.startswith(("_", "model_")):
                    yield from _described(f"{name}.{member}", getattr(value, member, None))
    if callable(value) and _is_ours(value):
        with suppress(ValueError):
            for place, each in enumerate(inspect.signature(value).parameters.values()):
                where = "" if each.kind is each.KEYWORD_ONLY else f"{place}: "
                optional = "" if each.default is each.empty else " optional"
                yield f"{name}({where}{each.name}){optional}"


def _commands(name, command):
    yield name
    yield from (f"{name} {flag}" for each in command.params for flag in each.opts)
    for word, inner in getattr(command, "commands", {}).items():
        yield from _commands(f"{name} {word}", inner)


def recipe_digests():
    """Of all that each built-in recipe resolves to."""
    names = [entry["name"] for entry in fsl_core.catalogue("recipes")["recipes"]]
    return {name: digest(fsl_core.load_recipe(name).plain()) for name in names}


def copy(source, target, old, new):
    """The files of a run or a sweep, with one folder's name in place of another's."""
    for path in (path for pattern in KEPT for path in source.rglob(pattern)):
        copied = target / path.relative_to(source)
        copied.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix in (".json", ".yaml"):
            copied.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
        else:
            shutil.copy(path, copied)


class BreakOff:
    @hookimpl
    def fsl_train_metrics(self, stage, step):
        if (stage, step) == ("meta", 5):
            raise KeyboardInterrupt


def record(target):
    target.mkdir(parents=True)
    (target / "interface.txt").write_text("\n".join(interface()) + "\n")
    (target / "recipes.json").write_text(json.dumps(recipe_digests(), indent=1) + "\n")
    manual = (Path(fsl_core.__file__).parents[1] / "docs/plugins.md").read_text("utf-8")
    for name, code in re.findall(r"^```\w+\n# (\w+\.\w+)\n(.*?)^```", manual, re.M | re.S):
        (target / name).write_text(code, "utf-8")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        write_inputs()
        method = fsl_core.new_plugin("scaffold") / "src/fsl_scaffold/__init__.py"
        shutil.copy(shutil.copy(method, "scaffold.py"), target)
        for name, overrides in RUNS.items():
            fsl_core.run("tiny.yaml", overrides, out=f"runs/{name}")
        with suppress(KeyboardInterrupt):
            overrides = [*RUNS["castle"], "checkpoint_seconds=0"]
            fsl_core.run("tiny.yaml", overrides, out="runs/broken_off", listeners=[BreakOff()])
        fsl_core.sweep("tiny.yaml", grid={"method": ["castle", "mc_knn"]}, out="runs/sweep")
        copy(Path("runs"), target / "runs", str(Path.cwd()), HERE)


if __name__ == "__main__":
    record(Path(sys.argv[1]).resolve())
