"""Few-shot and generalized few-shot image classification.

The names here are the public interface. Each is imported on first use, since importing torch
takes seconds that `fsl --help` can't spare.
"""

import importlib.util
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fsl_core.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        if name.startswith("_") and name != "__all__":
            raise AttributeError(name)
        if importlib.util.find_spec(f"{__name__}.{name}"):
            return importlib.import_module(f"{__name__}.{name}")
        return getattr(importlib.import_module("fsl_core.api"), name)
