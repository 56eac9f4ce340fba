"""Reading the tensors of other people's checkpoints, without running any code in them."""

import zipfile
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from fsl_core.data.io.file_errors import impostor
from fsl_core.data.io.opening import start_of
from fsl_core.errors import UserError
from fsl_core.weights import Weights, read_weights

USUAL_OBJECTS = [
    *("argparse.Namespace", "pathlib.PosixPath", "pathlib.WindowsPath", "numpy.dtype"),
    "numpy.ndarray",
    *(f"numpy.{c}.multiarray.{n}" for c in ("core", "_core") for n in ("scalar", "_reconstruct")),
]
"""For torch's older format, whose objects can't be listed."""
MAX_DEPTH = 3


class _Inert:
    """Stands for an object in a pickle, which is then neither imported nor called."""

    def __init__(self, *_: Any) -> None:
        pass

    def __setstate__(self, _: Any) -> None:
        pass


class _InertMapping:
    """The same for one that may be filled as a dictionary is."""

    def __new__(cls, *_: Any) -> Any:
        return OrderedDict()


def read_checkpoint(path: Path) -> dict[str, Weights]:
    """Return each mapping of tensors in a safetensors or PyTorch file, by the key that it has."""
    if cause := impostor(path):
        raise UserError(f"can't read the weights {path}: {cause}")
    if (start := start_of(path))[8:9] == b"{" or not start:
        return {"": read_weights(path)}
    try:
        is_listed = zipfile.is_zipfile(path)
        objects = torch.serialization.get_unsafe_globals_in_checkpoint(path) if is_listed else []
        stand_ins: list[Any] = [
            (type("Inert", (_Inert if name.startswith("numpy") else _InertMapping,), {}), name)
            for name in {*objects, *USUAL_OBJECTS}
        ]
        with torch.serialization.safe_globals(stand_ins):
            found = dict(_mappings(torch.load(path, "cpu", weights_only=True)))
        if not found:
            raise ValueError("no tensors")
    except Exception as error:  # unpickling raises many kinds
        raise UserError(
            f"{path} is damaged, or isn't a safetensors or PyTorch file of plain tensors. "
            "Of a whole model, save its state_dict()."
        ) from error
    return found


def _mappings(content: Any, where: tuple[str, ...] = ()) -> Iterator[tuple[str, Weights]]:
    if isinstance(content, Mapping) and len(where) < MAX_DEPTH:
        named = {name: value for name, value in content.items() if isinstance(name, str)}
        if tensors := {name: value for name, value in named.items() if isinstance(value, Tensor)}:
            yield ".".join(where), tensors
        for name, value in named.items():
            yield from _mappings(value, (*where, name))
