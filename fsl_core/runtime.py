"""Where and how precisely the arithmetic is done."""

import os
import platform
import re
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, get_args

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from fsl_core import distributed
from fsl_core.console import warn
from fsl_core.errors import UserError, counted, suggest
from fsl_core.kernels import Float32Products, OneDnnLinear, cpu_has_bfloat16, has_onednn

Device = Literal["auto", "cpu", "cuda", "mps"]
Precision = Literal["auto", "float32", "bfloat16"]
M = TypeVar("M", bound=nn.Module)
CPU_BATCH_PIXELS, GPU_BATCH_PIXELS = 2**17, 2**22

_turn = threading.RLock()
_gpu_states: list[dict[torch.device, Tensor]] = []
"""For each open `isolated`, the generators of the GPUs that it has seeded, as they were before."""


@contextmanager
def isolated() -> Iterator[None]:
    """Keep work that seeds or trains apart from its caller's torch. Also a decorator.

    Inside, gradients are on, and inference mode and autocast are off. Afterwards torch's generators
    are as the caller left them. Those are shared by the whole process, so threads take turns: never
    wait in here for another thread that enters it. It may be nested.
    """
    with (
        _turn,
        torch.random.fork_rng([]),
        torch.inference_mode(False),
        torch.enable_grad(),
        # Cached casts last until the outermost autocast ends, so weights would never change.
        torch.autocast("cpu", enabled=False, cache_enabled=False),
        torch.autocast("cuda", enabled=False, cache_enabled=False),
    ):
        _gpu_states.append({})  # filled on seeding, since reading a GPU's state starts CUDA
        try:
            yield
        finally:
            for device, state in _gpu_states.pop().items():
                torch.get_device_module(device).set_rng_state(state, device)


@dataclass(frozen=True)
class Runtime:
    """A device, and whether backbones run in bfloat16 on it. All else is float32."""

    device: torch.device
    bfloat16: bool = False

    @classmethod
    def choose(
        cls, device: Device = "auto", precision: Precision = "auto", *, alone: bool = False
    ) -> Self:
        """Find the device and the precision to work with.

        Choosing a CUDA GPU turns cuDNN's `benchmark` on and its TF32 off, for the whole process.
        torch has no narrower switch, and a model must go on giving the features that it was
        fitted on after this call, in any thread.

        Args:
            device: `auto` takes a CUDA GPU that works, or else the CPU.
            precision: `auto` takes bfloat16 where the hardware has it.
            alone: Whether the work is one process's even under `torchrun`, as predicting is.

        Returns:
            The runtime. Unless it is `alone`, `torchrun`'s processes are now connected.
        """
        if device not in get_args(Device):
            raise UserError(f'there is no device "{device}". {suggest(device, get_args(Device))}')
        on_cuda = device in ("auto", "cuda") and _cuda_works(device == "cuda", alone)
        if not alone:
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
            chosen, native = torch.device("cpu"), cpu_has_bfloat16()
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

    @contextmanager
    def inference(self) -> Iterator[None]:
        """Run a network with no gradients, in this precision, by the device's fastest kernels."""
        kernels = OneDnnLinear() if not self.on_gpu and has_onednn() else nullcontext()
        with torch.no_grad(), self.autocast(), kernels:
            yield

    def step(self, optimizer: torch.optim.Optimizer) -> None:
        """Take the optimiser's step, by the device's fastest kernels."""
        with nullcontext() if self.on_gpu or cpu_has_bfloat16() else Float32Products():
            optimizer.step()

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
            module = torch.get_device_module(self.device)
            for states in _gpu_states:
                if self.device not in states:
                    states[self.device] = module.get_rng_state(self.device)
            module.manual_seed(seed)

    def describe(self) -> dict[str, Any]:
        return {
            "type": self.device.type,
            "name": torch.cuda.get_device_name(self.device) if self.on_cuda else _cpu_name(),
            "threads": torch.get_num_threads(),
            "processes": distributed.size(),
            "precision": "bfloat16" if self.bfloat16 else "float32",
        }


def _cuda_works(required: bool, alone: bool) -> bool:
    """torch also finds cards that its build has no kernels for, so try an operation."""
    if not torch.cuda.is_available():
        reason = _explain_unseen_gpu()
        if required:
            advice = reason or "Use auto or cpu."
            raise UserError(f"device is cuda, but torch finds no GPU. {advice}")
        if reason and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1"):
            warn(f"torch finds no GPU, so the CPU is used. {reason}")
        return False
    is_shared = distributed.is_launched() and not alone
    if is_shared and distributed.local_rank() >= (cards := torch.cuda.device_count()):
        raise UserError(
            f"torchrun started more processes than this machine's {counted(cards, 'GPU')}. "
            f"Give it --nproc-per-node={cards}."
        )
    try:
        card = distributed.local_rank() if is_shared else torch.cuda.current_device()
        torch.ones(2, device=torch.device("cuda", card)).sum().item()
    except RuntimeError as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        if is_full := "out of memory" in cause:
            problem = "the GPU has no free memory."
            advice = "Free it, choose another with CUDA_VISIBLE_DEVICES, or use the cpu."
        else:
            problem = f"torch {torch.__version__} can't use this GPU: {cause}."
            advice = "Install a build for the card, or use the cpu."
        # A run would take days on the CPU, where its GPU may be free in minutes.
        if required or is_shared or (is_full and not alone):
            raise UserError(f"{problem} {advice}") from error
        warn(f"{problem} The CPU is used instead.")
        return False
    return True


def _explain_unseen_gpu() -> str:
    """Why torch finds no GPU although NVIDIA's driver is installed. Empty if it isn't."""
    if not shutil.which("nvidia-smi"):
        return ""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) in ("", "-1"):
        return f'CUDA_VISIBLE_DEVICES is "{visible}", which hides every GPU.'
    if torch.version.cuda is None:
        return (
            f"NVIDIA's driver is installed, but torch {torch.__version__} is a build without CUDA. "
            "Install one with it, from pytorch.org."
        )
    return (
        f"torch {torch.__version__} needs a driver for CUDA {torch.version.cuda}. If `nvidia-smi` "
        "shows an older one, update the driver, or install that CUDA's build from pytorch.org."
    )


def _cpu_name() -> str:
    """Only Linux tells the model."""
    about = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.+)", about.read_text()) if about.exists() else None
    return found[1] if found else platform.machine()
