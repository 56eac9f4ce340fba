"""Importing torch and timm in half the time, for a command that only predicts."""

import gc
import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

COMPILER = "torch._dynamo.utils"


@contextmanager
def quick_start() -> Iterator[None]:
    """The collector rests meanwhile, or it would walk torch's objects again and again."""
    if "torch" in sys.modules:  # called by a program, whose imports and memory aren't ours
        yield
        return
    gc.disable()
    try:
        _import_without_compiler()
        yield
    finally:
        gc.freeze()
        gc.enable()


def _import_without_compiler() -> None:
    """torchvision imports torch's whole compiler for one function, and timm for one decorator.

    Nothing is compiled in this process, so neither has any work to do.
    """
    compiler: Any = importlib.import_module("torch").compiler
    if COMPILER in sys.modules:
        return
    sys.modules[COMPILER] = stand_in = ModuleType(COMPILER)
    vars(stand_in)["is_compile_supported"] = lambda device: False
    disable, compiler.disable = compiler.disable, _undecorated
    try:
        importlib.import_module("timm")
    except ImportError:  # a version that needs more of the compiler is later imported as usual
        for name in [name for name in sys.modules if name.startswith(("torchvision", "timm"))]:
            del sys.modules[name]
    finally:
        del sys.modules[COMPILER]
        compiler.disable = disable


def _undecorated(fn: Any = None, *_: Any, **__: Any) -> Any:
    return fn or _undecorated
