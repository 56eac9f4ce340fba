"""Finds plugins, and components by kind and name."""

import functools
import inspect
import re
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, cast

import pluggy

from fsl_core import renamed
from fsl_core.components import hooks
from fsl_core.components.code import record_code
from fsl_core.components.component import Component
from fsl_core.components.local import import_file
from fsl_core.components.options import Options
from fsl_core.console import warn
from fsl_core.errors import UserError, suggest

KINDS = (
    "augmentation",
    "backbone",
    "callback",
    "dataset",
    "evaluation",
    "launcher",
    "method",
    "metric",
    "optimizer",
    "sampler",
    "schedule",
    "synthesizer",
    "tracker",
)
BUILT_IN, THIS_PROCESS = "fsl-core", "this process"


@dataclass(frozen=True)
class Entry:
    """A component, and the package or file that provides it."""

    component: type[Any]
    provider: str


class Registry:
    """The components of a set of plugins."""

    def __init__(self, plugins: Iterable[object] = (), entries: Iterable[Entry] = ()) -> None:
        self.plugins = list(plugins)
        self._entries = list(entries)

    def add(self, plugin: object, provider: str) -> None:
        """Take all of a plugin's components, or raise and take none."""
        if any(plugin is known for known in self.plugins):
            return
        manager = hook_manager([plugin])
        if not manager.get_hookcallers(plugin):
            raise TypeError("it implements no hook. Mark its fsl_components with @hookimpl")
        components = [each for group in manager.hook.fsl_components() for each in group]
        for component in components:
            _check_component(component)
            if provider != BUILT_IN:
                record_code(component, plugin)
        self.plugins.append(plugin)
        self._entries += [Entry(component, provider) for component in components]

    def put(self, component: type[Any]) -> None:
        """Take a class that was defined here, in place of an earlier one of its name."""
        if any(entry.component is component for entry in self._entries):
            return
        if issubclass(component, Component) and "name" not in vars(component):
            component.name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", component.__name__).lower()
        try:
            _check_component(component)
        except TypeError as error:
            raise UserError(f"{error}.") from error
        for entry in self.entries(component.kind):
            if entry.component.name == component.name:
                if entry.provider != THIS_PROCESS:
                    raise UserError(
                        f'{entry.provider} already has a {component.kind} "{component.name}". '
                        f"Give {component.__name__} another `name`."
                    )
                self._entries.remove(entry)
        record_code(component)
        self._entries.append(Entry(component, THIS_PROCESS))

    def with_files(self, files: Iterable[Path]) -> "Registry":
        """Return a registry that also has some .py files' plugins, whose names win over ours."""
        registry = Registry(self.plugins)
        for file in files:
            if not file.is_file():
                raise UserError(f"the plugin {file} doesn't exist.")
            try:
                registry.add(import_file(file), file.name)
            except (Exception, SystemExit) as error:
                raise UserError(f"the plugin {file} is broken: {_describe(error)}") from error
        taken = {(each.component.kind, each.component.name) for each in registry._entries}
        kept = [e for e in self._entries if (e.component.kind, e.component.name) not in taken]
        return Registry(registry.plugins, [*kept, *registry._entries])

    def with_component(self, component: type[Component]) -> "Registry":
        """A registry that also has one of the project's own components that isn't installed."""
        return Registry(self.plugins, [*self._entries, Entry(component, BUILT_IN)])

    def entries(self, kind: str) -> list[Entry]:
        """List the components of a kind."""
        return [entry for entry in self._entries if entry.component.kind == kind]

    def components(self, kind: str) -> list[type[Any]]:
        """List the classes of a kind."""
        return [entry.component for entry in self.entries(kind)]

    def find(self, kind: str, name: str) -> type[Any]:
        """Return the class of a kind and name, or raise a `UserError` that offers near names."""
        entries = self.entries(kind)
        matches = [entry for entry in entries if entry.component.name == name]
        if len(matches) > 1:
            providers = " and ".join(entry.provider for entry in matches)
            raise UserError(f'the {kind} "{name}" comes from {providers}. Rename or remove one.')
        if matches:
            return matches[0].component
        if advice := renamed.COMPONENTS.get((kind, name)):
            raise UserError(f'there is no {kind} "{name}". {advice}')
        for component in self.components(kind):
            if variant := component.variant(name):
                return cast(type[Any], variant)
        known = [entry.component.name for entry in entries]
        raise UserError(f'there is no {kind} "{name}". {suggest(name, known)}')


@functools.cache
def installed() -> Registry:
    """Load the plugins in the entry point group `fsl`. A broken one is named and left out."""
    registry = Registry()
    for entry in sorted(entry_points(group="fsl"), key=lambda entry: entry.value):
        provider = entry.dist.name if entry.dist else entry.name
        try:
            registry.add(entry.load(), provider)
        except (Exception, SystemExit) as error:
            warn(f"left out the broken plugin {provider} ({entry.value}): {_describe(error)}")
    return registry


def register(*components: type[Component]) -> None:
    """Let recipes and saved models name some classes, for the rest of this process.

    Args:
        components: Subclasses of `Method`, `Backbone` and so on. One that has no `name` gets its
            class's, in snake case.
    """
    for component in components:
        if not inspect.isclass(component):
            raise UserError(f"{component!r} is not a class. Register the class itself.")
        installed().put(component)


def hook_manager(plugins: Iterable[object]) -> pluggy.PluginManager:
    """Make a manager that calls `plugins`. It refuses a misspelt hook, which would never run."""
    manager = pluggy.PluginManager("fsl")
    manager.add_hookspecs(hooks)
    known = set(vars(manager.hook))
    for index, plugin in enumerate(plugins):
        label = getattr(plugin, "__name__", type(plugin).__name__)
        try:
            manager.register(plugin, f"{label} ({index + 1})")
        except pluggy.PluginValidationError as error:
            raise UserError(" ".join(str(error).split())) from error
        for name in set(vars(manager.hook)) - known:
            raise UserError(f"{label}.{name} is not a hook. {suggest(name, known)}")
    return manager


def _check_component(component: Any) -> None:
    is_component = inspect.isclass(component) and issubclass(component, Component)
    if not (is_component and getattr(component, "kind", None) in KINDS):
        raise TypeError(f"{component!r} is not a component class, such as a Method")
    if not isinstance(getattr(component, "name", None), str):
        raise TypeError(f"{component.__name__} has no `name`")
    if not (inspect.isclass(component.Options) and issubclass(component.Options, Options)):
        raise TypeError(f"{component.__name__}.Options must subclass the Options of its base class")
    if missing := sorted(getattr(component, "__abstractmethods__", ())):
        raise TypeError(f"{component.__name__} must define {', '.join(missing)}")


def _describe(error: BaseException) -> str:
    for name, advice in renamed.IMPORTS.items():
        if isinstance(error, ImportError) and f"'{name}' from 'fsl_core" in str(error):
            return f"`{name}` is gone. {advice}"
    return str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
