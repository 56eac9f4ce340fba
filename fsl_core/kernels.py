"""Matrix products on a CPU, where torch's own choice of kernel is a slow one."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

MIN_WEIGHTS = 2**14
"""A smaller layer takes less time than oneDNN needs to start on it."""


class OneDnnLinear(TorchFunctionMode):
    """While it is entered, this thread's linear layers use oneDNN unless they need gradients.

    torch gives float32 products to MKL, which runs at under half the speed on AMD's processors.
    oneDNN chooses its kernels by the instructions that there are, whoever made the processor.
    """

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is F.multi_head_attention_forward:
            # Given strided tokens, as in SigLIP's head, torch would copy the weights for each.
            dense = {id(each): each.contiguous() for each in args[:3]}
            args = (*(dense[id(each)] for each in args[:3]), *args[3:])
        return (_linear if function is F.linear else function)(*args, **kwargs or {})


class Float32Products(TorchFunctionMode):
    """While it is entered, this thread works out bfloat16 `addmm` and `baddbmm` in float32.

    Muon uses those whatever the hardware, and emulating them is far slower. The results are
    rounded to bfloat16, as the hardware's would be.
    """

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = dict(kwargs or {})
        is_product = function in (torch.addmm, torch.baddbmm) and len(args) == 3
        if not (is_product and args[0].dtype == torch.bfloat16):
            return function(*args, **kwargs)
        out = kwargs.pop("out", None)
        product = function(*(each.float() for each in args), **kwargs)
        return product.bfloat16() if out is None else out.copy_(product)


def has_onednn() -> bool:
    """Whether this is an x86 processor with AVX2 or later, and torch may use oneDNN on it."""
    is_enabled = torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled
    return bool(is_enabled) and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


def cpu_has_bfloat16() -> bool:
    """Without these instructions bfloat16 is emulated, and slower than float32."""
    return bool(torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    given = [input, weight] if bias is None else [input, weight, bias]
    is_cast = torch.is_autocast_enabled("cpu")
    dtype = torch.get_autocast_dtype("cpu") if is_cast else torch.float32
    is_plain = all(
        type(each) in (Tensor, nn.Parameter)
        and (each.is_cpu and each.layout == torch.strided and not each.is_nested)
        and each.dtype in (torch.float32, dtype)
        for each in given
    )
    if not (
        is_plain
        and not torch.is_grad_enabled()
        and (dtype == torch.float32 or (dtype == torch.bfloat16 and cpu_has_bfloat16()))
        and (input.ndim > 1 and input.numel() and weight.shape[1:] == input.shape[-1:])
        and (bias is None or bias.shape == weight.shape[:1])
        and weight.numel() >= MIN_WEIGHTS
    ):
        return F.linear(input, weight, bias)
    cast = [each.to(dtype).contiguous() for each in given] + [None] * (bias is None)
    output: Tensor = torch.ops.mkldnn._linear_pointwise(*cast, "none", [], "")
    return output
