"""Which code a component is: a built-in's revision, or a hash of an outside plugin's source."""

import inspect
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from fsl_core.components.component import Component
from fsl_core.components.sources import source_files
from fsl_core.files import digest
from fsl_core.privacy import shareable

KNOWN_PACKAGES = ("fsl_core", "fsl_plugins", "abc", "builtins", "torch", "typing")

_hashes: WeakKeyDictionary[type, str] = WeakKeyDictionary()
"""Taken as a class is registered, since a file that is edited later isn't the code that runs."""


def record_code(component: type[Component], plugin: object = None) -> None:
    """Hash the source of a component from outside the project.

    Args:
        component: The class that is being registered.
        plugin: The module that provides it, or None for a class from a script or a notebook.
    """
    own = [each for each in component.__mro__ if _is_outside(each)]
    modules = [plugin, *(sys.modules.get(each.__module__) for each in own)]
    files = [file for each in modules if isinstance(each, ModuleType) for file in _list_files(each)]
    parts: list[Any] = [component.revision, *(f.read_bytes() for f in dict.fromkeys(files))]
    if plugin is None:
        parts += [_describe_definition(each, component.__module__, set()) for each in own]
    if own:
        _hashes[component] = digest(*parts)


def identify_code(*sections: Any) -> dict[str, str]:
    """Say which code each component in some options is.

    Args:
        sections: Options, choices of components, or lists and mappings of those.

    Returns:
        Such as `{"backbone conv4": "revision 1", "method mine": "source 0f3a9c1e5b7d2468"}`.
    """
    found = {}
    for component in _find_components(sections):
        source = next((_hashes[each] for each in component.__mro__ if each in _hashes), None)
        code = f"source {source}" if source else f"revision {component.revision}"
        found[f"{component.kind} {shareable(component.name)}"] = code
    return dict(sorted(found.items()))


def _find_components(value: Any) -> Iterator[type[Component]]:
    if hasattr(value, "component"):
        yield value.component
        value = value.options
    value = vars(value) if hasattr(value, "model_dump") else value
    value = list(value.values()) if isinstance(value, Mapping) else value
    for each in value if isinstance(value, list | tuple) else ():
        yield from _find_components(each)


def _is_outside(cls: type) -> bool:
    """Mixins count, but not the bases that built-in components have too, such as torch's."""
    return cls.__module__.partition(".")[0] not in KNOWN_PACKAGES


def _list_files(module: ModuleType) -> list[Path]:
    """A script stands for its imports alone, since most of it is no part of a component."""
    file = Path(getattr(module, "__file__", None) or "")
    if file.suffix != ".py" or not file.is_file():
        return []
    name = module.__name__.split(".")
    depth = len(name) - (file.name != "__init__.py") - name[0].startswith("fsl_local_")
    home = file.parents[depth]
    if home.name in ("site-packages", "dist-packages"):  # other packages aren't the plugin's
        return sorted((home / name[0]).rglob("*.py")) or [file]
    return source_files(file, home)[name == ["__main__"] :]


def _describe_definition(value: Any, module: str, seen: set[int]) -> Any:
    """The bytecode and constants of a class or function, and of what it uses from its module."""
    if isinstance(value, CodeType):
        constants = [_describe_definition(each, module, seen) for each in value.co_consts]
        return [value.co_code.hex(), value.co_names, constants]
    if isinstance(value, list | tuple):
        return [_describe_definition(each, module, seen) for each in value]
    if isinstance(value, Mapping):
        return {str(k): _describe_definition(v, module, seen) for k, v in value.items()}
    if isinstance(value, bool | int | float | str | None):
        return value
    value = getattr(value, "__func__", value.fget if isinstance(value, property) else value)
    if getattr(value, "__module__", None) != module or id(value) in seen:
        return type(value).__name__
    seen.add(id(value))
    if inspect.isfunction(value):
        value = inspect.unwrap(value)  # such as from torch.no_grad
        used = inspect.getclosurevars(value)
        parts = [value.__code__, value.__defaults__, used.nonlocals, used.globals]
    elif inspect.isclass(value):
        members = {k: v for k, v in vars(value).items() if inspect.isroutine(v) or k[0] != "_"}
        parts = [value.__bases__, members]
    else:
        parts = [type(value)]
    return _describe_definition(parts, module, seen)
