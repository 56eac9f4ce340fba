"""Where and how precisely the arithmetic is done."""

import ctypes
import platform
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from fsl_core import team
from fsl_core.errors import UserError

Device = Literal["auto", "cpu", "cuda"]
Precision = Literal["auto", "float32", "bfloat16"]
M = TypeVar("M", bound=nn.Module)


@dataclass(frozen=True)
class Runtime:
    """A device, and whether backbones run in bfloat16 on it. All else is float32."""

    device: torch.device
    bfloat16: bool = False

    @classmethod
    def choose(cls, device: Device = "auto", precision: Precision = "auto") -> Self:
        if device == "cuda" and not torch.cuda.is_available():
            raise UserError("device is cuda, but torch finds no GPU. Use device=auto.")
        on_gpu = device != "cpu" and torch.cuda.is_available()
        team.join(on_gpu)
        if on_gpu:
            torch.backends.cudnn.benchmark = True
            chosen = torch.device("cuda", torch.cuda.current_device())
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            _keep_freed_memory()
            chosen, native = torch.device("cpu"), _cpu_has_bfloat16()
        return cls(chosen, precision == "bfloat16" or (precision == "auto" and native))

    @property
    def on_gpu(self) -> bool:
        return self.device.type == "cuda"

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16)

    def place(self, module: M) -> M:
        """Move `module` to the device, with its convolutions channels-last."""
        for layer in module.to(self.device).modules():
            if isinstance(layer, nn.Conv2d):
                layer.weight.data = layer.weight.data.to(memory_format=torch.channels_last)
        return module

    def tensor(self, array: NDArray[Any]) -> Tensor:
        """`array` on the device, without waiting for the work queued there."""
        tensor = torch.from_numpy(np.ascontiguousarray(array))
        return (tensor.pin_memory() if self.on_gpu else tensor).to(self.device, non_blocking=True)

    def seed(self, *parts: int) -> None:
        """Seed torch from several numbers. Cheap enough to call at every step."""
        seed = int(np.random.SeedSequence(parts).generate_state(1)[0])
        torch.default_generator.manual_seed(seed)
        if self.on_gpu:
            torch.cuda.manual_seed(seed)

    def describe(self) -> dict[str, Any]:
        return {
            "type": self.device.type,
            "name": torch.cuda.get_device_name(self.device) if self.on_gpu else _cpu_name(),
            "threads": torch.get_num_threads(),
            "processes": team.size(),
            "precision": "bfloat16" if self.bfloat16 else "float32",
        }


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
