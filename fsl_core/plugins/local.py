"""Importing a plugin from a file, which may import the files beside it."""

import ast
import importlib.machinery
import importlib.util
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType

from fsl_core.console import note
from fsl_core.files import atomic, digest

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
    others = ", ".join(str(each.relative_to(file.parent)) for each in source_files(file)[1:])
    note(f"running the plugin {file}" + f", which imports {others}" * bool(others))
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


def source_files(file: Path) -> list[Path]:
    """`file`, and those in or below its folder that it imports, directly or not."""
    found = [file]
    for source in found:
        with suppress(SyntaxError, ValueError):  # importing it will say what is wrong
            for node in ast.walk(ast.parse(source.read_bytes())):
                found += [
                    each for each in _imported(node, source, file.parent) if each not in found
                ]
    return found


def copy_plugins(files: Sequence[Path], folder: Path) -> list[str]:
    """Copy plugins into `folder`/plugins, with what they import. Returns their paths from there."""
    homes, names = list(dict.fromkeys(file.parent for file in files)), []
    for file in files:
        home = Path("plugins", str(homes.index(file.parent) or ""))
        names.append((home / file.name).as_posix())
        for source in source_files(file):
            with atomic(folder / home / source.relative_to(file.parent)) as partial:
                shutil.copy2(source, partial)
    return names


def _imported(node: ast.AST, source: Path, home: Path) -> Iterator[Path]:
    if not isinstance(node, ast.Import | ast.ImportFrom):
        return
    level, module = getattr(node, "level", 0), getattr(node, "module", None) or ""
    for alias in node.names:
        place = source.parents[level - 1] if 0 < level <= len(source.parents) else home
        for part in f"{module}.{alias.name}".strip(".").split("."):
            place /= part
            files = (place.with_suffix(".py"), place / "__init__.py")
            yield from (file for file in files if file.is_file() and file.is_relative_to(home))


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
    _folders[:] = [
        each for each in dict.fromkeys([str(folder), *_folders]) if each not in installed
    ]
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
