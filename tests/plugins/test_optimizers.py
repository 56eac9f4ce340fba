import copy

import pytest
import torch

from fsl_core import Stage, UserError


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
