"""Tensors by name: our own safetensors files, and other people's checkpoints."""

import argparse
import hashlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from fsl_core.console import warn
from fsl_core.errors import UserError
from fsl_core.files import atomic

Weights = dict[str, Tensor]

WRAPPER_KEYS = ("params", "state_dict", "model_state_dict", "model")
PREFIX = re.compile(r"^((module|encoder|backbone|net|_orig_mod)\.)+")
HEAD = re.compile(r"^(fc|head|head\.fc|classifier)\.(weight|bias)$")
NETWORK_PREFIX = re.compile(r"^(module\.)?(encoder|backbone)\.")
MOST_KEYS_NAMED = 4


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
        partial.write_bytes(safetensors.torch.save(weights))


def read_weights(path: Path) -> Weights:
    """The tensors of a safetensors or PyTorch file. No code in the file is run."""
    try:
        with path.open("rb") as file:
            is_safetensors = file.read(9)[8:] == b"{"
        if is_safetensors:
            return safetensors.torch.load(path.read_bytes())
        with torch.serialization.safe_globals([argparse.Namespace]):
            content: Any = torch.load(path, "cpu", weights_only=True)
        key = next((key for key in WRAPPER_KEYS if isinstance(content.get(key), Mapping)), None)
        tensors = content[key] if key else content
        return {name: value for name, value in tensors.items() if isinstance(value, Tensor)}
    except OSError as error:
        raise UserError(f"can't read the weights {path}: {error.strerror or error}.") from error
    except Exception as error:  # unpickling raises many kinds
        raise UserError(
            f"{path} is damaged, or isn't a safetensors or PyTorch file of plain tensors."
        ) from error


def load_checkpoint(network: nn.Module, path: Path) -> Tensor | None:
    """Load all of `network` from `path`, or nothing. Returns its linear head [S,D], if any."""
    stored = read_weights(path)
    names = {PREFIX.sub("", name): name for name in network.state_dict()}
    wanted = {PREFIX.sub("", name): tensor for name, tensor in network.state_dict().items()}
    found = {PREFIX.sub("", name): tensor for name, tensor in stored.items()}
    head = {match[2]: found[name] for name in found.keys() - names if (match := HEAD.match(name))}
    # Beside an `encoder.` a file may hold its method's own layers, which are no concern of ours.
    inner = [name for name in stored if NETWORK_PREFIX.match(name)] or list(stored)
    extra = {PREFIX.sub("", name) for name in inner} - wanted.keys()
    differences = {
        "missing": wanted.keys() - found.keys(),
        "unexpected": {name for name in extra if not HEAD.match(name)},
        "of another shape": {n for n in wanted.keys() & found if wanted[n].shape != found[n].shape},
    }
    if listed := [text for kind, keys in differences.items() if (text := _list(kind, keys))]:
        raise UserError(f"{path} is for another network. Tensors {'; '.join(listed)}.")
    network.load_state_dict({names[name]: found.get(name, wanted[name]) for name in wanted})
    if "bias" in head:
        warn(f"the head in {path} has a bias, which is left out: heads here have none.")
    return head["weight"].float() if "weight" in head else None


def _list(kind: str, keys: set[str]) -> str:
    # Step counters (batch norm's, DropBlock's) come and go between versions of one network.
    names = sorted(key for key in keys if not key.endswith("num_batches_tracked"))
    more = f" and {len(names) - MOST_KEYS_NAMED} more" if len(names) > MOST_KEYS_NAMED else ""
    return f"{kind}: {', '.join(names[:MOST_KEYS_NAMED])}{more}" if names else ""
