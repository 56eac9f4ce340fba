"""The feature cache, and the kernels that embed on a CPU."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils._python_dispatch import TorchDispatchMode

from fsl_core.features import encoder as encoder_module
from fsl_core.features.encoder import Encoder
from fsl_core.kernels import has_onednn
from fsl_core.runtime import Runtime

CPU = Runtime(torch.device("cpu"))


class Operators(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        self.names.add(operator.namespace)
        return operator(*args, **kwargs or {})


def test_an_image_is_embedded_once_whatever_it_is_asked_for_with(tiny_run, monkeypatch):
    monkeypatch.setenv("FSL_CACHE", "cache")
    monkeypatch.setattr(encoder_module, "BATCHES_A_ROUND", 2)
    monkeypatch.setattr(Encoder, "batch_size", 4)
    train, test, method = tiny_run.data["train"], tiny_run.data["test"], tiny_run.model.method
    mixed = train.joined(test).take(np.arange(len(train) + len(test))[::-1])
    expected = Encoder(method, CPU).features(mixed)
    embedded, encode_some = [], Encoder._encode_some

    def spy(encoder, images, index):
        if len(embedded) == 8 and spy.interrupts:
            spy.interrupts = False
            raise KeyboardInterrupt
        embedded.extend(images.hashes[index])
        return encode_some(encoder, images, index)

    spy.interrupts = True
    monkeypatch.setattr(Encoder, "_encode_some", spy)
    encoder = Encoder(method, CPU, cache=True)
    with pytest.raises(KeyboardInterrupt):
        encoder.features(train)
    encoder.features(train.first(3))
    torch.testing.assert_close(encoder.features(mixed), expected)
    assert sorted(embedded) == sorted(mixed.hashes)


@pytest.mark.skipif(not has_onednn(), reason="it needs an x86 processor")
@pytest.mark.parametrize("bias", [True, False])
def test_onednn_gives_a_linear_layer_s_values(bias):
    layer, tokens = nn.Linear(128, 256, bias), torch.randn(5, 3, 128).transpose(0, 1)
    expected = F.linear(tokens.double(), *(each.double() for each in layer.parameters()))
    with Operators() as used, CPU.inference():
        found = layer(tokens)
        assert layer(tokens[:0]).shape == (0, 5, 256)
        with torch.enable_grad():
            assert layer(tokens).requires_grad
        with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
            layer(tokens[..., :64])
    assert "mkldnn" in used.names
    torch.testing.assert_close(found, expected.float())
    with Runtime(CPU.device, bfloat16=True).inference():
        torch.testing.assert_close(layer(tokens), expected.bfloat16(), atol=0.03, rtol=0.02)
