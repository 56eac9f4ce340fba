"""Reading downloaded pickles, which could otherwise run any code."""

import pickle
import pickletools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from fsl_core.data import reading, unreadable

PNG_SIGNATURE = b"\x89PNG"
STREAM_ABOVE_BYTES = 1 << 28


def _plain_dtype(*arguments: Any) -> Any:
    dtype = np.dtype(*arguments)
    if dtype.kind not in "biufSU":  # an array of objects is an array of pointers
        raise pickle.UnpicklingError(f"it holds an array of {dtype}, which is not plain data")
    return dtype


ALLOWED = {
    *(f"builtins.{name}" for name in ("bytearray", "bytes", "frozenset", "list", "set")),
    "_codecs.encode",
    "collections.OrderedDict",
    "collections.defaultdict",
    "numpy._core.multiarray.scalar",
    "numpy._core.numeric._frombuffer",
}
STAND_INS = {
    "numpy.dtype": _plain_dtype,
    "numpy.ndarray": None,  # only ever an argument of `_reconstruct`
    "numpy._core.multiarray._reconstruct": lambda *arguments: np.empty(0, np.uint8),
}


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core.", "numpy._core.").replace("__builtin__", "builtins")
        if f"{module}.{name}" in STAND_INS:
            return STAND_INS[f"{module}.{name}"]
        if f"{module}.{name}" not in ALLOWED:
            raise pickle.UnpicklingError(f"it holds {module}.{name}, which is not plain data")
        return super().find_class(module, name)


def read_pickle(path: Path, *needed: str) -> dict[str, Any]:
    """A pickled mapping of plain containers and NumPy arrays, from Python 2 or 3."""
    with reading(path), path.open("rb") as file:
        content = _PlainUnpickler(file, encoding="latin1").load()
    content = {text(k): v for k, v in content.items()} if isinstance(content, dict) else {}
    if absent := [key for key in needed if key not in content]:
        raise unreadable(path, f"it has no `{absent[0]}`, so it isn't the file that its name says")
    return content


def pickled_pngs(path: Path) -> Iterator[bytes]:
    """A pickled list of PNG buffers. A large one is picked from the stream, never held whole."""
    with reading(path), path.open("rb") as file:
        if path.stat().st_size <= STREAM_ABOVE_BYTES or file.peek()[:1] != pickle.PROTO:
            yield from map(bytes, _PlainUnpickler(file, encoding="latin1").load())
            return
        for _, value, _ in pickletools.genops(file):
            content = value.encode("latin1") if isinstance(value, str) else value
            if isinstance(content, bytes | bytearray) and content.startswith(PNG_SIGNATURE):
                yield bytes(content)


def text(name: Any) -> str:
    """Python 2's strings come as bytes from a pickle that Python 3 has rewritten."""
    return name.decode(errors="replace") if isinstance(name, bytes) else str(name)
