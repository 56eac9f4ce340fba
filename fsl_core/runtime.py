"""Where and how precisely the arithmetic is done."""

import ctypes
import os
import platform
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, get_args

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from fsl_core import distributed
from fsl_core.console import warn
from fsl_core.errors import UserError, suggest

Device = Literal["auto", "cpu", "cuda", "mps"]
Precision = Literal["auto", "float32", "bfloat16"]
M = TypeVar("M", bound=nn.Module)
CPU_BATCH_PIXELS, GPU_BATCH_PIXELS = 2**17, 2**22


@dataclass(frozen=True)
class Runtime:
    """A device, and whether backbones run in bfloat16 on it. All else is float32."""

    device: torch.device
    bfloat16: bool = False

    @classmethod
    def choose(cls, device: Device = "auto", precision: Precision = "auto") -> Self:
        if device not in get_args(Device):
            raise UserError(f'there is no device "{device}". {suggest(device, get_args(Device))}')
        on_cuda = device in ("auto", "cuda") and _cuda_works(required=device == "cuda")
        distributed.join(on_cuda)
        if on_cuda:
            torch.backends.cudnn.benchmark = True
            torch.backends.cudnn.allow_tf32 = False  # or float32 convolutions keep 10 bits
            chosen = torch.device("cuda", torch.cuda.current_device())
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        elif device == "mps":
            if not torch.backends.mps.is_available():
                raise UserError("device is mps, but torch finds no Apple GPU. Use auto or cpu.")
            warn("the device mps is untested. Check its results against the cpu's.")
            chosen, native = torch.device("mps"), False
        else:
            _keep_freed_memory()
            chosen, native = torch.device("cpu"), _cpu_has_bfloat16()
        return cls(chosen, precision == "bfloat16" or (precision == "auto" and native))

    @property
    def on_gpu(self) -> bool:
        return self.device.type in ("cuda", "mps")

    @property
    def on_cuda(self) -> bool:
        return self.device.type == "cuda"

    def batch_size(self, side: int) -> int:
        """Images to encode at once."""
        return max((GPU_BATCH_PIXELS if self.on_gpu else CPU_BATCH_PIXELS) // side**2, 8)

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16)

    def place(self, module: M) -> M:
        """Move `module` to the device, with its convolutions channels-last if they take that."""
        layers = list(module.to(self.device).modules())
        if any(getattr(layer, "takes_channels_last", True) is False for layer in layers):
            return module
        for layer in layers:
            if isinstance(layer, nn.Conv2d):
                layer.weight.data = layer.weight.data.to(memory_format=torch.channels_last)
        return module

    def tensor(self, array: NDArray[Any]) -> Tensor:
        """`array` on the device, without waiting for the work queued there."""
        tensor = torch.from_numpy(np.ascontiguousarray(array))
        tensor = tensor.pin_memory() if self.on_cuda else tensor
        return tensor.to(self.device, non_blocking=self.on_cuda)

    def seed(self, *parts: int) -> None:
        """Seed torch from several numbers. Cheap enough to call at every step."""
        seed = int(np.random.SeedSequence(parts).generate_state(1)[0])
        torch.default_generator.manual_seed(seed)
        if self.on_gpu:
            torch.get_device_module(self.device).manual_seed(seed)

    def describe(self) -> dict[str, Any]:
        return {
            "type": self.device.type,
            "name": torch.cuda.get_device_name(self.device) if self.on_cuda else _cpu_name(),
            "threads": torch.get_num_threads(),
            "processes": distributed.size(),
            "precision": "bfloat16" if self.bfloat16 else "float32",
        }


def _cuda_works(required: bool) -> bool:
    """torch also finds cards that its build has no kernels for, so try an operation."""
    if not torch.cuda.is_available():
        if required:
            raise UserError("device is cuda, but torch finds no GPU. Use auto or cpu.")
        return False
    try:
        card = (
            int(os.environ["LOCAL_RANK"])
            if distributed.is_launched()
            else torch.cuda.current_device()
        )
        torch.ones(2, device=torch.device("cuda", card)).sum().item()
    except RuntimeError as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        problem = f"torch {torch.__version__} can't use this GPU: {cause}."
        if required or distributed.is_launched():
            raise UserError(f"{problem} Install a build for the card, or use the cpu.") from error
        warn(f"{problem} The CPU is used instead.")
        return False
    return True


def _cpu_name() -> str:
    """Only Linux tells the model."""
    about = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.+)", about.read_text()) if about.exists() else None
    return found[1] if found else platform.machine()


def _cpu_has_bfloat16() -> bool:
    """Without these instructions bfloat16 is emulated, and slower than float32."""
    return bool(torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


def _keep_freed_memory() -> None:
    """Stop glibc from returning each freed activation to the kernel, to be faulted in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # from malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 1 << 30)
        libc.mallopt(mmap_threshold, 1 << 28)
