"""The built-in methods. Every `Method` that a module of this folder defines is registered."""

import inspect
import pkgutil
from importlib import import_module

from fsl_core import Component, Method, hookimpl


@hookimpl
def fsl_components() -> list[type[Component]]:
    names = [f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__)]
    methods = [
        member
        for name in names
        for _, member in inspect.getmembers(import_module(name), inspect.isclass)
        if member.__module__ == name and issubclass(member, Method)
    ]
    return sorted(methods, key=lambda method: method.name)
