"""Tensors by name, and their files."""

import hashlib
import zlib
from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
import torch
from safetensors import safe_open
from torch import Tensor, nn

from fsl_core.data.io.file_errors import impostor
from fsl_core.errors import UserError
from fsl_core.files import atomic

Weights = dict[str, Tensor]

CHECKSUM = "fsl_crc32"


def snapshot(module: nn.Module) -> Weights:
    """A copy of a module's tensors, on the CPU."""
    return {
        name: tensor.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)
        for name, tensor in module.state_dict().items()
    }


def digest_tensors(tensors: Mapping[str, Tensor]) -> str:
    sha = hashlib.sha256()
    for name, tensor in sorted(tensors.items()):
        sha.update(name.encode())
        sha.update(tensor.detach().cpu().float().numpy().tobytes())
    return sha.hexdigest()[:16]


def save_weights(path: Path, weights: Weights) -> None:
    with atomic(path) as partial:
        partial.write_bytes(safetensors.torch.save(weights, {CHECKSUM: _checksum(weights)}))


def read_weights(path: Path) -> Weights:
    """The tensors of a safetensors file, checked against its checksum if it has one."""
    try:
        with safe_open(path, "pt") as file:
            stored, names = (file.metadata() or {}).get(CHECKSUM), file.keys()
            weights = {name: file.get_tensor(name).clone() for name in names}
    except OSError as error:
        raise UserError(f"can't read the weights {path}: {error.strerror or error}.") from error
    except Exception as error:  # a bad header raises several kinds
        raise UserError(f"{path} is damaged: {impostor(path) or 'get it again.'}") from error
    if stored not in (None, stored and _checksum(weights)):
        raise UserError(f"{path} is damaged: its checksum differs. Get it again.")
    return weights


def _checksum(weights: Weights) -> str:
    total = 0
    for name, tensor in sorted(weights.items()):
        total = zlib.crc32(f"{name} {tensor.dtype} {list(tensor.shape)}".encode(), total)
        total = zlib.crc32(tensor.detach().cpu().flatten().view(torch.uint8).numpy().data, total)
    return f"{total:08x}"
