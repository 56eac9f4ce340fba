"""A method is given a loaded backbone, and no tensor is lost on the way."""

import copy

import pytest
import torch
from torch import nn

from fsl_core import Model, UserError, check, evaluate, run
from fsl_plugins.methods.protonet import ProtoNet


class Wrapped(ProtoNet):
    def __init__(self, *given):
        super().__init__(*given)
        self.backbone.net.blocks[0] = nn.Sequential(self.backbone.net.blocks[0])


class Lora(ProtoNet):
    def __init__(self, *given):
        from peft import LoraConfig, get_peft_model

        super().__init__(*given)
        convolutions = [n for n, m in self.backbone.named_modules() if isinstance(m, nn.Conv2d)]
        self.backbone = get_peft_model(self.backbone, LoraConfig(r=2, target_modules=convolutions))


class Adapted(ProtoNet):
    def __init__(self, *given):
        super().__init__(*given)
        self.adapter = nn.Parameter(torch.ones(self.backbone.dim))

    def encode(self, images):
        return self.backbone(images) * getattr(self, "adapter", 1)


class Halved(ProtoNet):
    def __init__(self, *given):
        super().__init__(*given)
        self.teacher = copy.deepcopy(self.backbone).requires_grad_(False)
        next(self.backbone.parameters()).data /= 2


PRETRAINED = {"stages.meta.steps": 0, "evaluate.calibration_tasks": 0}
IMAGES = torch.randn(4, 3, 16, 16, generator=torch.Generator().manual_seed(0))


@pytest.fixture(scope="module")
def pretrained(tiny_recipe, tmp_path_factory):
    overrides = PRETRAINED | {"method": "protonet"}
    return run(tiny_recipe, overrides, out=tmp_path_factory.mktemp("plain")).model.method


@pytest.mark.parametrize("method", [Wrapped, Lora])
def test_wrapping_a_layer_keeps_its_pretrained_weights(tiny_recipe, pretrained, method):
    done = run(tiny_recipe, PRETRAINED | {"method": method})
    for model in (done.model, Model.load(done.folder)):
        torch.testing.assert_close(model.method.encode(IMAGES), pretrained.encode(IMAGES))


def test_a_copy_has_the_weights_and_a_change_to_them_stays(tiny_recipe, pretrained):
    done, first = run(tiny_recipe, PRETRAINED | {"method": Halved}), next(pretrained.parameters())
    for method in (done.model.method, Model.load(done.folder).method):
        torch.testing.assert_close(next(method.teacher.parameters()), first)
        torch.testing.assert_close(next(method.backbone.parameters()), first / 2)


def test_a_later_stage_goes_on_with_the_adapters(tiny_recipe):
    still = {"objective": "meta", "steps": 1, "lr": 1e-12, "sampler": {"ways": 3, "queries": 2}}
    settings = {"method": Lora, "stages.meta.lr": 0.5, "evaluate.calibration_tasks": 0}
    one, two = (run(tiny_recipe, settings | more) for more in ({}, {"stages.more": still}))
    one, two = (dict(each.model.method.named_parameters()) for each in (one, two))
    assert any(tensor.any() for name, tensor in one.items() if "lora_B" in name)
    torch.testing.assert_close(two, one)


@pytest.mark.parametrize(("method", "tensor"), [(Lora, "lora_A|base_layer"), (Adapted, "adapter")])
def test_tensors_that_would_be_lost_stop_the_work(tiny_recipe, method, tensor):
    with pytest.raises(UserError, match=f"after stage meta.*({tensor})"):
        check(tiny_recipe, {"method": "protonet", "stages.meta.method": method})
    done = run(tiny_recipe, {"method": method, "evaluate.calibration_tasks": 0})
    with pytest.raises(UserError, match=f"no place for.*({tensor})"):
        evaluate(done.folder, {"method": "centred_cosine"})
