"""A step on torch's meta device, which has no values: reading one, or mixing in a CPU tensor,
raises. On a GPU, reading one would make the host wait."""

from contextlib import nullcontext
from dataclasses import replace

import pytest
import torch

from fsl_core import ClassCounts, check
from fsl_core.components.hooks import emit_nothing
from fsl_core.components.registry import installed
from fsl_core.features.encoder import Encoder
from fsl_core.runtime import Runtime
from fsl_core.training.loop import StageLoop

METHODS = [e.component for e in installed().entries("method") if e.provider == "fsl-core"]
CASES = [(method.name, "meta") for method in METHODS if "meta" in method.stages]


class Valueless(Runtime):
    def autocast(self):
        return nullcontext()


@pytest.mark.parametrize(("method", "name"), [("castle", "pretrain"), *CASES])
@pytest.mark.slow
def test_a_training_step_reads_no_value(tiny_recipe, tiny_run, method, name):
    options = {"ifsl": ", newton_steps: 1, cg_steps: 1", "metaoptnet": ", svm_steps: 2"}
    overrides = [f"method={{name: {method}{options.get(method, '')}}}", f"stages.{name}.clip=1"]
    augment = "{flip: true, pad: 1, min_area: 0.5, rotate: 5, jitter: 0.1}"
    recipe = check(tiny_recipe, [*overrides, f"stages.{name}.augment={augment}"]).recipe
    runtime, stage = Valueless(torch.device("meta")), recipe.stages[name]
    architecture = recipe.architecture.changed(method=stage.method_to_train(recipe.method))
    network = runtime.place(architecture.build(ClassCounts(8)))
    images = replace(tiny_run.data["train"], runtime=runtime)
    loop = StageLoop(name, stage, Encoder(network, runtime), images, 0, None, emit_nothing)
    loop.loss.train()
    assert loop.step().device.type == "meta"
