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
