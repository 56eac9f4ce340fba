"""Within `pretend_cuda()`, tensors keep CPU values, but say they are on cuda:0 and obey its rules.

It finds mixed devices, `.numpy()` on the device, CPU generators, and float64, which Apple's GPUs
lack. It is blind to kernels, autocast, memory and NCCL.
"""

from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import torch
from torch._C import _functorch
from torch.overrides import TorchFunctionMode

GPU = torch.device("cuda", 0)
PACKING = {"_pack_padded_sequence", "_pad_packed_sequence"}
"""Their lengths stay on the CPU."""
MAY_MIX = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "lstm", "backward", "grad"}
ANSWERS = {
    "is_available": True,
    "current_device": 0,
    "is_bf16_supported": False,
    "manual_seed": None,
    "get_rng_state": None,
    "set_rng_state": None,
    "device_count": 1,
    "get_device_name": "pretend",
    "mem_get_info": (80e9, 80e9),
    "is_current_stream_capturing": False,
    "get_device_properties": SimpleNamespace(L2_cache_size=50 << 20),
    "_lazy_init": None,
}


def tensors(values):
    """Runs several times for each operation, for which torch's `tree_leaves` is too slow."""
    if isinstance(values, torch.Tensor):
        return [values]
    if isinstance(values, dict):
        values = list(values.values())
    if isinstance(values, (list, tuple)):
        return [tensor for each in values for tensor in tensors(each)]
    return []


def storage(tensor):
    """Under torch.func's transforms, that of the tensor inside."""
    while _functorch.is_functorch_wrapped_tensor(tensor):
        tensor = _functorch.get_unwrapped(tensor)
    with torch._C._DisableFuncTorch():
        return tensor.untyped_storage()


def on_gpu(tensor):
    return getattr(storage(tensor), "gpu", False)


def tagged(values, gpu=True):
    for tensor in tensors(values) if gpu else ():
        if tensor.dtype == torch.float64:
            raise TypeError("float64 on the device")
        storage(tensor).gpu = True
    return values


class Mode(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(function, "__name__", "")
        if name == "__get__":
            return attribute(function, args[0])
        if name == "pin_memory":
            return args[0].clone()
        if name in ("to", "cpu", "cuda"):
            return moved(name, *args, **kwargs)
        gpu = checked(name, args, kwargs)
        if kwargs.get("device") is not None and name != "_parse_to":
            gpu, kwargs["device"] = torch.device(kwargs["device"]).type == "cuda", "cpu"
            if gpu and name in ("tensor", "as_tensor"):
                return tagged(function(*args, **kwargs).clone())
        if gpu and kwargs.get("generator") is not None:
            raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
        result = function(*args, **kwargs)
        tagged(result[0] if name in PACKING else result, gpu and name != "copy_")
        return result


def attribute(getter, tensor):
    name, gpu = getattr(getter.__self__, "__name__", ""), on_gpu(tensor)
    answers = {"device": GPU, "is_cuda": True, "is_cpu": False}
    return answers[name] if gpu and name in answers else tagged(getter(tensor), gpu)


def moved(name, tensor, *args, copy=False, **kwargs):
    if name == "to":
        device, dtype, _, form = torch._C._nn._parse_to(*args, **kwargs)
    else:
        device, dtype, form = torch.device(name), None, None
    if like := tensors(args):
        gpu = on_gpu(like[0])
    else:
        gpu = on_gpu(tensor) if device is None else device.type == "cuda"
    copy, form = copy or gpu != on_gpu(tensor), form or torch.preserve_format
    return tagged(tensor.to(dtype or tensor.dtype, copy=copy, memory_format=form), gpu)


def checked(name, args, kwargs):
    """Whether the result is on the device. Raises where CUDA would."""
    inputs = tensors((args, kwargs))
    gpu = any(map(on_gpu, inputs))
    if gpu and name in ("numpy", "__array__"):
        raise TypeError("can't convert cuda:0 device type tensor to numpy")
    if name in ("__getitem__", "__setitem__"):
        gpu, indices, values = on_gpu(args[0]), tensors(args[1]), tensors(args[2:])
        if not gpu and any(on_gpu(each) and each.ndim for each in indices):
            raise RuntimeError("indices should be either on cpu or on the same device")
        if indices and any(each.ndim and on_gpu(each) != gpu for each in values):
            raise RuntimeError("index_put: found cuda:0 and cpu")
    elif gpu and name not in MAY_MIX | PACKING and any(t.ndim and not on_gpu(t) for t in inputs):
        raise RuntimeError(f"{name}: found at least two devices, cuda:0 and cpu")
    return gpu


@contextmanager
def pretend_cuda():
    import torch._dynamo  # before CUDA seems to exist

    patches = [
        patch.object(torch.cuda, name, lambda *_, answer=answer, **__: answer)
        for name, answer in ANSWERS.items()
    ]
    patches += [
        patch.object(torch.backends.cudnn, "is_acceptable", lambda _: False),
        patch.object(
            torch.optim.Optimizer, "_accelerator_graph_capture_health_check", lambda _: None
        ),
    ]
    with ExitStack() as stack:
        for each in (*patches, Mode()):
            stack.enter_context(each)
        yield
