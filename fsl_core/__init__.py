"""Few-shot and generalized few-shot image classification.

The names here are the public interface, and api.py lists them. Each is imported alone and on first
use, since `fsl --help` can't wait for torch, nor `fsl predict` for training and reports.
"""

import ast
import functools
import importlib.util
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fsl_core.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        if name == "__all__":
            return list(_homes())
        if name in _homes():
            return getattr(__import__(_homes()[name], fromlist=[name]), name)
        if not name.startswith("_") and importlib.util.find_spec(f"{__name__}.{name}"):
            return importlib.import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return list(_homes())


@functools.cache
def _homes() -> dict[str, str]:
    """The module of each public name."""
    lines = ast.parse(Path(__file__).with_name("api.py").read_bytes()).body
    imports = (line for line in lines if isinstance(line, ast.ImportFrom))
    return {alias.name: str(line.module) for line in imports for alias in line.names}
