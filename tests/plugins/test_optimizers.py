import copy

import pytest
import torch

from fsl_core import Stage, UserError
from fsl_core.runtime import Runtime


def optimizer(name, **options):
    stage = {"steps": 1, "objective": "pretrain", "sampler": "batches", "optimizer": name}
    parameters = torch.nn.Linear(2, 2).named_parameters()
    return Stage.model_validate(stage | options).build_optimizer(parameters)


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU may have them")
@pytest.mark.parametrize("name", ["fusedadam", "bnbadam8bit"])
def test_an_optimizer_that_needs_a_gpu_is_refused(name):
    with pytest.raises(UserError, match=f"can't make {name}"):
        optimizer(name)


def test_muons_biases_take_the_stages_momentum():
    assert optimizer("muon", momentum=0.5).defaults["betas"] == (0.5, 0.95)


def test_adamw_steps_a_channels_last_kernel_as_torchs_plain_one_does():
    ours = torch.nn.Conv2d(4, 5, 3).to(memory_format=torch.channels_last)
    plain = copy.deepcopy(ours).to(memory_format=torch.contiguous_format)
    stage = Stage(steps=1, objective="pretrain", sampler="batches", optimizer="adamw")
    pairs = {
        ours: stage.build_optimizer(ours.named_parameters()),
        plain: torch.optim.AdamW(plain.parameters(), stage.lr, weight_decay=stage.weight_decay),
    }
    for images in torch.randn(3, 2, 4, 6, 6):
        for layer, each in pairs.items():
            each.zero_grad()
            layer(images).square().sum().backward()
            each.step()
    torch.testing.assert_close(ours.weight, plain.weight)


def test_muon_takes_the_same_step_on_a_cpu_without_bfloat16_and_emulates_no_product(monkeypatch):
    monkeypatch.setattr("fsl_core.runtime.cpu_has_bfloat16", lambda: False)
    torch.manual_seed(0)
    start, images = torch.nn.Conv2d(4, 8, 3, bias=False), torch.randn(8, 4, 6, 6)
    stage = Stage(steps=1, objective="pretrain", sampler="batches", optimizer="muon")

    def change_and_products(step):
        layer = copy.deepcopy(start)
        layer(images).square().sum().backward()
        with torch.profiler.profile(record_shapes=True) as profile:
            step(stage.build_optimizer(layer.named_parameters()))
        products = [event for event in profile.events() if event.name == "aten::addmm"]
        return layer.weight - start.weight, {event.input_dtypes[0] for event in products}

    timms, emulated = change_and_products(lambda muon: muon.step())
    ours, products = change_and_products(Runtime.choose("cpu").step)
    assert (emulated, products) == ({"c10::BFloat16"}, {"float"})
    assert (ours - timms).norm() < 0.05 * timms.norm()
