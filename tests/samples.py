"""Samples of what a release stores. With that release installed, this file records them:

python tests/samples.py tests/stored/VERSION
"""

import json
import shutil
import sys
import tempfile
from contextlib import chdir, suppress
from pathlib import Path

from PIL import Image

import fsl_core
from fsl_core import hookimpl
from support import class_images, write_classes

STORED = Path(__file__).with_name("stored")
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
PLUGIN = '''from fsl_core import Method, Tags, hookimpl, ops


class Scaled(Method):
    name = "scaled"
    tags = Tags(cacheable=True)

    class Options(Method.Options):
        scale: float = 10.0
        """Multiplies the cosines."""

    def adapt(self, support):
        return support.mean()

    def score(self, state, query):
        return self.options.scale * ops.cosine(query, state)


@hookimpl
def fsl_components():
    return [Scaled]
'''
RUNS = {
    "castle": [
        "dataset.root=oblong",
        "stages.meta={optimizer: adamw, lr: 0.001}",
        "evaluate={shots: [1, 2], evaluations: [episodic, {name: seen_from_shots, tasks: 3}]}",
    ],
    "plugin": ["dataset.root=oblong", "plugins=[scaled.py]", "method=scaled"],
    "same_classes": ["dataset.root=same_classes", "stages.meta.sampler.ways=3"],
    "sessions": [
        "dataset={root: same_classes, base_classes: 8, holdout: [2, 0]}",
        "method=centred_cosine",
        "evaluate={evaluations: sessions, ways: 2, shots: 2}",
    ],
}
"""Overrides of `RECIPE`. The broken-off run and the sweep have those of `castle`."""
KEPT = ("*.json", "*.yaml", "*.npz", "*.safetensors", "*.pt", "*.py")


def write_inputs():
    """All that the samples were made from, in the working directory."""
    for split, classes in {"train": range(8), "val": range(8, 12), "test": range(12, 17)}.items():
        names = [f"class{label:02d}" for label in classes]
        write_classes(Path("photos", split), dict.fromkeys(names, 12))
        for name in names:
            _write_oblong(Path("oblong", split, name), class_images(name, 12, 24))
    for number in range(12):
        images = class_images(f"kind{number}", 16, 24)
        _write_oblong(Path("same_classes/train", str(number)), images[:10])
        _write_oblong(Path("same_classes/test", str(number)), images[9:])  # one is a copy
    Path("tiny.yaml").write_text(RECIPE)
    Path("scaled.py").write_text(PLUGIN)


def _write_oblong(folder, images):
    folder.mkdir(parents=True)
    for index, pixels in enumerate(images):
        Image.fromarray(pixels[:16]).save(folder / f"{index:03d}.png")


def copy(source, target, old, new):
    """Stored files, with one folder's name in place of another's."""
    for path in (path for pattern in KEPT for path in source.rglob(pattern)):
        copied = target / path.relative_to(source)
        copied.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix in (".json", ".yaml"):
            copied.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
        else:
            shutil.copy(path, copied)


def answers(model):
    """Its label and probability for each first photo of a class in `oblong`."""
    photos = sorted(Path("oblong").glob("*/*/000.png"))
    return [[each.label, each.probability] for each in model.predict(photos)]


class BreakOff:
    @hookimpl
    def fsl_train_metrics(self, stage, step):
        if (stage, step) == ("meta", 5):
            raise KeyboardInterrupt


def record(target):
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        write_inputs()
        for name, overrides in RUNS.items():
            fsl_core.run("tiny.yaml", overrides, out=f"new/runs/{name}")
        with suppress(KeyboardInterrupt):
            overrides = [*RUNS["castle"], "checkpoint_seconds=0"]
            fsl_core.run("tiny.yaml", overrides, out="new/runs/broken_off", listeners=[BreakOff()])
        grid = {"method": ["castle", "mc_knn"]}
        fsl_core.sweep("tiny.yaml", RUNS["castle"], grid=grid, out="new/runs/sweep")
        fsl_core.tune("tiny.yaml", RUNS["castle"], trials=1, out="new/runs/search")
        fitted = fsl_core.fit("oblong/train", backbone="conv4", size=16).model
        for name, model in {"fit": fitted, "add": fitted.add_classes("oblong/val")}.items():
            model.save(f"new/models/{name}")
            Path(f"new/models/{name}.json").write_text(json.dumps(answers(model)))
        copy(Path("new"), target, str(Path.cwd()), HERE)


if __name__ == "__main__":
    record(Path(sys.argv[1]).resolve())
