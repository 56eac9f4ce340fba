"""Importing a plugin from a file, which may import the files beside it."""

import importlib.machinery
import importlib.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from fsl_core.components.trust import read_sources, remember
from fsl_core.console import note
from fsl_core.files import digest

_folders: list[str] = []
"""Those of plugins, the latest first. They stay on the path, for imports inside functions."""
_siblings: dict[str, str] = {}
"""The modules that plugins imported from their folders, each with its plugin's package."""


def import_file(file: Path) -> ModuleType:
    """`import helper` and `from . import helper` both work. An edit to any of them reloads it."""
    sources = sorted(path for path in file.parent.glob("*.py") if path.is_file())
    stamps = [[path.name, path.stat().st_mtime_ns, path.stat().st_size] for path in sources]
    package = f"fsl_local_{digest(str(file.parent), stamps)}"
    name = f"{package}.{file.stem.replace('.', '_')}"
    if name in sys.modules:
        return sys.modules[name]
    remember(contents := read_sources(file))
    others = ", ".join(list(contents)[1:])
    note(f"running the plugin {file.name}" + f", which imports {others}" * bool(others))
    spec = importlib.util.spec_from_file_location(name, file)
    if spec is None or spec.loader is None:
        raise ImportError("it is not a .py file")
    if package not in sys.modules:
        parent = importlib.machinery.ModuleSpec(package, None, is_package=True)
        parent.submodule_search_locations = [str(file.parent)]
        sys.modules[package] = importlib.util.module_from_spec(parent)
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        with _beside(file, module):
            spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


@contextmanager
def _beside(file: Path, module: ModuleType) -> Iterator[None]:
    """The folder comes after what is installed, so that a plugin `wandb.py` can import wandb.

    It comes before other plugins' folders, whose modules are forgotten, as are its own old ones.
    """
    folder, package = file.parent, str(module.__package__)
    for name in [name for name, owner in _siblings.items() if owner != package]:
        del _siblings[name]
        sys.modules.pop(name, None)
    installed = [entry for entry in sys.path if entry not in _folders]
    latest_first = dict.fromkeys([str(folder), *_folders])
    _folders[:] = [each for each in latest_first if each not in installed]
    sys.path[:] = [*installed, *_folders]
    importlib.invalidate_caches()
    before = set(sys.modules)
    if file.stem.isidentifier() and file.stem not in before:
        found = importlib.util.find_spec(file.stem)
        if found and Path(found.origin or "") == file:  # so that importing it back runs it once
            sys.modules[file.stem] = module
    try:
        yield
    finally:
        for name in set(sys.modules) - before:
            top = folder / name.partition(".")[0]
            origin = Path(getattr(sys.modules[name], "__file__", None) or "")
            if origin == top.with_suffix(".py") or origin.is_relative_to(top):
                _siblings[name] = package
